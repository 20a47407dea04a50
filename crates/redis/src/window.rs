//! How many of the requests' ops may be at the store at once.
//!
//! A burst that is sent whole queues up inside the store, where its last calls time out although the
//! store is healthy. So the rest of a burst waits here, and a call's timeout starts when it is sent.

use std::time::{Duration, Instant};

use crate::batch::MOST_OPS;

/// A few milliseconds of a store's time.
pub(crate) const FIRST_SIZE: usize = 1024;
pub(crate) const LARGEST_SIZE: usize = 16_384;

pub(crate) struct Window {
    size: usize,
    timeout: Duration,
    /// The quickest answer so far, which stands for the round trip.
    fastest: Duration,
    last_halved: Option<Instant>,
}

impl Window {
    pub fn new(timeout: Duration) -> Self {
        Self { size: FIRST_SIZE, timeout, fastest: timeout, last_halved: None }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Grows by `ops` if the answer shows that calls hardly wait inside the store.
    pub fn note_answer(&mut self, latency: Duration, ops: usize) {
        self.fastest = self.fastest.min(latency);
        if latency <= self.fastest + (self.timeout - self.fastest) / 4 {
            self.size = (self.size + ops).min(LARGEST_SIZE);
        }
    }

    /// Halves once for all the calls that were under way together.
    pub fn note_failure(&mut self, sent: Instant, now: Instant) {
        if self.last_halved.is_none_or(|halved| sent > halved) {
            self.size = (self.size / 2).max(MOST_OPS);
            self.last_halved = Some(now);
        }
    }
}
