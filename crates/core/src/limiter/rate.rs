//! A leaky bucket, kept as one moment: when the key's debt will be paid (GCRA).

use super::single_record::{Intent, decide_record};
use super::{Admission, Allowance, KeyHandle, Limiter, Outcome, Receipt, Retry, Usage};
use crate::{Full, Nanos, Rate, Record, RecordTag};

/// Below [`MAX_DEBT`], so that a key whose debt has saturated is refused.
const MAX_CAPACITY: Nanos = Nanos(5 * Nanos::YEAR.0);
const MAX_DEBT: Nanos = Nanos(10 * Nanos::YEAR.0);

/// Limits how fast units are spent.
#[derive(Clone, Copy, Debug)]
pub struct RateLimit {
    rate: Rate,
    pub(crate) tag: RecordTag,
    /// The time that one unit takes to pay off.
    pub(crate) unit: Nanos,
    /// The most that a key may owe with the request included.
    pub(crate) capacity: Nanos,
    /// The most that a key may owe without having to wait.
    pub(crate) undelayed: Nanos,
}

impl RateLimit {
    /// Refuses a key that owes more than `burst` units, and makes one that owes more than `delay`
    /// wait. `u64::MAX` stands for no bound in either.
    pub fn new(rate: Rate, burst: u64, delay: u64) -> Self {
        Self {
            rate,
            tag: const { RecordTag::named("rate") }.with(rate.units).with(rate.nanos),
            unit: rate.span(1),
            capacity: rate.span(burst.saturating_add(1)).min(MAX_CAPACITY),
            undelayed: rate.span(delay),
        }
    }

    /// A token bucket: an idle key may spend `burst` + 1 units at once, and nothing is made to wait.
    pub fn without_delay(rate: Rate, burst: u64) -> Self {
        Self::new(rate, burst, u64::MAX)
    }

    /// What the key owed, in thousandths of a unit, rounded up as stock nginx does.
    #[doc(hidden)]
    pub fn excess(&self, usage: Usage) -> u64 {
        let owed = u128::from(usage.ends_in.0) * u128::from(self.rate.units);
        owed.saturating_mul(1000).div_ceil(self.rate.nanos.into()).try_into().unwrap_or(u64::MAX)
    }

    /// The rate exactly, as whole units in whole seconds: the fewest such units that are at least `least`.
    #[doc(hidden)]
    pub fn in_whole_seconds(&self, least: u64) -> (u128, u128) {
        let (units, seconds) = (u128::from(self.rate.units) * u128::from(Nanos::SECOND.0), u128::from(self.rate.nanos));
        let (mut divisor, mut rest) = (units, seconds);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        let times = u128::from(least).div_ceil(units / divisor);
        (units / divisor * times, seconds / divisor * times)
    }

    #[inline]
    pub(crate) fn span(&self, units: u64) -> Nanos {
        if units == 1 { self.unit } else { self.rate.span(units).min(MAX_DEBT) }
    }

    #[inline]
    pub(crate) fn judge(&self, debt: Nanos, cost: u64) -> Admission {
        // A cost larger than the bucket needs all of it, so it passes when nothing is owed.
        let allowed_debt = self.capacity - self.span(cost.max(1));
        if debt <= allowed_debt {
            Admission::Admit(debt - self.undelayed)
        } else {
            Admission::Refuse(Retry::After(debt - allowed_debt))
        }
    }

    pub(crate) fn allowance(&self, usage: Usage, charged: u64) -> Option<Allowance> {
        let debt = usage.ends_in + self.span(charged);
        (self.capacity < MAX_CAPACITY).then(|| Allowance {
            limit: self.capacity.0 / self.unit.0,
            remaining: (self.capacity - debt).0 / self.unit.0,
            reset: Some(debt),
            window: Some(self.capacity),
        })
    }

    pub(crate) fn surcharge(&self, handle: KeyHandle<'_>, units: u64) -> Result<(), Full> {
        let now = handle.clock.now();
        let add = |record: Record| Some(Record::from_moment(now + self.debt_after(record.moment() - now, units)));
        handle.table.update(handle.key, self.tag, now, add)
    }

    /// The part of `cost` that a debt can hold. Settling refunds from this, not from what was asked.
    #[inline(always)]
    pub(crate) fn charged(&self, cost: u64) -> u64 {
        if cost == 1 || self.span(cost) < MAX_DEBT {
            return cost;
        }
        (u128::from(MAX_DEBT.0) * u128::from(self.rate.units) / u128::from(self.rate.nanos)) as u64
    }

    #[inline]
    fn debt_after(&self, debt: Nanos, units: u64) -> Nanos {
        (debt + self.span(units)).min(MAX_DEBT)
    }

    #[inline(always)]
    fn decide(&self, handle: KeyHandle<'_>, cost: u64, intent: Intent) -> Outcome {
        decide_record(
            handle.table.entry(handle.key, self.tag),
            intent,
            handle.clock,
            #[inline(always)]
            move |record, now| {
                let debt = record.moment() - now;
                let paid_at = now + self.debt_after(debt, cost);
                let outcome = Outcome {
                    ruling: self.judge(debt, cost),
                    usage: Usage { ends_in: debt, ..Usage::default() },
                    receipt: Receipt { units: self.charged(cost), mark: paid_at.0 },
                };
                (outcome, Record::from_moment(paid_at))
            },
        )
    }
}

impl Limiter for RateLimit {
    #[inline(always)]
    fn check(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        self.decide(handle, cost, Intent::Check)
    }

    #[inline(always)]
    fn commit(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        self.decide(handle, cost, Intent::Commit)
    }

    #[inline(never)]
    fn undo(&self, handle: KeyHandle<'_>, receipt: Receipt) {
        // What time has already paid of this charge is not paid again.
        let unpaid = self.span(receipt.units).min(Nanos(receipt.mark) - handle.clock.now());
        let entry = handle.table.entry(handle.key, self.tag);
        entry.amend(|record| Some(Record::from_moment(record.moment() - unpaid)));
    }
}
