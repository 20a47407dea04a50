//! The built-in kinds as one type, with what the module needs of them beyond deciding.

use super::{Account, Algorithm, ConcurrencyLimit, Limiter, Outcome, Quota, RateLimit, Receipt, Usage, sliding};
use crate::{Full, Nanos};

/// Where a key stands, as response headers tell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing {
    /// Units that an idle key can spend at once.
    pub limit: u64,
    /// Units that this key can spend at once.
    pub remaining: u64,
    /// Until the window ends or the debt is paid.
    pub reset: Option<Nanos>,
    /// The time that `limit` is for.
    pub window: Option<Nanos>,
}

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
            Self::Quota(quota) => quota.algorithm != Algorithm::Log,
        }
    }

    /// The units on the receipt of a request of `cost`.
    pub fn charged(&self, cost: u64) -> u64 {
        if let Self::Rate(rate) = self { rate.charged(cost) } else { cost }
    }

    /// Where the key stands once `charged` units are added to `usage`. An unlimited burst has no standing.
    pub fn standing(&self, usage: Usage, charged: u64) -> Option<Standing> {
        match self {
            Self::Rate(rate) => rate.standing(usage, charged),
            Self::Concurrency(concurrency) => Some(concurrency.standing(usage, charged)),
            Self::Quota(quota) => Some(quota.standing(usage, charged)),
        }
    }

    /// Charges `units` now, even past the limit, if the limit [takes a cost](Self::takes_cost).
    pub fn surcharge(&self, account: Account<'_>, units: u64) -> Result<(), Full> {
        match self {
            Self::Rate(rate) => rate.surcharge(account, units),
            Self::Concurrency(_) => Ok(()),
            Self::Quota(quota) => quota.surcharge(account, units),
        }
    }

    /// Charges or refunds the difference between what was charged and the true `cost`.
    pub fn settle(&self, account: Account<'_>, receipt: Receipt, cost: u64) -> Result<(), Full> {
        if cost > receipt.units {
            return self.surcharge(account, cost - receipt.units);
        }
        if cost < receipt.units {
            self.undo(account, Receipt { units: receipt.units - cost, ..receipt });
        }
        Ok(())
    }

    /// Forgets what the key has used. Requests in progress keep their slots.
    pub fn reset(&self, account: Account<'_>) {
        let clear = |meaning| account.table.entry(account.key, meaning).clear();
        match self {
            Self::Rate(rate) => clear(rate.meaning),
            Self::Concurrency(_) => {}
            Self::Quota(quota) if quota.algorithm == Algorithm::Sliding => {
                sliding::halves(quota).into_iter().for_each(clear)
            }
            Self::Quota(quota) => clear(quota.meaning),
        }
    }
}

impl Limiter for Limit {
    #[inline(always)]
    fn check(&self, account: Account<'_>, cost: u64) -> Outcome {
        match self {
            Self::Rate(rate) => rate.check(account, cost),
            Self::Concurrency(concurrency) => concurrency.check(account, cost),
            Self::Quota(quota) => quota.check(account, cost),
        }
    }

    #[inline(always)]
    fn commit(&self, account: Account<'_>, cost: u64) -> Outcome {
        match self {
            Self::Rate(rate) => rate.commit(account, cost),
            Self::Concurrency(concurrency) => concurrency.commit(account, cost),
            Self::Quota(quota) => quota.commit(account, cost),
        }
    }

    #[inline(always)]
    fn undo(&self, account: Account<'_>, receipt: Receipt) {
        match self {
            Self::Rate(rate) => rate.undo(account, receipt),
            Self::Concurrency(concurrency) => concurrency.undo(account, receipt),
            Self::Quota(quota) => quota.undo(account, receipt),
        }
    }
}
