//! Counting a zone's keys in bounded memory. Up to some number that is exact. Beyond it only the keys whose hash begins
//! with enough zeroes are kept, and each stands for as many as were left out.

use std::collections::BTreeMap;

use foldhash::HashMap;
use limit_traffic_core::Nanos;

/// With this many, an estimate is off by about 1%.
const MOST_KEPT: usize = 1 << 15;

/// A value for each key that is in the sample.
#[derive(Default)]
struct Sample<T> {
    kept: HashMap<u64, T>,
    /// How often the sample has been halved.
    halvings: u32,
}

impl<T: Default> Sample<T> {
    /// `hash` has random bits at its low end. `dropped` is told of the values that leave the sample.
    fn entry(&mut self, hash: u64, mut dropped: impl FnMut(T)) -> Option<&mut T> {
        if self.kept.len() > MOST_KEPT {
            self.halvings += 1;
            let leaving = self.kept.extract_if(|hash, _| hash.trailing_zeros() < self.halvings);
            leaving.for_each(|(_, value)| dropped(value));
        }
        (hash.trailing_zeros() >= self.halvings).then(|| self.kept.entry(hash).or_default())
    }
}

/// How many different keys there have been.
#[derive(Default)]
pub struct Distinct(Sample<()>);

impl Distinct {
    pub fn add(&mut self, hash: u64) {
        self.0.entry(hash, drop);
    }

    pub fn count(&self) -> u64 {
        (self.0.kept.len() as u64) << self.0.halvings
    }

    pub fn is_exact(&self) -> bool {
        self.0.halvings == 0
    }
}

/// The most records that a zone has had to keep at once, to the second.
#[derive(Default)]
pub struct PeakRecords {
    /// For each key, the second in which its records go, and how many they are.
    sample: Sample<(u64, u64)>,
    /// The same by second.
    leaving: BTreeMap<u64, u64>,
    live: u64,
    /// The second that `live` is for.
    second: u64,
    pub peak: u64,
}

impl PeakRecords {
    /// Returns whether it remembers `hash` from before.
    pub fn keep(&mut self, hash: u64, records: u64, now: Nanos, until: Nanos) -> bool {
        let Self { sample, leaving, live, second, .. } = self;
        *second = now.0 / Nanos::SECOND.0;
        while let Some(gone) = leaving.first_entry().filter(|first| first.key() < second) {
            *live -= gone.remove();
        }
        // Keys that have gone must not make the sample coarser.
        if sample.kept.len() >= MOST_KEPT && *live < MOST_KEPT as u64 / 2 {
            sample.kept.retain(|_, (last_second, _)| last_second >= second);
        }
        let mut take_out = |(last_second, records): (u64, u64)| {
            if let Some(count) = leaving.get_mut(&last_second) {
                (*count, *live) = (*count - records, *live - records);
            }
        };
        let Some(entry) = sample.entry(hash, &mut take_out) else { return false };
        let (new, is_known) = (((until.0 / Nanos::SECOND.0).max(entry.0), records), entry.1 > 0);
        if new != *entry {
            take_out(std::mem::replace(entry, new));
            *leaving.entry(new.0).or_default() += records;
            *live += records;
            self.peak = self.peak.max(*live << sample.halvings);
        }
        is_known
    }
}
