//! What a round shows.

use crate::time::Nanos;

/// The summary of a round. Latencies are natural logarithms of nanoseconds, so a difference is a ratio.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    /// The typical latency, apart from failures.
    pub latency: f32,
    /// The variance that one request adds to `latency`.
    pub spread: f32,
    pub requests: f32,
    /// The mean number in progress when a request began, itself included.
    pub in_progress: f32,
    /// The share of requests that were `Overloaded`.
    pub failed: f32,
    /// The share whose clients gave up after more than the usual latency.
    pub abandoned: f32,
    /// How many were refused or had to wait, for each that began.
    pub excess: f32,
}

/// A failure counts as this much slower than an answer: about seven times.
const FAILURE_PENALTY: f32 = 2.0;

impl Reading {
    /// The latency, with failures counted as slow.
    pub fn slowness(&self) -> f32 {
        self.latency + FAILURE_PENALTY * self.failed
    }

    /// The variance that one request adds to `slowness`.
    pub fn total_spread(&self) -> f32 {
        self.spread + FAILURE_PENALTY.powi(2) * self.failed * (1.0 - self.failed)
    }

    /// Whether next to nothing was answered, so that there is no latency to learn from.
    pub fn is_outage(&self) -> bool {
        let answered = 1.0 - self.failed - self.abandoned;
        answered <= 0.1 && answered * self.requests < self.in_progress
    }
}

pub(super) fn logarithm(time: Nanos) -> f32 {
    (time.0.max(1) as f32).ln()
}

pub(super) fn duration(logarithm: f32) -> Nanos {
    Nanos(logarithm.exp() as u64)
}
