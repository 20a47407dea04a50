//! The counts of the round in progress.
//!
//! They are separate words, so a race or a killed process can leave them a little at odds. That blurs one reading:
//! no count has to come out exactly for a round to end, and the next round starts from zero.

use std::sync::atomic::Ordering::Relaxed;

use super::histogram::Histogram;
use super::reading::{Reading, duration};
use crate::sync::AtomicU64;
use crate::time::Nanos;

const COUNT_BITS: u32 = 24;
/// The sums have room for twice this many requests at the largest `max`.
const CAPACITY: u64 = 1 << 19;
/// A round stops waiting for requests that may never be reported after this many times the slowest latency seen.
const PATIENCE: u64 = 4;
const LEAST_PATIENCE: Nanos = Nanos::SECOND;

#[derive(Default)]
pub(super) struct Tally {
    /// The low bits count the requests, and the others sum how many were in progress as each began.
    begun: AtomicU64,
    last_begun_at: AtomicU64,
    failed: AtomicU64,
    abandoned: AtomicU64,
    turned_away: AtomicU64,
    latencies: Histogram,
}

impl Tally {
    pub fn requests(&self) -> u64 {
        self.begun.load(Relaxed) % (1 << COUNT_BITS)
    }

    pub fn is_at_capacity(&self) -> bool {
        self.requests() >= CAPACITY
    }

    pub fn note_full(&self) {
        self.turned_away.fetch_add(1, Relaxed);
    }

    pub fn begin(&self, in_progress: u64, now: Nanos) {
        self.begun.fetch_add(in_progress << COUNT_BITS | 1, Relaxed);
        self.last_begun_at.store(now.0, Relaxed);
    }

    /// Takes back a `begin`, unless the count has been cleared since.
    pub fn withdraw(&self, in_progress: u64) {
        // The fields are taken apart, so that a count of zero cannot borrow from the sum.
        let without = |begun: u64| {
            let requests = (begun % (1 << COUNT_BITS)).checked_sub(1)?;
            Some((begun >> COUNT_BITS).saturating_sub(in_progress) << COUNT_BITS | requests)
        };
        let _ = self.begun.fetch_update(Relaxed, Relaxed, without);
    }

    pub fn answer(&self, latency: Nanos) {
        self.latencies.record(latency);
    }

    pub fn abandon(&self, latency: Nanos) {
        self.abandoned.fetch_add(1, Relaxed);
        self.latencies.record(latency);
    }

    pub fn fail(&self) {
        self.failed.fetch_add(1, Relaxed);
    }

    pub fn clear(&self) {
        [&self.begun, &self.failed, &self.abandoned, &self.turned_away].iter().for_each(|word| word.store(0, Relaxed));
        self.latencies.clear();
    }

    /// The reading, once the requests still running can no longer change it. `latest` is any recent latency.
    pub fn read(&self, now: Nanos, latest: Nanos) -> Option<Reading> {
        let begun = self.begun.load(Relaxed);
        let requests = (begun % (1 << COUNT_BITS)).max(1) as f32;
        let failed = (self.failed.load(Relaxed) as f32).min(requests);
        let waited = now - Nanos(self.last_begun_at.load(Relaxed));
        let fastest = self.latencies.trim(requests - failed, waited);

        let slowest = duration(fastest.cutoff);
        let patience = Nanos(slowest.max(latest).0.saturating_mul(PATIENCE)).max(LEAST_PATIENCE);
        let wait = if fastest.is_complete || failed == requests { slowest } else { patience };
        if waited < wait {
            return None;
        }
        // A killed worker's requests are never reported. A lull that follows must not count as their latency.
        let fastest = self.latencies.trim(requests - failed, waited.min(patience));
        Some(Reading {
            latency: fastest.mean,
            spread: fastest.spread,
            requests,
            in_progress: ((begun >> COUNT_BITS) as f32 / requests).max(1.0),
            failed: failed / requests,
            abandoned: self.abandoned.load(Relaxed) as f32 / requests,
            excess: self.turned_away.load(Relaxed) as f32 / requests,
        })
    }
}
