//! Quotas that count different values: a window as in `fixed`, and a record for each value that it has counted.
//!
//! A value's record expires with the window. A reset cannot find those records, so it raises the key's generation
//! instead, and a value counts as seen only if its record has the present one.

use super::single_record::Intent;
use super::{Admission, KeyHandle, Outcome, Quota, Receipt, Usage, fixed};
use crate::{Full, Key, Nanos, Record, RecordTag};

const GENERATION: u64 = 1;
const VALUE: u64 = 2;

/// The usage is that of the key's other values, so that it reads the same whether or not this one is new.
#[inline(never)]
pub(super) fn decide(quota: &Quota, value: Key, handle: KeyHandle<'_>, intent: Intent) -> Outcome {
    if is_seen(quota, value, handle) {
        return free(fixed::decide(quota, handle, 1, Intent::Check).usage);
    }
    let outcome = fixed::decide(quota, handle, 1, intent);
    if outcome.receipt.is_empty() {
        // A racing request with the same value may just have taken the last unit.
        return if !outcome.ruling.admits() && is_seen(quota, value, handle) { free(outcome.usage) } else { outcome };
    }
    let noted = note(quota, value, handle, Nanos(outcome.receipt.mark));
    if noted != Ok(true) {
        fixed::refund(handle, quota.tag, outcome.receipt);
    }
    match noted {
        Ok(true) => outcome,
        Ok(false) => free(outcome.usage),
        Err(full) => full.into(),
    }
}

/// Notes that the window which ends at `end` has counted the value. False if it had already.
pub(super) fn note(quota: &Quota, value: Key, handle: KeyHandle<'_>, end: Nanos) -> Result<bool, Full> {
    let (KeyHandle { table, key, .. }, now) = (handle, handle.clock.now());
    // The generation must last as long as any value that has it.
    let lengthen = |old: Record| (old.is_live(now) && old.expiry() < end).then(|| Record::new(end, old.count()));
    table.entry(key, quota.tag.with(GENERATION)).amend(lengthen);

    let (record, mut is_new) = (Record::new(end, generation(quota, handle) + 1), false);
    table.update(key, tag_of(quota, value), now, |old| {
        is_new = !old.is_live(now) || old.count() != record.count();
        is_new.then_some(record)
    })?;
    Ok(is_new)
}

pub(super) fn undo(quota: &Quota, value: Key, handle: KeyHandle<'_>, receipt: Receipt) {
    let entry = handle.table.entry(handle.key, tag_of(quota, value));
    entry.amend(|record| (record.expiry().0 == receipt.mark).then_some(Record::EMPTY));
    fixed::refund(handle, quota.tag, receipt);
}

/// Makes all the key's values new again. Call it before the window is cleared.
pub(super) fn forget(quota: &Quota, KeyHandle { table, key, clock }: KeyHandle<'_>) {
    let (end, now) = (table.read(key, quota.tag).expiry(), clock.now());
    let next = |old: Record| Record::new(old.expiry().max(end), if old.is_live(now) { old.count() + 1 } else { 1 });
    // Without room for it, the old values stay free until their window would have ended.
    let _ = table.update(key, quota.tag.with(GENERATION), now, |old| Some(next(old)));
}

fn is_seen(quota: &Quota, value: Key, handle: KeyHandle<'_>) -> bool {
    let record = handle.table.read(handle.key, tag_of(quota, value));
    record.is_live(handle.clock.now()) && record.count() == generation(quota, handle) + 1
}

fn generation(quota: &Quota, KeyHandle { table, key, clock }: KeyHandle<'_>) -> u64 {
    let record = table.read(key, quota.tag.with(GENERATION));
    if record.is_live(clock.now()) { record.count() } else { 0 }
}

fn tag_of(quota: &Quota, value: Key) -> RecordTag {
    quota.tag.with(VALUE).with(value.bits())
}

fn free(usage: Usage) -> Outcome {
    Outcome { usage: Usage { count: usage.count.saturating_sub(1), ..usage }, ..Admission::PASS.into() }
}
