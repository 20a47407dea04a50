//! The trait that lets a decision treat all kinds of limit alike.

use super::{Outcome, Receipt};
use crate::{Clock, Key, Table};

/// Everything that a limiter needs to reach one key's records.
#[derive(Clone, Copy)]
pub struct KeyHandle<'a> {
    /// Where the records are.
    pub table: &'a Table,
    /// Whose they are.
    pub key: Key,
    /// What time it is.
    pub clock: &'a dyn Clock,
}

/// A kind of limit. Implement it to [`decide`](crate::decide) your own kind together with others.
pub trait Limiter {
    /// What [`commit`](Self::commit) would answer now. Charges nothing.
    fn check(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome;

    /// Decides the request and, if it is admitted, charges it in the same atomic step.
    fn commit(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome;

    /// Gives back what a commit charged; for concurrency, this is how a slot is released.
    fn undo(&self, handle: KeyHandle<'_>, receipt: Receipt);
}
