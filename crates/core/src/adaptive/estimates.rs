//! The estimates of a zone's keys, which all workers read and feed.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use super::bounds::Bounds;
use super::places::Places;
use crate::key::Key;
use crate::memory::{Atomics, Shared};
use crate::sync::AtomicU64;
use crate::time::{Clock, Nanos};

const START: u64 = 20;
const ROUND: u64 = 32;

/// A request that has its slot, and whose latency is being measured.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    began: Nanos,
}

/// How a request's wait for the upstream's response header ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample {
    /// The header came.
    Answered,
    /// A time-out, 429, 502, 503 or 504. It counts as slow, however quickly it came.
    Overloaded,
    /// The client left first, so the latency is at least the time that has passed.
    Abandoned,
    /// A cache hit, or no upstream. It says nothing about the back end.
    Void,
}

#[derive(Default)]
struct Estimate {
    max: AtomicU64,
    baseline: AtomicU64,
    samples: AtomicU64,
    latencies: AtomicU64,
    was_full: AtomicU64,
}

// SAFETY: it consists of atomics alone.
unsafe impl Atomics for Estimate {}

/// The `max` of each key. Clones and forked processes share it.
#[derive(Clone)]
pub struct Estimates {
    places: Places,
    estimates: Shared<Estimate>,
}

impl Estimates {
    /// Makes room for `keys` keys. Beyond that, a new key replaces one that has long been idle.
    pub fn new(keys: usize) -> io::Result<Self> {
        let places = Places::new(keys)?;
        Ok(Self { estimates: Shared::zeroed(places.count())?, places })
    }

    /// How many requests of `key` may be in progress now.
    pub fn max(&self, key: Key, bounds: Bounds) -> u64 {
        let max = self.places.find(key).map_or(0, |place| self.estimates[place].max.load(Relaxed));
        bounds.apply(if max == 0 { START } else { max })
    }

    /// Notes that a request was refused, or had to wait, because of `max`.
    pub fn note_full(&self, key: Key, clock: &dyn Clock) {
        if let Some(estimate) = self.enter(key, clock.now()) {
            estimate.was_full.store(1, Relaxed);
        }
    }

    /// Notes that a request got its slot. `in_progress` includes it.
    pub fn begin(&self, key: Key, _bounds: Bounds, _in_progress: u64, clock: &dyn Clock) -> Probe {
        let began = clock.now();
        self.enter(key, began);
        Probe { began }
    }

    /// Reports on a request, at most once.
    pub fn end(&self, key: Key, bounds: Bounds, probe: Probe, sample: Sample, clock: &dyn Clock) {
        let now = clock.now();
        let Some(estimate) = self.enter(key, now) else { return };
        let (elapsed, baseline) = ((now - probe.began).0.max(1), estimate.baseline.load(Relaxed));
        let latency = match sample {
            Sample::Answered => elapsed,
            Sample::Overloaded => elapsed.max(baseline.saturating_mul(3)),
            Sample::Abandoned => elapsed.max(baseline),
            Sample::Void => return,
        };
        estimate.latencies.fetch_add(latency, Relaxed);
        if !(estimate.samples.fetch_add(1, Relaxed) + 1).is_multiple_of(ROUND) {
            return;
        }
        let mean = estimate.latencies.swap(0, Relaxed) / ROUND;
        let baseline = if baseline == 0 { mean } else { mean.min(baseline.saturating_add(baseline / 100)) };
        estimate.baseline.store(baseline, Relaxed);
        if estimate.was_full.swap(0, Relaxed) != 0 {
            let max = self.max(key, bounds);
            let step = max.div_ceil(8);
            let is_slow = mean > baseline.saturating_add(baseline / 3);
            estimate.max.store(bounds.apply(if is_slow { max - step } else { max + step }), Relaxed);
        }
    }

    fn enter(&self, key: Key, now: Nanos) -> Option<&Estimate> {
        let (place, is_new) = self.places.enter(key, now)?;
        let estimate = &self.estimates[place];
        if is_new {
            let Estimate { max, baseline, samples, latencies, was_full } = estimate;
            [max, baseline, samples, latencies, was_full].iter().for_each(|word| word.store(0, Relaxed));
        }
        Some(estimate)
    }
}
