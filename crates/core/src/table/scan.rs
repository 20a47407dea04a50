//! Walks over a whole table: counting it, and moving it into another. Not for the request path.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::cell::{CellValue, Class, Record};
use super::entry::Entry;
use super::handle::{OnFull, Table};
use super::layout::BUCKET_CELLS;
use crate::time::Nanos;

/// Cells that a census reads: all of a 1m zone.
const SAMPLE: usize = 65_536;

/// How full a table is. In a table of more than 65,536 cells, `records` and `bans` are estimates.
#[derive(Clone, Copy, Debug)]
pub struct Census {
    /// Cells in all.
    pub cells: usize,
    /// Live records, bans included.
    pub records: usize,
    /// Live bans.
    pub bans: usize,
}

#[doc(hidden)]
impl Table {
    pub fn cells(&self) -> usize {
        self.buckets.len() * BUCKET_CELLS
    }

    /// Live records that made way for new ones.
    pub fn evictions(&self) -> u64 {
        self.header().evictions.load(Relaxed)
    }

    /// New records that found no room.
    pub fn overflows(&self) -> u64 {
        self.header().overflows.load(Relaxed)
    }

    /// The share of the cells that a census reads: 1 if it is exact.
    pub fn census_share(&self) -> f64 {
        self.cells().min(SAMPLE) as f64 / self.cells() as f64
    }

    pub fn census(&self, now: Nanos) -> Census {
        let sample = self.cells().min(SAMPLE);
        let (mut records, mut bans) = (0, 0);
        for cell in self.live(0..sample, now) {
            records += 1;
            bans += usize::from(cell.class() == Class::Ban);
        }
        let scale = |found: usize| found * self.cells() / sample;
        Census { cells: self.cells(), records: scale(records), bans: scale(bans) }
    }

    /// The fingerprints of the live records. One that comes twice is a broken invariant.
    pub fn fingerprints(&self, now: Nanos) -> impl Iterator<Item = u64> {
        self.live(0..self.cells(), now).map(|cell| cell.fingerprint().0)
    }

    /// Copies in the live records of a table with the same secret, but not its concurrency slots.
    /// `old_now` and `now` are one moment on the clocks of the two tables. Of two records with one
    /// fingerprint the further advanced stays. Returns how many records found no room.
    pub fn absorb(&self, old: &Table, old_now: Nanos, now: Nanos) -> u64 {
        // Whatever the policy for requests, what is kept of too much is chosen by eviction order.
        let table = self.clone().on_full(OnFull::Evict);
        let lost_before = table.evictions() + table.overflows();
        let (old_now, now) = (old_now.floor(), now.floor());
        for cell in old.live(0..old.cells(), old_now).filter(|cell| !cell.record().never_expires()) {
            let record = Record::new(cell.record().expiry() - old_now + now, cell.record().count());
            if cell.class() == Class::Ban {
                table.note_ban(record.expiry());
            }
            let progress = |record: Record| (record.expiry(), record.count());
            let mut entry = Entry::find(&table, cell.fingerprint());
            while progress(entry.record()) < progress(record)
                && entry.publish(cell.with_record(record), now) == Ok(false)
            {}
        }
        if old.networks_banned_until() > old_now {
            table.note_network_ban(old.networks_banned_until() - old_now + now, old.network_bands());
            table.count_network_change();
        }
        table.evictions() + table.overflows() - lost_before
    }

    pub(crate) fn live(&self, cells: Range<usize>, now: Nanos) -> impl Iterator<Item = CellValue> {
        cells
            .map_while(|index| {
                self.buckets.get(index / BUCKET_CELLS).map(|bucket| bucket.0[index % BUCKET_CELLS].load())
            })
            .filter(move |cell| cell.record().is_live(now) && !cell.is_pending())
    }
}
