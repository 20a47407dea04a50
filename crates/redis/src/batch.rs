//! Jobs that go to the store in one script call.

use std::panic::{self, AssertUnwindSafe};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use limit_traffic_core::Nanos;

use crate::name::receipt_key;
use crate::op::encode_correction;
use crate::receipt::{Receipts, SURELY_UNCORRECTED, Trace, Unanswered};
use crate::script::{Call, LIMITS, Reader};
use crate::{Action, Answer, Digest, Op};

/// Keeps one call under a millisecond of the store's time.
pub(crate) const MOST_OPS: usize = 128;
/// Marks stay within what a double holds exactly.
const MARK_MASK: u64 = (1 << 52) - 1;

pub(crate) type Done = Box<dyn FnOnce(Result<&[Answer], Unanswered>)>;

pub(crate) struct Batch {
    /// In a cluster, the key that all its ops are about.
    digest: Option<Digest>,
    unix: Nanos,
    call: Call,
    jobs: Jobs,
}

/// What stays behind while the call is away.
pub(crate) struct Jobs {
    /// Each with the mark that it was sent with.
    pub ops: Vec<(Op, u64)>,
    /// How many ops each job has, and its callback.
    callbacks: Vec<(usize, Done)>,
    /// The call's number, and the name of its receipt if it may leave one.
    number: u64,
    receipt: Option<Vec<u8>>,
    began: Instant,
}

impl Batch {
    /// No other call may have its `number`.
    pub fn new(digest: Option<Digest>, number: u64) -> Self {
        let unix = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs());
        Self::at(digest, number, Nanos::from_secs(unix))
    }

    pub fn at(digest: Option<Digest>, number: u64, unix: Nanos) -> Self {
        let jobs = Jobs { ops: Vec::new(), callbacks: Vec::new(), number, receipt: None, began: Instant::now() };
        Self { digest, unix, call: Call::new(&LIMITS, Vec::new()), jobs }
    }

    pub fn takes(&self, digest: Option<Digest>) -> bool {
        self.digest == digest && self.jobs.ops.len() < MOST_OPS
    }

    /// Returns the trace of the job's first op, which holds unless this batch is appended to another.
    pub fn add(&mut self, prefix: &[u8], ops: &[Op], last_mark: &mut u64, done: Done) -> Trace {
        let trace = Trace { call: self.jobs.number, position: self.len() as u16 };
        for (index, op) in ops.iter().enumerate() {
            *last_mark = last_mark.wrapping_add(1) & MARK_MASK;
            op.encode(index + 1 == ops.len(), *last_mark, self.unix, &mut self.call.input);
            if let Action::Correct(correction) = op.action {
                let receipt = receipt_key(prefix, self.digest, correction.trace.call);
                encode_correction(correction, &receipt, &mut self.call.input);
            }
            self.call.keys.push(op.name.key(prefix));
            self.jobs.ops.push((op.clone(), *last_mark));
        }
        self.jobs.callbacks.push((ops.len(), done));
        trace
    }

    pub fn len(&self) -> usize {
        self.jobs.ops.len()
    }

    /// Whether `other` could be [appended](Self::append).
    pub fn takes_all(&self, other: &Self) -> bool {
        self.digest == other.digest && self.len() + other.len() <= MOST_OPS
    }

    pub fn append(&mut self, other: Self) {
        self.call.keys.extend(other.call.keys);
        self.call.input.extend(other.call.input);
        self.jobs.ops.extend(other.jobs.ops);
        self.jobs.callbacks.extend(other.jobs.callbacks);
    }

    pub fn split(mut self, prefix: &[u8], receipts: &mut Receipts) -> (Call, Jobs) {
        let needs_receipt = self.jobs.ops.iter().any(|(op, _)| op.needs_receipt());
        self.jobs.receipt = needs_receipt.then(|| receipt_key(prefix, self.digest, self.jobs.number));
        self.call.arguments = receipts.arguments(self.jobs.receipt.as_deref());
        (self.call, self.jobs)
    }

    /// For a batch that will never be sent.
    pub fn into_jobs(self) -> Jobs {
        self.jobs
    }
}

impl Jobs {
    pub fn decode(&self, mut reply: Reader<'_>) -> Option<Vec<Answer>> {
        self.ops.iter().map(|(op, _)| op.decode(&mut reply)).collect()
    }

    /// Runs the callbacks. Returns the name of the call's receipt, if it is no longer needed.
    pub fn finish(self, answers: Option<&[Answer]>, may_have_run: bool) -> Option<Vec<u8>> {
        let mut position = 0;
        for (count, done) in self.callbacks {
            let trace = Trace { call: self.number, position: position as u16 };
            let failure = if may_have_run { Unanswered::MayHaveRun(trace) } else { Unanswered::NotRun };
            isolate(|| done(answers.and_then(|answers| answers.get(position..position + count)).ok_or(failure)));
            position += count;
        }
        let has_only_requests =
            || self.ops.iter().all(|(op, _)| matches!(op.action, Action::Commit { .. } | Action::Look));
        self.receipt.filter(|_| answers.is_some() && (self.began.elapsed() < SURELY_UNCORRECTED || has_only_requests()))
    }
}

/// Keeps a callback's panic from dropping the callbacks after it. The panic hook has reported it.
pub(crate) fn isolate(callback: impl FnOnce()) {
    let _ = panic::catch_unwind(AssertUnwindSafe(callback));
}
