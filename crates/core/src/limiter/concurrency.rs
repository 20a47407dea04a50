//! A count of requests in progress.

use super::{Admission, Allowance, KeyHandle, Limiter, Outcome, Receipt, Retry, Usage};
use crate::key::Fingerprint;
use crate::table::{Class, Entry};
use crate::{Full, Nanos, Record, RecordTag, Table};

pub(crate) const TAG: RecordTag = RecordTag::named("concurrency");
/// The mark on the receipt of a slot whose owner is not recorded.
pub(crate) const NO_MARK: u64 = u32::MAX as u64;

/// Keeps a list of the slots that it holds.
pub(crate) trait SlotOwner {
    /// Lists a slot that is about to be taken, and returns the mark for its receipt.
    fn note(&self, fingerprint: Fingerprint) -> Result<u64, Full>;

    /// Takes a slot off the list once it is released, or was not taken after all.
    fn erase(&self, mark: u64);
}

/// An owner that keeps no list.
struct Anonymous;

impl SlotOwner for Anonymous {
    fn note(&self, _: Fingerprint) -> Result<u64, Full> {
        Ok(NO_MARK)
    }

    fn erase(&self, _: u64) {}
}

/// Limits how many requests are in progress. Each holds one slot, whatever its cost, until its
/// receipt is [undone](Limiter::undo).
#[derive(Clone, Copy, Debug)]
pub struct ConcurrencyLimit {
    max: u64,
    burst: u64,
    unit_delay: Nanos,
}

impl ConcurrencyLimit {
    /// Runs `max` at once. Another `burst` wait `unit_delay` for each `max` that are ahead of them.
    pub fn new(max: u64, burst: u64, unit_delay: Nanos) -> Self {
        Self { max, burst, unit_delay }
    }

    /// Runs `max` at once, and refuses the rest.
    pub fn without_delay(max: u64) -> Self {
        Self::new(max, 0, Nanos::ZERO)
    }

    /// How many run at once without a wait.
    #[doc(hidden)]
    pub fn max(&self) -> u64 {
        self.max
    }

    /// How many slots there are.
    pub(crate) fn slots(&self) -> u64 {
        if self.max == 0 { 0 } else { self.max.saturating_add(self.burst) }
    }

    #[inline]
    pub(crate) fn judge(&self, in_progress: u64) -> Admission {
        if in_progress < self.max {
            Admission::PASS
        } else if in_progress < self.slots() {
            Admission::Admit(Nanos(self.unit_delay.0.saturating_mul(in_progress / self.max)))
        } else {
            Admission::Refuse(Retry::Unknown)
        }
    }

    pub(crate) fn allowance(&self, usage: Usage, charged: u64) -> Allowance {
        let limit = self.slots();
        Allowance { limit, remaining: limit.saturating_sub(usage.count + charged), reset: None, window: None }
    }

    #[inline]
    fn outcome(&self, record: Record) -> Outcome {
        Outcome { usage: Usage { count: record.count(), ..Usage::default() }, ..self.judge(record.count()).into() }
    }

    #[inline(always)]
    pub(crate) fn take_slot(&self, handle: KeyHandle<'_>, owner: &impl SlotOwner) -> Result<Outcome, Full> {
        let KeyHandle { table, key, clock } = handle;
        let mut entry = table.entry(key, TAG);
        loop {
            let outcome = self.outcome(entry.record());
            if !outcome.ruling.admits() {
                return Ok(outcome);
            }
            let mark = owner.note(key.fingerprint(TAG)).map_err(|_| table.note_overflow())?;
            let taken = entry.replace(Class::Pinned, Record::until_released(outcome.usage.count + 1), clock.recent());
            if taken == Ok(true) {
                return Ok(Outcome { receipt: Receipt { units: 1, mark }, ..outcome });
            }
            owner.erase(mark);
            taken?;
        }
    }

    #[inline(always)]
    pub(crate) fn release(handle: KeyHandle<'_>, receipt: Receipt, owner: &impl SlotOwner) {
        if !receipt.is_empty() {
            release_slot(handle.table, handle.key.fingerprint(TAG));
            owner.erase(receipt.mark);
        }
    }
}

impl Limiter for ConcurrencyLimit {
    #[inline(always)]
    fn check(&self, handle: KeyHandle<'_>, _cost: u64) -> Outcome {
        self.outcome(handle.table.entry(handle.key, TAG).record())
    }

    #[inline(always)]
    fn commit(&self, handle: KeyHandle<'_>, _cost: u64) -> Outcome {
        self.take_slot(handle, &Anonymous).unwrap_or_else(Outcome::from)
    }

    #[inline(always)]
    fn undo(&self, handle: KeyHandle<'_>, receipt: Receipt) {
        Self::release(handle, receipt, &Anonymous);
    }
}

#[inline(always)]
pub(crate) fn release_slot(table: &Table, fingerprint: Fingerprint) {
    Entry::find(table, fingerprint).amend(|record| Some(Record::until_released(record.count().checked_sub(1)?)));
}
