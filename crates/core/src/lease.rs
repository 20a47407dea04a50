//! Units that a machine takes from a store ahead of need, and spends without asking it.

use crate::limiter::Limit;
use crate::{KeyHandle, Nanos, Record, RecordTag};

const LEASE: u64 = RecordTag::named("lease").bits();

/// A key's units that the store has already charged, for any worker to spend.
#[derive(Clone, Copy)]
pub struct Lease<'a> {
    handle: KeyHandle<'a>,
    tag: RecordTag,
}

impl<'a> Lease<'a> {
    /// The key's lease under `limit`.
    #[inline]
    pub fn of(handle: KeyHandle<'a>, limit: &Limit) -> Self {
        Self { handle, tag: limit.tag().with(LEASE) }
    }

    /// Adds units that may be spent before `end`. False if they could not be kept.
    pub fn deposit(self, units: u64, end: Nanos) -> bool {
        let KeyHandle { table, key, clock } = self.handle;
        let (end, mut is_in_time) = (end.floor(), false);
        let add = |record: Record| {
            // Read after the record, which may already be the next window's.
            let now = clock.now();
            let kept = if record.is_live(now) { record } else { Record::EMPTY };
            is_in_time = end > now;
            is_in_time.then(|| Record::new(end.max(kept.expiry()), kept.count().saturating_add(units)))
        };
        table.update(key, self.tag, clock.now(), add).is_ok() && is_in_time
    }

    /// Spends `cost` units if there are that many, and at least one. Returns the lease as it was.
    #[inline]
    pub fn spend(self, cost: u64) -> Option<Record> {
        let mut before = None;
        self.change(|record| {
            before = (record.count() >= cost.max(1)).then_some(record);
            before.map(|record| record.count() - cost)
        });
        before
    }

    /// Takes out up to `most` units, but leaves `keep`. Returns how many.
    pub fn withdraw(self, most: u64, keep: u64) -> u64 {
        self.take(|record| record.count().saturating_sub(keep).min(most))
    }

    /// Takes out all units, unless a deposit with a later end than `end` has been made. Returns how many.
    pub fn withdraw_as_latest(self, end: Nanos) -> u64 {
        self.take(|record| if record.expiry() <= end { record.count() } else { 0 })
    }

    fn take(self, how_many: impl Fn(Record) -> u64) -> u64 {
        let mut taken = 0;
        self.change(|record| {
            taken = how_many(record);
            (taken > 0).then(|| record.count() - taken)
        });
        taken
    }

    /// `change` sees an ended or vanished lease as empty, and its last call is the one that took effect.
    #[inline]
    fn change(self, mut change: impl FnMut(Record) -> Option<u64>) {
        let KeyHandle { table, key, clock } = self.handle;
        let now = clock.now();
        // Units are only taken out, which needs no room.
        let _ = table.update(key, self.tag, now, |record| {
            let record = if record.is_live(now) { record } else { Record::EMPTY };
            Some(record.with_count(change(record)?))
        });
    }
}
