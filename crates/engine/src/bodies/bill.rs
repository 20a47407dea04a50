//! What an LLM call has cost.

use std::io;

use limit_traffic_core::internal::Counters;
use limit_traffic_scan::{LlmRequest, ResponseScanner, Usage};

use crate::host::Attempt;

/// The statuses after which the model may have done all its work, though nobody saw the result.
const TIMED_OUT: [u16; 2] = [408, 504];

/// Where the figures of a bill come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Reported,
    Estimated,
    None,
}

impl Source {
    pub const ALL: [Self; 3] = [Self::Reported, Self::Estimated, Self::None];

    pub fn name(self) -> &'static str {
        ["reported", "estimated", "none"][self as usize]
    }
}

/// How much of a response has been seen.
#[derive(Clone, Copy)]
pub enum Reply<'a, 'r> {
    /// No byte of its body.
    Unseen,
    /// It is compressed.
    Unreadable,
    Scanned(&'a ResponseScanner<'r>),
}

/// The figures so far. Without any, what was reserved stands. `status` is the response's.
pub fn bill(
    request: &LlmRequest,
    status: u16,
    reply: Reply<'_, '_>,
    attempts: impl Iterator<Item = Attempt>,
) -> (Source, Option<Usage>) {
    let (reported, text, is_stream) = match reply {
        Reply::Unseen => (None, 0, request.is_streamed),
        Reply::Unreadable => (None, 0, false),
        Reply::Scanned(scanner) => (scanner.usage(), scanner.text_tokens(), scanner.is_stream()),
    };
    let (mut last, mut has_timed_out) = (None, false);
    for attempt in attempts {
        has_timed_out |= matches!(attempt, Attempt::Answered(status) if TIMED_OUT.contains(&status));
        last = Some(attempt);
    }
    // An error from before the upstream, such as that of `auth_request`, has cost the model nothing either.
    let has_failed = matches!((last, status), (Some(Attempt::Answered(400..)), _) | (None, 400..));
    match reported {
        Some(usage) if usage.is_final => (Source::Reported, Some(usage)),
        // A stream that is cut short has reported only its start.
        Some(early) => {
            let input = if early.input > 0 { early.input } else { request.prompt_tokens };
            (Source::Estimated, Some(Usage { cached: early.cached, ..sum(input, early.output.max(text)) }))
        }
        None if has_failed => (Source::None, (!has_timed_out).then(|| sum(0, 0))),
        None if is_stream && (last.is_some() || matches!(reply, Reply::Scanned(_))) => {
            (Source::Estimated, Some(sum(request.prompt_tokens, text)))
        }
        // The usage comes last in a plain reply, and its client may leave just before that.
        None if text > request.output_tokens => (Source::Estimated, Some(sum(request.prompt_tokens, text))),
        None => (Source::None, None),
    }
}

/// The most that the request asks for.
pub fn estimate(request: &LlmRequest) -> Usage {
    sum(request.prompt_tokens, request.output_tokens)
}

fn sum(input: u64, output: u64) -> Usage {
    Usage { input, output, cached: 0, total: input.saturating_add(output), is_final: false }
}

/// The calls that have ended, by the source of their bills. All workers share it.
#[derive(Clone)]
pub struct LlmCalls(Counters<{ Source::ALL.len() }, 64>);

impl LlmCalls {
    pub fn new() -> io::Result<Self> {
        Counters::new(1).map(Self)
    }

    pub fn count(&self, worker: usize, source: Source) {
        self.0.add(worker, 0, source as usize, 1);
    }

    pub fn read(&self) -> impl Iterator<Item = (Source, u64)> + use<> {
        Source::ALL.into_iter().zip(self.0.read(0))
    }
}
