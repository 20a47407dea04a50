//! Hands each operation on a quota to its algorithm.

use super::single_record::Intent;
use super::{Algorithm, KeyHandle, Limiter, Outcome, Quota, Receipt, distinct, fixed, log, sliding};
use crate::{Full, Nanos};

impl Quota {
    /// Charges `units` now, even past the limit. The receipt is empty if the quota takes no cost.
    #[doc(hidden)]
    pub fn surcharge(&self, handle: KeyHandle<'_>, units: u64) -> Result<Receipt, Full> {
        if self.algorithm == Algorithm::Log || self.value().is_some() {
            return Ok(Receipt::default());
        }
        // Counts saturate below this limit, so it refuses nothing.
        let outcome = Self { limit: u64::MAX, ..*self }.commit(handle, units.min(crate::Record::MAX_COUNT));
        outcome.ruling.admits().then_some(outcome.receipt).ok_or(Full)
    }

    /// When the window ends that a table has given this receipt for, or its request leaves the log.
    #[doc(hidden)]
    pub fn window_end(&self, receipt: Receipt) -> Nanos {
        Nanos(receipt.mark) - if self.algorithm == Algorithm::Sliding { self.window.length() } else { Nanos::ZERO }
    }

    #[inline(always)]
    fn decide(&self, handle: KeyHandle<'_>, cost: u64, intent: Intent) -> Outcome {
        match self.algorithm {
            Algorithm::Fixed | Algorithm::Aligned => match self.value() {
                None => fixed::decide(self, handle, cost, intent),
                Some(value) => distinct::decide(self, value, handle, intent),
            },
            Algorithm::Sliding => sliding::decide(self, handle, cost, intent),
            Algorithm::Log => log::decide(self, handle, intent),
        }
    }
}

impl Limiter for Quota {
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
        match self.algorithm {
            _ if receipt.is_empty() => {}
            Algorithm::Fixed | Algorithm::Aligned => match self.value() {
                None => fixed::refund(handle, self.tag, receipt),
                Some(value) => distinct::undo(self, value, handle, receipt),
            },
            Algorithm::Sliding => {
                sliding::halves(self).into_iter().for_each(|half| fixed::refund(handle, half, receipt))
            }
            Algorithm::Log => log::undo(self, handle, receipt),
        }
    }
}
