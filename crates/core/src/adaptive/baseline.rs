//! The latency of a back end that is not overloaded.

/// A Kalman filter of one value. The latency is a logarithm, as in a `Reading`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Baseline {
    pub latency: f32,
    /// How uncertain `latency` is.
    pub variance: f32,
}

impl Baseline {
    /// The standard deviation of its difference from a reading that has a variance of `noise`.
    pub fn deviation(self, noise: f32) -> f32 {
        (self.variance + noise).sqrt()
    }

    /// Allows for the true value having moved by about `distance`.
    pub fn doubt(&mut self, distance: f32) {
        self.variance += distance.powi(2);
    }

    /// Moves toward a reading. Load can only make a reading too high, so a high one has a bounded effect.
    pub fn learn(&mut self, latency: f32, noise: f32) {
        let gain = self.variance / (self.variance + noise);
        self.latency += gain * (latency - self.latency).min(2.0 * self.deviation(noise));
        self.variance *= 1.0 - gain;
    }
}
