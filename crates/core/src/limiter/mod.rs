//! The kinds of limit, and the trait that lets a decision treat them alike.

mod calendar;
mod concurrency;
mod fixed;
mod limit;
mod log;
mod outcome;
mod quota;
mod rate;
mod remote;
mod sliding;

pub use calendar::aligned_window_end;
pub use concurrency::ConcurrencyLimit;
pub(crate) use concurrency::release_slot;
pub use limit::{Limit, Standing};
pub use outcome::{Outcome, Receipt, Retry, Ruling, Usage};
pub use quota::{Algorithm, Quota};
pub use rate::RateLimit;
pub use remote::Terms;

use crate::table::{Class, Entry};
use crate::{Clock, Key, Nanos, Record, Table};

/// A key's books in a table, at the time of a clock.
#[derive(Clone, Copy)]
pub struct Account<'a> {
    /// Where the records are.
    pub table: &'a Table,
    /// Whose they are.
    pub key: Key,
    /// What time it is.
    pub clock: &'a dyn Clock,
}

/// A kind of limit. Implement it to [`decide`](crate::decide) your own kind together with others.
pub trait Limiter {
    /// What [`commit`](Self::commit) would rule now. Charges nothing.
    fn check(&self, account: Account<'_>, cost: u64) -> Outcome;

    /// Rules on the request and, if it is admitted, charges it in the same atomic step.
    fn commit(&self, account: Account<'_>, cost: u64) -> Outcome;

    /// Gives back what a commit charged; for concurrency, this is how a slot is released.
    fn undo(&self, account: Account<'_>, receipt: Receipt);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Intent {
    Check,
    Commit,
}

/// Rules for a limiter that keeps one record. `judge` gives the outcome, as if charged, and the record
/// that charging leaves. The usual case, a known key that passes and wins its race, takes no loop.
#[inline(always)]
fn rule_on(
    entry: Entry<'_>,
    intent: Intent,
    clock: &dyn Clock,
    judge: impl Fn(Record, Nanos) -> (Outcome, Record),
) -> Outcome {
    if entry.is_unmarked() {
        let recent = clock.recent();
        let now = if entry.record().is_live(recent) { recent } else { clock.now() };
        let (outcome, charged) = judge(entry.record(), now);
        if outcome.ruling.passes() {
            if intent == Intent::Check || outcome.receipt.is_empty() {
                return outcome.uncharged();
            } else if entry.try_replace(Class::Ordinary, charged) {
                return outcome;
            }
        }
    }
    unusual();
    rule_exactly(entry, intent, clock, judge)
}

/// Tells the compiler to keep its registers for the other branch.
#[cold]
fn unusual() {}

/// Reads the exact time, since one that lags would make a debt look larger, or a new one partly paid.
#[inline(always)]
fn rule_exactly(
    mut entry: Entry<'_>,
    intent: Intent,
    clock: &dyn Clock,
    judge: impl Fn(Record, Nanos) -> (Outcome, Record),
) -> Outcome {
    loop {
        let now = clock.now();
        let (outcome, charged) = judge(entry.record(), now);
        if !outcome.ruling.admits() {
            entry.mark_refused();
            return outcome.uncharged();
        }
        if intent == Intent::Check || outcome.receipt.is_empty() {
            return outcome.uncharged();
        }
        match entry.replace(Class::Ordinary, charged, now) {
            Ok(true) => return outcome,
            Ok(false) => {}
            Err(full) => return full.into(),
        }
    }
}
