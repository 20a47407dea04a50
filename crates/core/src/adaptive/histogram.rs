//! The latencies of a round, and their trimmed mean.

use std::f32::consts::LN_2;
use std::sync::atomic::Ordering::Relaxed;

use super::reading::logarithm;
use crate::sync::AtomicU64;
use crate::time::Nanos;

/// Each bin is twice as wide as the one before. Together they run from 16 µs to 73 minutes.
const BINS: usize = 28;
const FIRST_OCTAVE: f32 = 14.0;
/// How finely a latency's position within its bin is kept.
const STEPS: f32 = 256.0;
/// The share of requests that the mean covers. The slowest are noisy, and a round would have to wait for them.
const KEPT: f32 = 0.8;

/// In each bin, the high half counts latencies and the low half sums their positions.
#[derive(Default)]
pub(super) struct Histogram([AtomicU64; BINS]);

/// The fastest requests of a round. Latencies are logarithms, as in a `Reading`.
pub(super) struct Trimmed {
    pub mean: f32,
    /// The variance that one request adds to `mean`.
    pub spread: f32,
    /// The slowest latency that was kept.
    pub cutoff: f32,
    /// Whether enough requests have ended to fill the share that is kept.
    pub is_complete: bool,
}

impl Histogram {
    pub fn record(&self, latency: Nanos) {
        let octave = (logarithm(latency) / LN_2 - FIRST_OCTAVE).clamp(0.0, BINS as f32 - 1.0 / STEPS);
        if let Some(bin) = self.0.get(octave as usize) {
            bin.fetch_add(1 << 32 | (octave.fract() * STEPS) as u64, Relaxed);
        }
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|bin| bin.store(0, Relaxed));
    }

    /// Summarises `requests`, of which any that are not recorded have been running for at least `waited`.
    pub fn trim(&self, requests: f32, waited: Nanos) -> Trimmed {
        let kept = KEPT * requests.max(1.0);
        let (mut missing, mut sum, mut squares, mut cutoff) = (kept, 0.0, 0.0, 0.0);
        let mut add = |count: f32, from: f32, to: f32| {
            let middle = f64::from(from.midpoint(to));
            sum += f64::from(count) * middle;
            squares += f64::from(count) * (middle.powi(2) + f64::from(to - from).powi(2) / 12.0);
        };
        for (count, from, to) in self.ranges() {
            let taken = count.min(missing);
            cutoff = from + (to - from) * taken / count;
            add(taken, from, cutoff);
            missing -= taken;
            if missing <= 0.0 {
                break;
            }
        }
        let rest = if missing > 0.0 { logarithm(waited).max(cutoff) } else { cutoff };
        add(missing, rest, rest);

        // A trimmed mean is as uncertain as if the requests that were left out had all ended at the cutoff.
        let (share, rest) = (f64::from(KEPT), f64::from(rest));
        let (mean, mean_square) = (sum / f64::from(kept), squares / f64::from(kept));
        let variance = share * (mean_square - mean.powi(2) + (1.0 - share) * (rest - mean).powi(2));
        let spread = (variance / share.powi(2)).max(0.0) as f32;
        Trimmed { mean: mean as f32, spread, cutoff, is_complete: missing <= 0.0 }
    }

    /// For each bin in use, its count and the widest range in it that is centred on its mean.
    fn ranges(&self) -> impl Iterator<Item = (f32, f32, f32)> {
        self.0.iter().map(|bin| bin.load(Relaxed)).enumerate().filter(|(_, bin)| bin >> 32 != 0).map(|(index, bin)| {
            let count = (bin >> 32) as f32;
            let position = (bin as u32 as f32 / count / STEPS).min(1.0);
            let (middle, reach) = (FIRST_OCTAVE + index as f32 + position, position.min(1.0 - position));
            (count, (middle - reach) * LN_2, (middle + reach) * LN_2)
        })
    }
}
