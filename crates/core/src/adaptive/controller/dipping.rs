//! Lowering `max` for one round, to measure the baseline while the back end is busy.

use super::{Controller, Phase, SOME_SLACK, Trust};
use crate::adaptive::bounds::Bounds;
use crate::adaptive::reading::Reading;

/// What is left of `max` in a dip.
const DIP: f32 = 0.63;

impl Controller {
    /// A dip turns requests away, so there is none unless that is happening already.
    pub fn wants_dip(&self) -> bool {
        self.phase == Phase::Steer && (self.is_strained() || self.excess > 0.5)
    }

    /// Begins a dip, and gives its `max`. A small one is rounded up, since each of its slots is much of the goodput.
    pub fn dip(&mut self, bounds: Bounds) -> u64 {
        self.phase = Phase::Dip;
        let max = self.limit.round();
        bounds.apply((max * DIP + 0.5).round().min(max - 1.0) as u64)
    }

    pub(super) fn end_dip(&mut self, reading: &Reading, noise: f32) {
        let (rise, deviation) = (reading.slowness() - self.baseline.latency, self.baseline.deviation(noise));
        if rise < -(2.2 * deviation).max(0.1) {
            // The baseline held some overload, and the dip may have too.
            self.trust = Trust::Untested;
            return self.begin_search(reading);
        }
        let bought_nothing = (self.slowness - reading.slowness()).abs() < 0.1;
        if bought_nothing && rise > 2.0 * deviation {
            self.baseline.doubt(rise);
            self.slack = SOME_SLACK;
        }
        self.baseline.doubt(0.015);
        self.baseline.learn(reading.slowness(), noise);
        (self.phase, self.trust) = (Phase::Steer, Trust::Tested);
    }
}
