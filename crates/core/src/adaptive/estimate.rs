//! One key's estimate in shared memory.
//!
//! Whoever finds a round over works out the next, and starts it with one compare-and-swap. The winner then saves the
//! controller and clears the tally. Nobody waits for that: if it is killed first, the next round ends as usual, with
//! a controller that missed a reading and a tally that covers two rounds.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::bounds::Bounds;
use super::controller::{Controller, START};
use super::round::Round;
use super::schedule;
use super::tally::Tally;
use crate::memory::Atomics;
use crate::sync::AtomicU64;
use crate::time::{Clock, Nanos};

/// A request that has its slot, and whose latency is being measured.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    began: Nanos,
    /// The round that counts it, if any does.
    round: Round,
    in_progress: u64,
}

impl Probe {
    pub(super) fn unmeasured(began: Nanos) -> Self {
        Self { began, round: Round::NONE, in_progress: 0 }
    }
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
pub(super) struct Estimate {
    round: AtomicU64,
    requests_wanted: AtomicU64,
    /// When the next dip begins. Zero is never.
    dip_at: AtomicU64,
    tally: Tally,
    controller: [AtomicU64; Controller::WORDS],
}

// SAFETY: it consists of atomics alone, as do `Tally` and its `Histogram`.
unsafe impl Atomics for Estimate {}

impl Estimate {
    pub fn max(&self) -> Option<u64> {
        let round = self.round();
        (round != Round::NONE).then(|| round.max())
    }

    /// Starts over, for another key.
    pub fn forget(&self) {
        self.round.store(Round::NONE.0, Release);
    }

    pub fn note_full(&self, now: Nanos) {
        if !self.has_enough(self.round(), now) {
            self.tally.note_full();
        }
    }

    pub fn begin(&self, bounds: Bounds, in_progress: u64, now: Nanos) -> Probe {
        if self.round() == Round::NONE {
            let first = Round::new(bounds.apply(START), now + schedule::round_length(Nanos::ZERO));
            self.start(Round::NONE, first, &Controller::default(), Nanos::ZERO);
        }
        let round = self.round();
        if self.has_enough(round, now) {
            return Probe::unmeasured(now);
        }
        let in_progress = in_progress.min(Round::LARGEST_MAX);
        self.tally.begin(in_progress, now);
        Probe { began: now, round, in_progress }
    }

    pub fn end(&self, bounds: Bounds, probe: Probe, sample: Sample, clock: &dyn Clock) {
        let (now, round) = (clock.now(), self.round());
        if round == Round::NONE {
            return;
        }
        let latency = now - probe.began;
        if probe.round == round {
            self.record(probe, sample, latency);
        }
        if !self.dip_if_due(round, bounds, now) && self.has_enough(round, now) {
            self.conclude(round, bounds, latency, clock);
        }
    }

    fn record(&self, probe: Probe, sample: Sample, latency: Nanos) {
        match sample {
            Sample::Answered => self.tally.answer(latency),
            Sample::Overloaded => self.tally.fail(),
            Sample::Abandoned if latency > self.controller().unloaded_latency() => self.tally.abandon(latency),
            Sample::Abandoned | Sample::Void => self.tally.withdraw(probe.in_progress),
        }
    }

    fn has_enough(&self, round: Round, now: Nanos) -> bool {
        self.tally.is_at_capacity()
            || (now >= round.earliest_end() && self.tally.requests() >= self.requests_wanted.load(Relaxed))
    }

    /// Cuts the round short for a dip. One that a lull has made late is skipped, since other proxies are past it.
    fn dip_if_due(&self, round: Round, bounds: Bounds, now: Nanos) -> bool {
        let dip_at = Nanos(self.dip_at.load(Relaxed));
        if dip_at == Nanos::ZERO || now < dip_at {
            return false;
        }
        let mut controller = self.controller();
        let end = dip_at + schedule::dip_length(controller.unloaded_latency());
        // A process that was killed in `start` can leave the time of one controller's dip beside another controller.
        let is_wanted = now < end && controller.wants_dip();
        if !is_wanted || self.dip_at.compare_exchange(dip_at.0, 0, Relaxed, Relaxed).is_err() {
            return false;
        }
        let max = controller.dip(bounds);
        self.start(round, Round::new(max, end), &controller, Nanos::ZERO);
        true
    }

    fn conclude(&self, round: Round, bounds: Bounds, latest: Nanos, clock: &dyn Clock) {
        let now = clock.now();
        let Some(reading) = self.tally.read(now, latest) else { return };
        let mut controller = self.controller();
        let max = controller.advance(&reading, bounds.apply(round.max()), bounds);
        let latency = controller.unloaded_latency();
        let dip_at = if controller.wants_dip() { schedule::next_dip(latency, clock) } else { Nanos::ZERO };
        self.start(round, Round::new(max, now + schedule::round_length(latency)), &controller, dip_at);
    }

    /// Replaces `old` with `new`, unless another worker was quicker.
    fn start(&self, old: Round, new: Round, controller: &Controller, dip_at: Nanos) {
        if self.round.compare_exchange(old.0, new.0, AcqRel, Acquire).is_err() {
            return;
        }
        self.tally.clear();
        self.dip_at.store(dip_at.0, Relaxed);
        self.requests_wanted.store(controller.requests_wanted(), Relaxed);
        self.controller.iter().zip(controller.to_words()).for_each(|(word, value)| word.store(value, Relaxed));
    }

    fn round(&self) -> Round {
        Round(self.round.load(Acquire))
    }

    fn controller(&self) -> Controller {
        Controller::from_words(self.controller.each_ref().map(|word| word.load(Relaxed)))
    }
}
