//! The usual round: `max` moves so as to keep the rise at its target.

use super::{Controller, ROUND_ERROR, SOME_SLACK, Trust};
use crate::adaptive::reading::Reading;

/// The rise that is tolerated until the back end has been seen overloaded.
const CALM_TARGET: f32 = 0.18;
/// Strain is 1 after an overloaded round. It decays, and no longer counts after about 15 others.
const STRAIN_DECAY: f32 = 0.9;
const LEAST_STRAIN: f32 = 0.2;
/// The logarithm of the largest growth in one round.
const LARGEST_GROWTH: f32 = 0.5;
/// What is left of `max` after the deepest cut in one round.
const DEEPEST_CUT: f32 = 0.75;
/// If cuts have left this share of the usual `max` and the latency is still high, a search begins.
const FRUITLESS_CUT: f32 = 0.8;

impl Controller {
    pub(super) fn is_strained(&self) -> bool {
        self.strain > LEAST_STRAIN
    }

    /// The rise to steer to. Proxies all see one latency, so nothing else would keep their shares fair: the more one
    /// turns away, the more it tolerates, and so it gains on the others.
    pub(super) fn target(&self) -> f32 {
        if self.is_strained() { 0.06 + 0.07 * self.excess.ln_1p().min(2.0) } else { CALM_TARGET }
    }

    /// How much of a reading's distance from the target to correct at once.
    fn gain(noise: f32) -> f32 {
        0.5 / (1.0 + noise / ROUND_ERROR.powi(2))
    }

    pub(super) fn steer(&mut self, reading: &Reading, noise: f32, binds: bool) {
        self.excess += 0.3 * (reading.excess.min(12.0) - self.excess);
        self.slowness = self.slowness.midpoint(reading.slowness());
        let (rise, target) = (reading.slowness() - self.baseline.latency, self.target());
        let deviation = self.baseline.deviation(noise);
        let is_surely_slow = rise > target + 2.0 * deviation;
        // A back end that refuses its excess itself never lets `max` bind.
        let sheds = is_surely_slow && reading.failed > 0.25;
        self.strain = if (binds || sheds) && rise > target { 1.0 } else { self.strain * STRAIN_DECAY };

        let needs_test = self.trust == Trust::Untested && (is_surely_slow || reading.excess > 1.5);
        if binds && (needs_test || rise < -(3.0 * deviation).max(0.15)) {
            self.trust = Trust::Untested;
            return self.begin_search(reading);
        }
        let is_calm = !binds && !self.is_strained();
        if is_calm || self.trust == Trust::Untested {
            self.baseline.doubt(if rise < -3.0 * deviation { rise } else { 0.005 });
            self.baseline.learn(reading.slowness(), noise);
        }
        if is_calm && reading.excess == 0.0 {
            self.trust = Trust::Tested;
        }

        let is_slow = rise > target + noise.sqrt();
        self.slack = if is_slow { 0.0 } else { (0.8 * self.slack + 0.1 - rise.max(-target / 2.0)).max(0.0) };
        if rise < target {
            self.grow(reading, noise, target - rise);
        } else if sheds && reading.in_progress < 0.95 * self.limit {
            self.limit = (0.95 * reading.in_progress).max(self.limit / 2.0);
        } else if !is_calm && is_slow && self.limit < FRUITLESS_CUT * self.usual_limit {
            return self.begin_search(reading);
        } else if !is_calm {
            self.cut(reading, noise, rise - target, if sheds { 0.9 } else { DEEPEST_CUT });
        }
        let weight = if is_calm {
            1.0
        } else if rise < target {
            0.2
        } else {
            0.03
        };
        self.usual_limit += weight * (self.limit - self.usual_limit);
    }

    fn grow(&mut self, reading: &Reading, noise: f32, room: f32) {
        let growth = Self::gain(noise) * room.min(1.5 * self.target()) + (self.slack - SOME_SLACK).max(0.0);
        // Without strain there is room for the latency to double for some other reason than load.
        let used = reading.in_progress;
        let mut most = if self.is_strained() { 1.3 * used + 3.0 } else { 2.0 * used + 4.0 * used.sqrt() };
        if self.trust == Trust::Provisional && self.wants_dip() {
            most = most.min(1.1 * self.limit_before_search);
        }
        self.limit = (self.limit * growth.min(LARGEST_GROWTH).exp()).min(most).max(self.limit);
    }

    fn cut(&mut self, reading: &Reading, noise: f32, overshoot: f32, deepest: f32) {
        let mut gain = Self::gain(noise);
        if overshoot > 3.0 * noise.sqrt() {
            (gain, self.limit) = (0.6, self.limit.min(1.3 * reading.in_progress));
        }
        self.limit *= (-gain * overshoot).exp().max(deepest);
    }
}
