//! One change to one window of one key, and its form in shared memory.

use limit_traffic_core::internal::Subject;
use limit_traffic_core::{Algorithm, Key, Nanos, Period, Quota};
use limit_traffic_redis::{Digest, Trace};

const ALGORITHMS: [Algorithm; 4] = [Algorithm::Fixed, Algorithm::Aligned, Algorithm::Sliding, Algorithm::Log];

/// All of a change but its amount.
#[derive(Clone, Copy)]
pub struct Change {
    pub digest: Digest,
    pub quota: Quota,
    /// After this it no longer matters.
    pub ends: Nanos,
    /// As in a [`Correction`](limit_traffic_redis::Correction).
    pub mark: u64,
    pub is_wanted: bool,
    /// The op that was sent for it, if there was one.
    pub trace: Option<Trace>,
    /// Until then, that op's sender may still get its answer.
    pub due: Nanos,
}

impl Change {
    /// A change that the store has never been sent.
    pub fn unsent(digest: Digest, quota: Quota, ends: Nanos, mark: u64) -> Self {
        Self { digest, quota, ends, mark, is_wanted: true, trace: None, due: Nanos::ZERO }
    }

    /// It leaves out the quota's limit and calendar, so that changes under different ones add up.
    pub fn to_subject(self) -> Subject {
        let algorithm = ALGORITHMS.iter().position(|it| *it == self.quota.algorithm()).unwrap_or_default() as u64;
        let flags = [self.quota.value().is_some(), self.is_wanted, self.trace.is_some()];
        let flags = flags.into_iter().fold(0, |bits, flag| bits << 1 | u64::from(flag));
        let (digest, trace) =
            (u128::from_be_bytes(self.digest.0), self.trace.unwrap_or(Trace { call: 0, position: 0 }));
        [
            (digest >> 64) as u64,
            digest as u64,
            self.quota.window().to_bits() << 5 | algorithm << 3 | flags,
            self.ends.0,
            self.quota.value().map_or(self.mark, Key::bits),
            trace.call,
            self.due.millis() << 16 | u64::from(trace.position),
        ]
    }

    /// `None` for words that [`to_subject`](Self::to_subject) cannot have given.
    pub fn from_subject([high, low, kind, ends, mark, call, due]: Subject) -> Option<Self> {
        let [counts_values, is_wanted, has_trace] = [4, 2, 1].map(|bit| kind & bit != 0);
        let quota = Quota::new(0, Period::from_bits(kind >> 5)?, ALGORITHMS[kind as usize >> 3 & 3])?;
        Some(Self {
            digest: Digest((u128::from(high) << 64 | u128::from(low)).to_be_bytes()),
            quota: if counts_values { quota.counting_values().for_value(Key::from_bits(mark)) } else { quota },
            ends: Nanos(ends),
            mark,
            is_wanted,
            trace: has_trace.then_some(Trace { call, position: due as u16 }),
            due: Nanos::from_millis(due >> 16),
        })
    }
}
