//! Turns each round's reading into the next round's `max`.
//!
//! Latencies are logarithms, as in a `Reading`, so 0.1 is about 10%. A reading's "rise" is how far it is above the
//! baseline, and its "noise" is its variance. The constants were chosen with the simulation in the crate's tests.

mod dipping;
mod searching;
mod steering;
mod words;

use super::baseline::Baseline;
use super::bounds::Bounds;
use super::reading::{Reading, duration};
use super::search::{self, Search};
use crate::time::Nanos;

/// The `max` of a key that has no readings yet.
pub(super) const START: u64 = 32;
/// No round has fewer requests than this, except in an outage.
const FEWEST_REQUESTS: f32 = 24.0;
const MOST_REQUESTS: f32 = 400.0;
/// A round takes enough requests to bring its standard error down to this. A search aims for less.
const ROUND_ERROR: f32 = 0.13;
/// The standard error that remains however many requests a round has.
const LEAST_ERROR: f32 = 0.02;

/// `max` binds if it turned a request away, and this share of it was in use on average.
const BINDING_SHARE: f32 = 0.75;
/// The slack at which growth begins to speed up, and the slack with which it starts out fast.
const SOME_SLACK: f32 = 0.14;
const AMPLE_SLACK: f32 = 0.3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    /// There is no reading yet.
    #[default]
    Start,
    /// `max` moves so as to keep the rise at its target.
    Steer,
    /// `max` is lowered for one round, to measure the baseline.
    Dip,
    /// `max` is lowered until the latency stops falling.
    Search,
    /// Next to nothing is being answered.
    Outage,
}

/// How far the baseline can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Trust {
    /// It may have been measured in overload.
    #[default]
    Untested,
    /// A search raised it, but what the search saw may have been the load of other proxies. So `max` stays within
    /// what it was until a dip, which all proxies take together.
    Provisional,
    Tested,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Controller {
    phase: Phase,
    trust: Trust,
    /// The `max` to steer from, which a dip or a search leaves alone until it ends.
    limit: f32,
    /// A moving average of `limit`, which is slow to follow cuts.
    usual_limit: f32,
    limit_before_search: f32,
    baseline: Baseline,
    search: Search,
    /// Moving averages of the readings' values.
    slowness: f32,
    spread: f32,
    excess: f32,
    /// Evidence, summed over recent rounds, that the back end has room.
    slack: f32,
    strain: f32,
}

impl Controller {
    pub fn unloaded_latency(&self) -> Nanos {
        duration(self.baseline.latency)
    }

    /// How many requests the next round must measure.
    pub fn requests_wanted(&self) -> u64 {
        let for_error = |error: f32| self.spread / error.powi(2);
        let usual = for_error(ROUND_ERROR).max(FEWEST_REQUESTS);
        let wanted = match self.phase {
            // A few answers show that the back end is back, and at a low `max` many would take long.
            Phase::Outage => usual.min(2.0 * self.limit + 2.0),
            // A search has to be sure, but its steps must take about as long on every proxy.
            Phase::Search => {
                let error = if self.trust == Trust::Untested { 0.08 } else { 0.055 };
                for_error(error).min(2.5 * self.search.in_progress).max(usual)
            }
            _ => usual,
        };
        wanted.min(MOST_REQUESTS) as u64
    }

    /// Takes the reading of a round that had `max`, and gives the next round's.
    pub fn advance(&mut self, reading: &Reading, max: u64, bounds: Bounds) -> u64 {
        let was_first = self.phase == Phase::Start;
        if was_first {
            (self.limit, self.usual_limit) = (max as f32, max as f32);
        }
        let noise = self.noise(reading);
        let binds = reading.excess > 0.0 && reading.in_progress >= BINDING_SHARE * max as f32;
        match self.phase {
            _ if reading.is_outage() => (self.phase, self.limit) = (Phase::Outage, max as f32 / 2.0),
            Phase::Outage => self.recover(),
            Phase::Start => self.start(reading, noise),
            Phase::Steer => self.steer(reading, noise, binds),
            Phase::Dip => self.end_dip(reading, noise),
            Phase::Search => self.continue_search(reading, noise, max <= bounds.apply(0)),
        }
        let (floor, ceiling) = (bounds.apply(0) as f32, bounds.apply(u64::MAX) as f32);
        self.limit = self.limit.min(ceiling).max(floor);
        // Growth that the ceiling has stopped would otherwise look like a fruitless cut.
        self.usual_limit = self.usual_limit.min(ceiling);
        if self.phase == Phase::Search {
            // The first round's mean is low only because it began with nothing in progress.
            let from = if was_first { max as f32 } else { reading.in_progress.min(max as f32) };
            return bounds.apply(((from * search::STEP).round() as u64).min(max.saturating_sub(1)));
        }
        bounds.apply(self.limit.round() as u64)
    }

    /// One round's spread is itself uncertain, so the noise rests on several.
    fn noise(&mut self, reading: &Reading) -> f32 {
        let (weight, largest) = match (self.phase, self.trust) {
            _ if reading.is_outage() => (0.0, 0.0),
            (Phase::Start, _) => (1.0, 1.0),
            (_, Trust::Untested) => (0.4, 2.0 * self.spread + 0.1),
            _ => (0.15, 2.0 * self.spread + 0.1),
        };
        self.spread += weight * (reading.total_spread().min(largest) - self.spread);
        self.spread / reading.requests + LEAST_ERROR.powi(2)
    }

    fn start(&mut self, reading: &Reading, noise: f32) {
        self.baseline = Baseline { latency: reading.latency, variance: noise };
        (self.phase, self.slack, self.excess) = (Phase::Steer, AMPLE_SLACK, reading.excess);
        if reading.excess > 0.5 {
            self.begin_search(reading);
        } else if reading.excess > 0.0 {
            self.limit *= 1.25;
        }
    }

    /// Goes back to half of the usual `max`, since the outage may have come from overload.
    fn recover(&mut self) {
        self.phase = if self.baseline.latency == 0.0 { Phase::Start } else { Phase::Steer };
        self.usual_limit /= 2.0;
        (self.limit, self.slack) = (self.limit.max(self.usual_limit), AMPLE_SLACK);
    }
}
