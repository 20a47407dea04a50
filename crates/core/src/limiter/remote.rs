//! What it takes to keep a limit's counts in a store: its terms as plain numbers, the answer that
//! follows from the usage reported back, and a copy of that usage in the local table.

use super::{Admission, Algorithm, KeyHandle, Limit, Limiter, Quota, Usage, concurrency, distinct, sliding};
use crate::{Nanos, Period, Record, RecordTag};

/// A limit and a cost as one comparison: admit while what is used is at most `allowed`.
/// For a rate, use is measured in nanoseconds of debt.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// What the cost adds to the use.
    pub amount: u64,
    /// `None` refuses all.
    pub allowed: Option<u64>,
    /// What one unit adds.
    pub unit: u64,
    /// The most use at which one more unit passes without a wait.
    pub unhindered: Option<u64>,
    /// A quota's windows.
    pub windows: Option<(Algorithm, Period)>,
}

impl Limit {
    /// What tells this limit's records from a key's others.
    #[inline]
    pub fn tag(&self) -> RecordTag {
        match self {
            Self::Rate(rate) => rate.tag,
            Self::Concurrency(_) => concurrency::TAG,
            Self::Quota(quota) => quota.tag,
        }
    }

    /// The terms for a request of `cost`.
    pub fn terms(&self, cost: u64) -> Terms {
        let counted = |limit: u64, cost: u64, windows| Terms {
            amount: cost.min(Record::MAX_COUNT),
            allowed: limit.checked_sub(cost.max(1)),
            unit: 1,
            unhindered: limit.checked_sub(1),
            windows,
        };
        let cost = if self.takes_cost() { cost } else { 1 };
        match self {
            Self::Rate(rate) => Terms {
                amount: rate.span(cost).0,
                allowed: Some((rate.capacity - rate.span(cost.max(1))).0),
                unit: rate.unit.0,
                unhindered: Some((rate.capacity - rate.unit).min(rate.undelayed).0),
                windows: None,
            },
            Self::Concurrency(concurrency) => counted(concurrency.slots(), cost, None),
            Self::Quota(quota) => counted(quota.limit, cost, Some((quota.algorithm, quota.window))),
        }
    }

    /// The answer to a request of `cost` by a key with this usage.
    pub fn judge(&self, usage: Usage, cost: u64) -> Admission {
        match self {
            Self::Rate(rate) => rate.judge(usage.ends_in, cost),
            Self::Concurrency(concurrency) => concurrency.judge(usage.count),
            Self::Quota(quota) => quota.judge(usage, if self.takes_cost() { cost } else { 1 }),
        }
    }

    /// The usage without `units` that were charged ahead and are not spent yet.
    pub fn without(&self, usage: Usage, units: u64) -> Usage {
        match self {
            Self::Rate(rate) => Usage { ends_in: usage.ends_in - rate.span(units), ..usage },
            _ => Usage { count: usage.count.saturating_sub(units), ..usage },
        }
    }

    /// Makes the local records show `usage` and `charged` more units, as far as there is room.
    /// Requests in progress are not copied, since their ends elsewhere would never be seen here.
    pub fn cache_usage(&self, handle: KeyHandle<'_>, usage: Usage, charged: u64) {
        let now = handle.clock.now();
        let write = |tag, record| _ = handle.table.update(handle.key, tag, now, |_| Some(record));
        let counting = |expiry: Nanos, count| Record::new(expiry, 0).with_count(count);
        let (end, count) = (now + usage.ends_in, usage.count.saturating_add(charged));
        match self {
            Self::Rate(rate) => write(rate.tag, Record::from_moment(end + rate.span(charged))),
            Self::Concurrency(_) => {}
            Self::Quota(quota) => match quota.algorithm {
                Algorithm::Fixed | Algorithm::Aligned => {
                    write(quota.tag, counting(end, count));
                    quota.value().filter(|_| charged > 0).map(|value| distinct::note(quota, value, handle, end));
                }
                Algorithm::Sliding => {
                    let [current, earlier] = sliding::halves(quota);
                    write(current, counting(end.floor() + quota.window.length(), count));
                    write(earlier, counting(end.floor(), usage.earlier));
                }
                // Other machines' requests are entered when they are learnt of.
                Algorithm::Log => {
                    let up_to_count = Quota { limit: count.min(quota.limit), ..*quota };
                    (0..count).take_while(|_| up_to_count.commit(handle, 1).ruling.admits()).for_each(drop);
                }
            },
        }
    }
}
