//! The traffic and the back end of a simulation. Times are in seconds.

use super::random::Random;

/// What may change during a run.
#[derive(Clone, Copy)]
pub struct Conditions {
    /// Arrivals, as a multiple of what the back end can serve at the start.
    pub load: f64,
    pub workers: usize,
    /// A factor on every request's work.
    pub slowdown: f64,
}

#[derive(Clone, Copy)]
pub struct Scenario {
    pub before: Conditions,
    pub after: Option<Conditions>,
    /// The mean work of a request.
    pub service_time: f64,
    /// The standard deviation of its logarithm.
    pub sigma: f64,
    /// The share of requests that take 100 times as long as the others.
    pub slow_share: f64,
    /// The share that fails at once, whatever the load.
    pub failing_share: f64,
    /// The share that is a cache hit. These come on top of the load.
    pub cached_share: f64,
    /// The share whose end is never reported.
    pub lost_share: f64,
    /// Whether the back end answers 503 when all its workers are busy.
    pub sheds: bool,
    pub proxies: usize,
    /// In ticks, after the change or else from the start.
    pub length: usize,
}

impl Scenario {
    /// 50 workers that take 100 ms a request, behind one proxy.
    pub const fn at(load: f64) -> Self {
        Self {
            before: Conditions { load, workers: 50, slowdown: 1.0 },
            after: None,
            service_time: 0.1,
            sigma: 0.5,
            slow_share: 0.0,
            failing_share: 0.0,
            cached_share: 0.0,
            lost_share: 0.0,
            sheds: false,
            proxies: 1,
            length: 80,
        }
    }

    /// A small back end runs for longer, so that its percentile rests on as many requests.
    pub const fn workers(self, workers: usize) -> Self {
        let length = if workers < 10 { 600 } else { self.length };
        Self { before: Conditions { workers, ..self.before }, length, ..self }
    }

    pub const fn proxies(self, proxies: usize) -> Self {
        Self { proxies, ..self }
    }

    pub const fn slow_mix(self) -> Self {
        Self { slow_share: 0.1, ..self }
    }

    pub const fn then_load(self, load: f64) -> Self {
        self.then(Conditions { load, ..self.before })
    }

    pub const fn then_workers(self, workers: usize) -> Self {
        self.then(Conditions { workers, ..self.before })
    }

    pub const fn then_slowdown(self, slowdown: f64) -> Self {
        self.then(Conditions { slowdown, ..self.before })
    }

    const fn then(self, after: Conditions) -> Self {
        Self { after: Some(after), length: self.length / 2, ..self }
    }

    /// The unit in which a run is laid out: ten service times, which is usually a second.
    pub fn tick(&self) -> f64 {
        10.0 * self.service_time
    }

    pub fn arrival_rate(&self, conditions: Conditions) -> f64 {
        conditions.load * self.before.workers as f64 / self.service_time / (1.0 - self.cached_share)
    }

    /// One request's work, before any slowdown.
    pub fn work(&self, random: &mut Random) -> f64 {
        let size = if random.chance(self.slow_share) { 100.0 } else { 1.0 };
        size * random.log_normal(self.sigma) * self.service_time / (1.0 + 99.0 * self.slow_share)
    }
}
