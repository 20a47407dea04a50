//! The estimates of a zone's keys, which all workers read and feed.

use std::io;

use super::bounds::Bounds;
use super::controller::START;
use super::estimate::{Estimate, Probe, Sample};
use super::places::Places;
use crate::key::Key;
use crate::memory::Shared;
use crate::time::{Clock, Nanos};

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
        bounds.apply(self.places.find(key).and_then(|place| self.estimates[place].max()).unwrap_or(START))
    }

    /// Notes that a request was refused, or had to wait, because of `max`.
    pub fn note_full(&self, key: Key, clock: &dyn Clock) {
        let now = clock.now();
        if let Some(estimate) = self.enter(key, now) {
            estimate.note_full(now);
        }
    }

    /// Notes that a request got its slot. `in_progress` includes it.
    pub fn begin(&self, key: Key, bounds: Bounds, in_progress: u64, clock: &dyn Clock) -> Probe {
        let now = clock.now();
        self.enter(key, now).map_or(Probe::unmeasured(now), |estimate| estimate.begin(bounds, in_progress, now))
    }

    /// Reports on a request, at most once.
    pub fn end(&self, key: Key, bounds: Bounds, probe: Probe, sample: Sample, clock: &dyn Clock) {
        if let Some(place) = self.places.find(key) {
            self.estimates[place].end(bounds, probe, sample, clock);
        }
    }

    fn enter(&self, key: Key, now: Nanos) -> Option<&Estimate> {
        let (place, is_new) = self.places.enter(key, now)?;
        let estimate = &self.estimates[place];
        if is_new {
            estimate.forget();
        }
        Some(estimate)
    }
}
