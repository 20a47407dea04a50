//! `fixed` and `aligned` quotas: one record, which expires when its window ends.

use super::single_record::{Intent, decide_record};
use super::{Algorithm, KeyHandle, Outcome, Quota, Receipt, Usage};
use crate::{Clock, Nanos, Record, RecordTag};

#[inline(always)]
pub(super) fn decide(quota: &Quota, handle: KeyHandle<'_>, cost: u64, intent: Intent) -> Outcome {
    decide_record(
        handle.table.entry(handle.key, quota.tag),
        intent,
        handle.clock,
        #[inline(always)]
        move |record, now| {
            let (window, now) = if record.is_live(now) { (record, now) } else { open(quota, handle.clock) };
            let usage = Usage { count: window.count(), ends_in: window.expiry() - now, earlier: 0 };
            let receipt = Receipt { units: cost, mark: window.expiry().0 };
            let outcome = Outcome { ruling: quota.judge(usage, cost), usage, receipt };
            (outcome, window.with_count(window.count().saturating_add(cost)))
        },
    )
}

/// A new window, and the time. The end is kept on the steady clock, so a step of the wall clock
/// neither locks the key out nor refills it.
fn open(quota: &Quota, clock: &dyn Clock) -> (Record, Nanos) {
    if quota.algorithm == Algorithm::Fixed {
        let now = clock.now();
        return (Record::new(now.floor() + quota.window.length(), 0), now);
    }
    // Read in this order, the end is never early: the rest of the window would get a limit of its own.
    let unix = clock.unix();
    let now = clock.now();
    (Record::new(now + (quota.calendar.window_end(quota.window, unix) - unix), 0), now)
}

/// A window is known by its expiry, so a refund never touches a later one. A count that has
/// saturated may stand for any amount, and stays.
pub(super) fn refund(handle: KeyHandle<'_>, tag: RecordTag, receipt: Receipt) {
    handle.table.entry(handle.key, tag).amend(|record| {
        let is_refundable = record.expiry().0 == receipt.mark && record.count() < Record::MAX_COUNT;
        is_refundable.then(|| record.with_count(record.count().saturating_sub(receipt.units)))
    });
}

/// Takes up to `units` off an open window's count, whichever requests they were charged to. Returns how many.
pub(super) fn credit(handle: KeyHandle<'_>, tag: RecordTag, units: u64) -> u64 {
    let mut taken = 0;
    handle.table.entry(handle.key, tag).amend(|record| {
        taken = if record.is_live(handle.clock.now()) { units.min(record.count()) } else { 0 };
        (taken > 0).then(|| record.with_count(record.count() - taken))
    });
    taken
}
