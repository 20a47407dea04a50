//! Jobs that any one worker does from time to time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use limit_traffic_core::Nanos;

/// A word of shared memory that says when a job is next due. Whoever finds it due does it. Nobody
/// waits, so a worker that is killed only makes the job late.
pub struct Schedule<'a>(pub &'a AtomicU64);

impl Schedule<'_> {
    /// Whether the caller is to do the job, which is then due again after `interval`.
    pub fn claim(&self, now: Nanos, interval: Nanos) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |due| (due <= now.0).then_some((now + interval).0)).is_ok()
    }
}
