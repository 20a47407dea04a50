//! The read, judge and swap loop of the limiters that keep one record for a key.

use super::Outcome;
use crate::table::{Class, Entry};
use crate::{Clock, Nanos, Record};

/// Whether a decision charges what it admits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    Check,
    Commit,
}

/// Decides for a limiter that keeps one record. `judge` gives the outcome, as if charged, and the record
/// that charging leaves. The usual case, a known key that passes and wins its race, takes no loop.
#[inline(always)]
pub(super) fn decide_record(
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
    decide_exactly(entry, intent, clock, judge)
}

/// Tells the compiler to keep its registers for the other branch.
#[cold]
fn unusual() {}

/// Reads the exact time, since one that lags would make a debt look larger, or a new one partly paid.
#[inline(always)]
fn decide_exactly(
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
