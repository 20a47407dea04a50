//! Telling an overloaded back end from a slower one: cut deeply, and see whether the latency follows.

use super::reading::Reading;

/// What each step leaves of the requests in progress.
pub(super) const STEP: f32 = 0.55;
/// In overload the latency falls by at least as much as the cut. This share of that counts as following it.
const FOLLOWING: f32 = 0.4;
/// Two readings can be compared only if the logarithms of their concurrency are this far apart.
const LEAST_CUT: f32 = 0.25;

/// The last step of a search. Latencies are logarithms, as in a `Reading`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Search {
    pub in_progress: f32,
    pub slowness: f32,
    /// The logarithm of the best throughput of any step.
    pub throughput: f32,
}

/// What a step did to the latency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effect {
    /// It fell, so the back end was overloaded and may still be.
    Fell,
    /// It stayed at about this value, which is therefore the back end's own.
    Flat(f32),
    /// It rose, so the back end or another proxy changed meanwhile. This is the best guess at the back end's own.
    Rose(f32),
    /// The concurrency hardly changed.
    Unknown,
}

impl Search {
    pub fn new(reading: &Reading) -> Self {
        let (in_progress, slowness) = (reading.in_progress, reading.slowness());
        Self { in_progress, slowness, throughput: in_progress.ln() - slowness }
    }

    /// Records the next step, whose variance is `noise`.
    pub fn step(&mut self, reading: &Reading, noise: f32) -> Effect {
        let (last, next) = (*self, Self::new(reading));
        *self = Self { throughput: last.throughput.max(next.throughput), ..next };

        let (cut, fall) = ((last.in_progress / next.in_progress).ln(), last.slowness - next.slowness);
        let deviation = (2.0 * noise).sqrt();
        if fall > (FOLLOWING * cut).max(2.0 * deviation) {
            Effect::Fell
        } else if cut < LEAST_CUT {
            Effect::Unknown
        } else if fall < -2.0 * deviation {
            Effect::Rose(last.slowness + deviation)
        } else if fall > 1.5 * deviation {
            Effect::Flat(next.slowness)
        } else {
            Effect::Flat(next.slowness.midpoint(last.slowness))
        }
    }

    /// The concurrency at which the best throughput has this latency, by Little's law.
    pub fn concurrency_at(&self, latency: f32) -> f32 {
        (self.throughput + latency).exp()
    }
}
