//! Jobs that go to the store in one script call.

use std::panic::{self, AssertUnwindSafe};
use std::time::{SystemTime, UNIX_EPOCH};

use limit_traffic_core::Nanos;

use crate::script::{Call, LIMITS, Reader};
use crate::{Answer, Digest, Op};

/// Keeps one call under a millisecond of the store's time.
pub(crate) const MOST_OPS: usize = 128;
/// Marks stay within what a double holds exactly.
const MARK_MASK: u64 = (1 << 52) - 1;

pub(crate) type Done = Box<dyn FnOnce(Option<&[Answer]>)>;

pub(crate) struct Batch {
    /// In a cluster, the key that all its ops are about.
    digest: Option<Digest>,
    unix: Nanos,
    call: Call,
    jobs: Jobs,
}

/// What stays behind while the call is away.
#[derive(Default)]
pub(crate) struct Jobs {
    /// Each with the mark that it was sent with.
    pub ops: Vec<(Op, u64)>,
    /// How many ops each job has, and its callback.
    callbacks: Vec<(usize, Done)>,
}

impl Batch {
    pub fn new(digest: Option<Digest>) -> Self {
        Self::at(
            digest,
            Nanos::from_secs(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())),
        )
    }

    pub fn at(digest: Option<Digest>, unix: Nanos) -> Self {
        Self { digest, unix, call: Call::new(&LIMITS, Vec::new()), jobs: Jobs::default() }
    }

    pub fn takes(&self, digest: Option<Digest>) -> bool {
        self.digest == digest && self.jobs.ops.len() < MOST_OPS
    }

    pub fn add(&mut self, prefix: &[u8], ops: &[Op], last_mark: &mut u64, done: Done) {
        for (index, op) in ops.iter().enumerate() {
            *last_mark = last_mark.wrapping_add(1) & MARK_MASK;
            op.encode(index + 1 == ops.len(), *last_mark, self.unix, &mut self.call.input);
            self.call.keys.push(op.name.key(prefix));
            self.jobs.ops.push((op.clone(), *last_mark));
        }
        self.jobs.callbacks.push((ops.len(), done));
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

    pub fn split(self) -> (Call, Jobs) {
        (self.call, self.jobs)
    }
}

impl Jobs {
    pub fn decode(&self, mut reply: Reader<'_>) -> Option<Vec<Answer>> {
        self.ops.iter().map(|(op, _)| op.decode(&mut reply)).collect()
    }

    pub fn finish(self, mut answers: Option<&[Answer]>) {
        for (count, done) in self.callbacks {
            let own = answers.as_mut().and_then(|answers| answers.split_off(..count));
            isolate(|| done(own));
        }
    }
}

/// Keeps a callback's panic from dropping the callbacks after it. The panic hook has reported it.
pub(crate) fn isolate(callback: impl FnOnce()) {
    let _ = panic::catch_unwind(AssertUnwindSafe(callback));
}
