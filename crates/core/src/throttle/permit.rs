//! An admitted request, until it ends.

use std::fmt;
use std::time::Duration;

use smallvec::SmallVec;

use crate::limiter::Limit;
use crate::{Clock, Full, Key, KeyHandle, Limiter, Nanos, Receipt, Table};

/// A charge that matters again when the request ends: a concurrency slot, or an estimate.
pub(super) struct OpenCharge {
    pub(super) limit: Limit,
    pub(super) key: Key,
    pub(super) receipt: Receipt,
}

/// An admitted request. Dropping it frees the request's concurrency slots.
///
/// It borrows its [`Throttle`](crate::Throttle). Keep that in a `static` if permits must be `'static`.
#[must_use = "dropping a permit frees its concurrency slots at once"]
pub struct Permit<'a> {
    pub(super) table: &'a Table,
    pub(super) clock: &'a (dyn Clock + Send + Sync),
    pub(super) delay: Nanos,
    pub(super) open: SmallVec<[OpenCharge; 2]>,
}

impl Permit<'_> {
    /// How long the caller must wait before it goes on. Always zero for quotas and for limits that were
    /// made `without_delay`.
    pub fn delay(&self) -> Duration {
        self.delay.into()
    }

    /// Ends the request, and corrects each of its [estimates](crate::Charge::estimating) to `cost`: a refund,
    /// or a further charge that may go past the limit. A permit that is just dropped leaves them as they are.
    ///
    /// Fails if a further charge found no room in the table. The others are made all the same.
    pub fn settle(self, cost: u64) -> Result<(), Full> {
        let mut result = Ok(());
        for estimate in self.open.iter().filter(|open| open.limit.takes_cost()) {
            result = estimate.limit.settle(self.handle(estimate.key), estimate.receipt, cost).and(result);
        }
        result
    }

    fn handle(&self, key: Key) -> KeyHandle<'_> {
        KeyHandle { table: self.table, key, clock: self.clock }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        for open in &self.open {
            if let Limit::Concurrency(limit) = &open.limit {
                limit.undo(self.handle(open.key), open.receipt);
            }
        }
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Permit").field("delay", &self.delay()).finish_non_exhaustive()
    }
}
