//! How a store is doing, as all workers together see it.

use std::cell::RefCell;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::{Counters, Shared};

use crate::stats::{Buckets, Distribution, Histogram};

const LATENCY_BUCKETS: &Buckets = &[250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 250_000, 1_000_000];
/// nginx runs no more processes than this.
const MOST_WORKERS: usize = 1024;

pub struct Health {
    /// A bit for each worker whose circuit breaker is open.
    open_breakers: Shared<AtomicU64>,
    /// Whether the latest log line about the store says that it is down.
    is_logged_down: Shared<AtomicU64>,
    /// The latencies of answered calls, and the number of others.
    calls: RefCell<(Histogram, Counters<1, 64>)>,
}

impl Health {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            open_breakers: Shared::zeroed(MOST_WORKERS / 64)?,
            is_logged_down: Shared::zeroed(1)?,
            calls: RefCell::new((Histogram::new(LATENCY_BUCKETS)?, Counters::new(1)?)),
        })
    }

    /// Counts on from the same store in the configuration before.
    pub fn continue_from(&self, old: &Self) {
        self.calls.replace(old.calls.borrow().clone());
    }

    /// Whether it is up for every worker.
    pub fn is_up(&self) -> bool {
        self.open_breakers.iter().all(|word| word.load(SeqCst) == 0)
    }

    pub fn latencies(&self) -> Distribution {
        self.calls.borrow().0.read()
    }

    pub fn errors(&self) -> u64 {
        self.calls.borrow().1.read(0)[0]
    }

    /// `None` is a call that failed.
    pub(super) fn count_call(&self, worker: usize, latency: Option<Nanos>) {
        match latency {
            Some(latency) => self.calls.borrow().0.observe(worker, latency),
            None => self.calls.borrow().1.add(worker, 0, 0, 1),
        }
    }

    /// Notes the state of a worker's breaker. True if the store as a whole has changed with it,
    /// which the caller is to log.
    pub(super) fn note_breaker(&self, worker: usize, is_open: bool) -> bool {
        let number = worker % MOST_WORKERS;
        let (word, bit) = (&self.open_breakers[number / 64], 1 << (number % 64));
        if is_open {
            word.fetch_or(bit, SeqCst);
        } else {
            word.fetch_and(!bit, SeqCst);
        }
        (is_open || self.is_up()) && self.is_logged_down[0].swap(is_open.into(), SeqCst) != u64::from(is_open)
    }
}
