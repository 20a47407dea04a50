//! The built-in kinds as one type, with what the module needs of them beyond deciding.

use super::{
    Algorithm, Allowance, ConcurrencyLimit, KeyHandle, Limiter, Outcome, Quota, RateLimit, Receipt, Usage, distinct,
    fixed, sliding,
};
use crate::{Full, Key};

/// One of the built-in limiters.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Limit {
    Rate(RateLimit),
    Concurrency(ConcurrencyLimit),
    Quota(Quota),
}

impl Limit {
    /// Whether a request can cost more or less than one.
    pub fn takes_cost(&self) -> bool {
        match self {
            Self::Rate(_) => true,
            Self::Concurrency(_) => false,
            Self::Quota(quota) => quota.algorithm != Algorithm::Log && quota.value().is_none(),
        }
    }

    /// The request's value, for a quota that counts different ones.
    pub fn value(&self) -> Option<Key> {
        if let Self::Quota(quota) = self { quota.value() } else { None }
    }

    /// A quota's limit, if `cost` is above it and so can never pass. A limit of 0 is meant to refuse
    /// everything, and a rate admits any cost from a key that owes nothing.
    pub fn is_below_cost(&self, cost: u64) -> Option<u64> {
        match self {
            Self::Quota(quota) if self.takes_cost() && (1..cost).contains(&quota.limit) => Some(quota.limit),
            _ => None,
        }
    }

    /// The units on the receipt of a request of `cost`.
    pub fn charged(&self, cost: u64) -> u64 {
        if let Self::Rate(rate) = self { rate.charged(cost) } else { cost }
    }

    /// The key's allowance once `charged` units are added to `usage`. An unlimited burst has none.
    pub fn allowance(&self, usage: Usage, charged: u64) -> Option<Allowance> {
        match self {
            Self::Rate(rate) => rate.allowance(usage, charged),
            Self::Concurrency(concurrency) => Some(concurrency.allowance(usage, charged)),
            Self::Quota(quota) => Some(quota.allowance(usage, charged)),
        }
    }

    /// Charges `units` now, even past the limit, if the limit [takes a cost](Self::takes_cost).
    pub fn surcharge(&self, handle: KeyHandle<'_>, units: u64) -> Result<(), Full> {
        match self {
            Self::Rate(rate) => rate.surcharge(handle, units),
            Self::Concurrency(_) => Ok(()),
            Self::Quota(quota) => quota.surcharge(handle, units).map(drop),
        }
    }

    /// Takes `units` off what the key has used, down to nothing, if the limit [takes a cost](Self::takes_cost).
    pub fn credit(&self, handle: KeyHandle<'_>, units: u64) {
        match self {
            // A charge that is never paid off can be undone in full.
            Self::Rate(rate) => rate.undo(handle, Receipt { units, mark: u64::MAX }),
            Self::Quota(quota) if quota.algorithm == Algorithm::Sliding => sliding::credit(quota, handle, units),
            Self::Quota(quota) if self.takes_cost() => _ = fixed::credit(handle, quota.tag, units),
            Self::Quota(_) | Self::Concurrency(_) => {}
        }
    }

    /// Charges or refunds the difference between what was charged and the true `cost`.
    pub fn settle(&self, handle: KeyHandle<'_>, receipt: Receipt, cost: u64) -> Result<(), Full> {
        if cost > receipt.units {
            return self.surcharge(handle, cost - receipt.units);
        }
        if cost < receipt.units {
            self.undo(handle, Receipt { units: receipt.units - cost, ..receipt });
        }
        Ok(())
    }

    /// Forgets what the key has used. Requests in progress keep their slots.
    pub fn reset(&self, handle: KeyHandle<'_>) {
        let clear = |tag| handle.table.entry(handle.key, tag).clear();
        match self {
            Self::Rate(rate) => clear(rate.tag),
            Self::Concurrency(_) => {}
            Self::Quota(quota) if quota.algorithm == Algorithm::Sliding => {
                sliding::halves(quota).into_iter().for_each(clear)
            }
            Self::Quota(quota) => {
                quota.value().inspect(|_| distinct::forget(quota, handle));
                clear(quota.tag);
            }
        }
    }
}

impl Limiter for Limit {
    #[inline(always)]
    fn check(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        match self {
            Self::Rate(rate) => rate.check(handle, cost),
            Self::Concurrency(concurrency) => concurrency.check(handle, cost),
            Self::Quota(quota) => quota.check(handle, cost),
        }
    }

    #[inline(always)]
    fn commit(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        match self {
            Self::Rate(rate) => rate.commit(handle, cost),
            Self::Concurrency(concurrency) => concurrency.commit(handle, cost),
            Self::Quota(quota) => quota.commit(handle, cost),
        }
    }

    #[inline(always)]
    fn undo(&self, handle: KeyHandle<'_>, receipt: Receipt) {
        match self {
            Self::Rate(rate) => rate.undo(handle, receipt),
            Self::Concurrency(concurrency) => concurrency.undo(handle, receipt),
            Self::Quota(quota) => quota.undo(handle, receipt),
        }
    }
}
