//! How well a run went. Times are in seconds.

use super::random::Random;
use super::scenario::Scenario;

/// Goodput and p99 leave out this many ticks after a change, or after a cold start.
const TICKS_TO_SETTLE: usize = 5;
const TICKS_TO_WARM_UP: usize = 20;

#[derive(Clone, Copy, Debug)]
pub struct Score {
    /// The work that was answered in time, as a share of what the back end can do.
    pub goodput: f64,
    /// The 99th percentile of latency, with any wait in the queue, over that of an idle back end.
    pub p99: f64,
    /// The share of requests that were refused, from the change or else from the very first.
    pub refused: f64,
    /// The ticks before the first five that have 85% goodput and at most 1.6 times the unloaded mean latency.
    /// The first of the five must have 80% and that latency by itself.
    pub settled_after: f64,
}

#[derive(Clone, Copy, Default)]
struct Tick {
    good_work: f64,
    answers: f64,
    time_in_back_end: f64,
}

/// Records what happens from the change on.
pub struct Recorder {
    scenario: Scenario,
    start: f64,
    skipped_ticks: usize,
    unloaded_p99: f64,
    ticks: Vec<Tick>,
    latencies: Vec<f64>,
    offered: f64,
    refused: f64,
}

impl Recorder {
    pub fn new(scenario: Scenario, start: f64) -> Self {
        let mut random = Random(0);
        let mut works: Vec<f64> = (0..40_000).map(|_| scenario.work(&mut random)).collect();
        Self {
            scenario,
            start,
            skipped_ticks: if scenario.after.is_some() { TICKS_TO_SETTLE } else { TICKS_TO_WARM_UP },
            unloaded_p99: p99(&mut works) * scenario.after.unwrap_or(scenario.before).slowdown,
            ticks: vec![Tick::default(); scenario.length],
            latencies: Vec::new(),
            offered: 0.0,
            refused: 0.0,
        }
    }

    pub fn offer(&mut self, now: f64) {
        self.offered += f64::from(now >= self.start);
    }

    pub fn refuse(&mut self, arrived: f64) {
        self.refused += f64::from(arrived >= self.start);
    }

    /// An answer is in time if it takes at most ten times the unloaded p99.
    pub fn answer(&mut self, arrived: f64, began: f64, now: f64, work: f64) {
        let index = ((now - self.start) / self.scenario.tick()) as usize;
        let Some(tick) = self.ticks.get_mut(index).filter(|_| now >= self.start) else { return };
        tick.answers += 1.0;
        tick.time_in_back_end += now - began;
        if now - arrived <= 10.0 * self.unloaded_p99 {
            tick.good_work += work;
        }
        if index >= self.skipped_ticks {
            self.latencies.push(now - arrived);
        }
    }

    pub fn score(mut self) -> Score {
        let conditions = self.scenario.after.unwrap_or(self.scenario.before);
        let capacity = conditions.workers as f64 * self.scenario.tick();
        let sum = |ticks: &[Tick], part: fn(&Tick) -> f64| ticks.iter().map(part).sum::<f64>();
        let goodput = |ticks: &[Tick]| sum(ticks, |tick| tick.good_work) / capacity / ticks.len() as f64;
        let tolerable = 1.6 * self.scenario.service_time * conditions.slowdown;
        let is_quick =
            |ticks: &[Tick]| sum(ticks, |tick| tick.time_in_back_end) <= tolerable * sum(ticks, |tick| tick.answers);
        let is_settled = |five: &[Tick]| {
            goodput(&five[..1]) >= 0.8 && goodput(five) >= 0.85 && is_quick(&five[..1]) && is_quick(five)
        };
        Score {
            goodput: goodput(&self.ticks[self.skipped_ticks..]),
            p99: p99(&mut self.latencies) / self.unloaded_p99,
            refused: self.refused / self.offered,
            settled_after: self.ticks.windows(5).position(is_settled).map_or(f64::INFINITY, |ticks| ticks as f64),
        }
    }
}

fn p99(values: &mut [f64]) -> f64 {
    if values.is_empty() {
        return f64::INFINITY;
    }
    *values.select_nth_unstable_by(values.len() * 99 / 100, f64::total_cmp).1
}
