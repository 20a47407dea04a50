//! A zone's requests over time, in a bounded number of steps.

use limit_traffic_core::{Nanos, Status};

/// With more, two steps become one.
const MOST_STEPS: u64 = 240;

#[derive(Default)]
pub struct Timeline {
    /// The Unix time at which the first step begins, in seconds.
    pub start: u64,
    /// How often the steps, which start as seconds, have been doubled.
    doublings: u32,
    /// The requests that passed, were delayed and were refused. A dry run counts as what it would have done.
    pub steps: Vec<[u64; 3]>,
}

impl Timeline {
    pub fn step_seconds(&self) -> u64 {
        1 << self.doublings
    }

    pub fn add(&mut self, unix: Nanos, status: Status) {
        let second = unix.0 / Nanos::SECOND.0;
        if self.steps.is_empty() {
            self.start = second;
        }
        // A request that has waited is counted after some that arrived later.
        let offset = second.saturating_sub(self.start);
        while offset >> self.doublings >= MOST_STEPS {
            let sum = |pair: &[[u64; 3]]| [0, 1, 2].map(|kind| pair.iter().map(|step| step[kind]).sum());
            (self.steps, self.doublings) = (self.steps.chunks(2).map(sum).collect(), self.doublings + 1);
        }
        let step = (offset >> self.doublings) as usize;
        self.steps.resize(self.steps.len().max(step + 1), [0; 3]);
        self.steps[step][match status {
            Status::Passed => 0,
            Status::Delayed | Status::DelayedDryRun => 1,
            Status::Rejected | Status::RejectedDryRun => 2,
        }] += 1;
    }
}
