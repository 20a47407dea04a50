//! How a store is doing, as all workers together see it.

use std::cell::RefCell;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::{Counters, Shared};
use limit_traffic_redis::Event;

use super::Store;
use crate::nginx::{Level, Log, worker_number};
use crate::stats::{Buckets, Distribution, Histogram};

const LATENCY_BUCKETS: &Buckets = &[250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 250_000, 1_000_000];

pub struct Health {
    is_down: Shared<AtomicU64>,
    /// The latencies of answered calls, and the number of others.
    calls: RefCell<(Histogram, Counters<1, 64>)>,
}

impl Health {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            is_down: Shared::zeroed(1)?,
            calls: RefCell::new((Histogram::new(LATENCY_BUCKETS)?, Counters::new(1)?)),
        })
    }

    /// Counts on from the same store in the configuration before.
    pub fn continue_from(&self, old: &Self) {
        self.calls.replace(old.calls.borrow().clone());
    }

    pub fn is_up(&self) -> bool {
        self.is_down[0].load(Relaxed) == 0
    }

    pub fn latencies(&self) -> Distribution {
        self.calls.borrow().0.read()
    }

    pub fn errors(&self) -> u64 {
        self.calls.borrow().1.read(0)[0]
    }

    /// Each worker has a breaker of its own. The first to see a change logs it.
    pub(super) fn note(&self, store: &Store, event: Event) {
        let (name, policy) = (store.name, store.on_error.name());
        let changes_to = |is_down: bool| self.is_down[0].swap(is_down.into(), Relaxed) != u64::from(is_down);
        match event {
            Event::Call { latency: Some(latency) } => self.calls.borrow().0.observe(Nanos(latency.as_nanos() as u64)),
            Event::Call { latency: None } => self.calls.borrow().1.add(worker_number(), 0, 0, 1),
            Event::Down(reason) if changes_to(true) => {
                let reason = reason.replace(char::is_control, " ");
                let line = format_args!("store \"{name}\" is down ({reason}), so on_error={policy} applies");
                Log::main().write(Level::Error, line);
            }
            Event::Up if changes_to(false) => {
                Log::main().write(Level::Warn, format_args!("store \"{name}\" is up again"))
            }
            _ => {}
        }
    }
}
