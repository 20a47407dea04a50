//! How long things took.

use std::io;

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::Counters;

const BOUNDS: usize = 10;
const MICROS_IN_SECOND: f64 = 1e6;

/// Upper bounds in microseconds, rising.
pub type Buckets = [u64; BOUNDS];

/// A counter for each bound, one for what is beyond them, and the sum.
#[derive(Clone)]
pub struct Histogram {
    bounds: &'static Buckets,
    counters: Counters<{ BOUNDS + 2 }, 64>,
}

pub struct Distribution {
    /// Each bound in seconds, with how many took no longer.
    pub buckets: Vec<(f64, u64)>,
    pub count: u64,
    pub seconds: f64,
}

impl Histogram {
    pub fn new(bounds: &'static Buckets) -> io::Result<Self> {
        Ok(Self { bounds, counters: Counters::new(1)? })
    }

    pub fn observe(&self, worker: usize, time: Nanos) {
        let micros = time.0 / 1000;
        self.counters.add(worker, 0, self.bounds.partition_point(|bound| *bound < micros), 1);
        self.counters.add(worker, 0, BOUNDS + 1, micros);
    }

    pub fn read(&self) -> Distribution {
        let [counts @ .., micros] = self.counters.read(0);
        let bucket = |(index, bound): (usize, &u64)| (*bound as f64 / MICROS_IN_SECOND, counts[..=index].iter().sum());
        Distribution {
            buckets: self.bounds.iter().enumerate().map(bucket).collect(),
            count: counts.iter().sum(),
            seconds: micros as f64 / MICROS_IN_SECOND,
        }
    }
}
