//! A chunk of a log, once a parsing thread has been through it.

use std::iter;

use limit_traffic_core::Nanos;
use memchr::memchr_iter;

use super::format::Format;
use super::line::{Flaw, Line, LineReader, trimmed};
use super::source::LONGEST_LINE;
use super::span::Span;

/// What a command makes of each line. It runs on all parsing threads at once.
pub trait Interpreter: Sync {
    /// What it keeps for the lines of one batch together.
    type Shared: Default + Send;
    /// What it keeps for one.
    type Own: Send;

    /// `None` if nginx would have turned the request away as malformed.
    fn interpret(&self, line: &Line<'_>, shared: &mut Self::Shared) -> Option<Self::Own>;
}

/// A request. Its spans are of its batch's text.
pub struct Entry<T> {
    /// Counted from 0 within the batch.
    pub number: u32,
    pub line: Span,
    pub agent: Span,
    pub target: Span,
    pub arrived: Nanos,
    pub is_whole_second: bool,
    /// How long it was in progress, without any wait that a limit imposed.
    pub service: Nanos,
    pub own: T,
}

pub struct Batch<I: Interpreter> {
    /// Which of the logs it is from, in the order in which they were named.
    pub source: usize,
    /// How many lines of that log came before it. The parsing threads cannot know.
    pub lines_before: u64,
    pub lines: u32,
    pub text: Vec<u8>,
    pub entries: Vec<Entry<I::Own>>,
    pub shared: I::Shared,
    /// Each after its number.
    pub flawed: Vec<(u32, Span, Flaw)>,
    /// The requests that lasted longer than the lookahead.
    pub long_requests: u64,
}

impl<I: Interpreter> Batch<I> {
    /// No request is taken to have arrived more than `lookahead` before it was logged.
    pub fn parse(source: usize, text: Vec<u8>, format: &Format, lookahead: Nanos, interpreter: &I) -> Self {
        let (mut reader, mut shared) = (LineReader::new(format), I::Shared::default());
        let (mut entries, mut flawed, mut count, mut long_requests) = (Vec::new(), Vec::new(), 0, 0);
        for (span, number) in lines(&text).zip(0..).inspect(|_| count += 1).filter(|(span, _)| !span.is_empty()) {
            let line = if span.range().len() > LONGEST_LINE { Err(Flaw::TooLong) } else { reader.read(span.of(&text)) };
            let entry = line.and_then(|line| {
                let own = interpreter.interpret(&line, &mut shared).ok_or(Flaw::NoRequest)?;
                long_requests += u64::from(line.duration > lookahead);
                let is_whole_second = line.moment.is_whole_second;
                // On average a line was written in the middle of its second.
                let ended = line.moment.unix + if is_whole_second { Nanos::from_millis(500) } else { Nanos::ZERO };
                let [agent, target] = [line.agent, line.target].map(|part| part.moved_by(span.range().start));
                let (arrived, service) = (ended - line.duration.min(lookahead), line.duration - line.delay);
                Ok(Entry { number, line: span, agent, target, arrived, is_whole_second, service, own })
            });
            match entry {
                Ok(entry) => entries.push(entry),
                Err(flaw) => flawed.push((number, span, flaw)),
            }
        }
        entries.shrink_to_fit();
        Self { source, lines_before: 0, lines: count, text, entries, shared, flawed, long_requests }
    }
}

/// Each line of a chunk, trimmed.
pub fn lines(text: &[u8]) -> impl Iterator<Item = Span> {
    let (mut start, unended) = (0, text.last().is_some_and(|byte| *byte != b'\n').then_some(text.len()));
    let ends = memchr_iter(b'\n', text).map(|at| at + 1).chain(iter::once(unended).flatten());
    ends.map(move |end| trimmed(text, Span::new(std::mem::replace(&mut start, end), end)))
}
