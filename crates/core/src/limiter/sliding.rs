//! `sliding` quotas: two records that alternate as the current window and the one before.
//!
//! A key's first window opens at its first request, and later ones follow without a gap. A record
//! expires one window after its own has ended, which tells the two apart with no window numbers.

use super::single_record::Intent;
use super::{Admission, KeyHandle, Outcome, Quota, Receipt, Usage, fixed};
use crate::table::Class;
use crate::{Nanos, Record, RecordTag};

pub(crate) fn halves(quota: &Quota) -> [RecordTag; 2] {
    [quota.tag, quota.tag.with(1)]
}

/// Which of the records is for the current window, what it should hold, and the usage of both.
#[inline(always)]
fn current(records: [Record; 2], window: Nanos, now: Nanos) -> (usize, Record, Usage) {
    let later = usize::from(records[1].expiry() > records[0].expiry());
    let (newer, older) = (records[later], records[1 - later]);
    let (half, record, earlier) = if newer.is_live(now + window) {
        (later, newer, if older.is_live(now) { older.count() } else { 0 })
    } else if newer.is_live(now) {
        (1 - later, Record::new(newer.expiry() + window, 0), newer.count())
    } else {
        (0, Record::new(now.floor() + window + window, 0), 0)
    };
    (half, record, Usage { count: record.count(), ends_in: record.expiry() - window - now, earlier })
}

#[inline(always)]
pub(super) fn decide(quota: &Quota, handle: KeyHandle<'_>, cost: u64, intent: Intent) -> Outcome {
    let KeyHandle { table, key, clock } = handle;
    let (tags, window) = (halves(quota), quota.window.length());
    loop {
        let mut entries = [table.entry(key, tags[0]), table.entry(key, tags[1])];
        let records = [entries[0].record(), entries[1].record()];
        let now = clock.now();
        let (half, record, usage) = current(records, window, now);
        let outcome = Outcome { usage, ..quota.judge(usage, cost).into() };
        if outcome.ruling != Admission::PASS {
            entries.iter().for_each(|entry| entry.mark_refused());
            return outcome;
        }
        if intent == Intent::Check || cost == 0 {
            return outcome;
        }
        let charged = record.with_count(record.count().saturating_add(cost));
        match entries[half].replace(Class::Ordinary, charged, now) {
            Ok(true) => {}
            Ok(false) => continue,
            Err(full) => return full.into(),
        }
        let receipt = Receipt { units: cost, mark: record.expiry().0 };

        // At the end of a window two requests may charge different halves. The later one sees it here.
        let mut after = [charged; 2];
        after[1 - half] = entries[1 - half].reread();
        if after[1 - half] == records[1 - half] || !quota.is_exceeded(current(after, window, clock.now()).2) {
            return Outcome { receipt, ..outcome };
        }
        fixed::refund(handle, tags[half], receipt);
    }
}

/// Takes `units` off the newer window, and what that does not have off the one before.
pub(super) fn credit(quota: &Quota, handle: KeyHandle<'_>, units: u64) {
    let mut tags = halves(quota);
    tags.sort_by_key(|tag| handle.table.read(handle.key, *tag).expiry());
    let [older, newer] = tags;
    fixed::credit(handle, older, units - fixed::credit(handle, newer, units));
}
