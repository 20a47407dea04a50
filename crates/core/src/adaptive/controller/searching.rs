//! When a search ends, and what it does to the baseline and to `max`.

use super::{Controller, Phase, SOME_SLACK, Trust};
use crate::adaptive::baseline::Baseline;
use crate::adaptive::reading::Reading;
use crate::adaptive::search::{Effect, Search};

impl Controller {
    pub(super) fn begin_search(&mut self, reading: &Reading) {
        (self.phase, self.search, self.limit_before_search) = (Phase::Search, Search::new(reading), self.usual_limit);
    }

    pub(super) fn continue_search(&mut self, reading: &Reading, noise: f32, is_at_floor: bool) {
        let (slowness, target) = (reading.slowness(), self.target());
        let (is_untested, last_step) = (self.trust == Trust::Untested, self.search.in_progress);
        let unloaded = match self.search.step(reading, noise) {
            Effect::Fell if !is_untested && slowness < self.baseline.latency + target => {
                slowness.max(self.baseline.latency)
            }
            Effect::Fell | Effect::Unknown if !is_at_floor => return,
            Effect::Fell | Effect::Unknown => self.adopt(slowness, noise),
            Effect::Rose(_) if !is_untested => {
                (self.phase, self.limit) = (Phase::Steer, last_step);
                return;
            }
            Effect::Flat(latency) | Effect::Rose(latency) => self.adopt(latency, noise),
        };
        self.limit = self.search.concurrency_at(unloaded + target);
        if self.trust == Trust::Provisional {
            self.limit = self.limit.min(self.limit_before_search);
        }
        (self.phase, self.usual_limit, self.slowness) = (Phase::Steer, self.limit, slowness);
    }

    /// Makes what a search has found the baseline, and returns it.
    fn adopt(&mut self, latency: f32, noise: f32) -> f32 {
        self.baseline = Baseline { latency, variance: 1.5 * noise };
        self.trust = if self.trust == Trust::Untested { Trust::Tested } else { Trust::Provisional };
        self.slack = SOME_SLACK;
        latency
    }
}
