//! Finding a record and changing it.

use super::cell::{CellValue, Class, Record};
use super::handle::{Full, Table};
use super::insert::{Lost, insert};
use super::layout::{AtomicCell, BUCKET_CELLS};
use crate::key::{Fingerprint, Key, RecordTag};
use crate::sync::prefetch;
use crate::time::Nanos;

/// A fingerprint's cell as it was last seen, or its absence.
pub(crate) struct Entry<'a> {
    table: &'a Table,
    fingerprint: Fingerprint,
    place: Option<&'a AtomicCell>,
    seen: CellValue,
}

impl Table {
    /// The record of `key`, which may have expired; [`Record::EMPTY`] if there is none.
    pub fn read(&self, key: Key, tag: RecordTag) -> Record {
        self.entry(key, tag).record()
    }

    /// Atomically replaces the record of `key` with what `change` makes of it, if anything.
    /// `change` is called again after each lost race.
    pub fn update(
        &self,
        key: Key,
        tag: RecordTag,
        now: Nanos,
        change: impl FnMut(Record) -> Option<Record>,
    ) -> Result<(), Full> {
        self.entry(key, tag).update(Class::Ordinary, now, change)
    }

    /// Like [`update`](Self::update), for a record that is never evicted.
    #[doc(hidden)]
    pub fn update_pinned(
        &self,
        key: Key,
        tag: RecordTag,
        now: Nanos,
        change: impl FnMut(Record) -> Option<Record>,
    ) -> Result<(), Full> {
        self.entry(key, tag).update(Class::Pinned, now, change)
    }

    /// Starts to load what a read of the record will need.
    pub(crate) fn prefetch(&self, key: Key, tag: RecordTag) {
        for bucket in self.buckets_of(key.fingerprint(tag)) {
            prefetch(&bucket.0[0]);
            prefetch(&bucket.0[BUCKET_CELLS / 2]);
        }
    }

    #[inline(always)]
    pub(crate) fn entry(&self, key: Key, tag: RecordTag) -> Entry<'_> {
        Entry::find(self, key.fingerprint(tag))
    }
}

impl<'a> Entry<'a> {
    #[inline(always)]
    pub(crate) fn find(table: &'a Table, fingerprint: Fingerprint) -> Self {
        let buckets = table.buckets_of(fingerprint);
        // In a large table each line is a cache miss; started together they cost about one.
        let half = BUCKET_CELLS / 2;
        prefetch(&buckets[1].0[0]);
        prefetch(&buckets[0].0[half]);
        prefetch(&buckets[1].0[half]);
        // `or_else` would not be inlined here.
        let found = match buckets[0].find(fingerprint) {
            None => buckets[1].find(fingerprint),
            found => found,
        };
        match found {
            Some((place, seen)) => Self { table, fingerprint, place: Some(place), seen },
            None => Self { table, fingerprint, place: None, seen: CellValue::EMPTY },
        }
    }

    #[inline]
    pub(crate) fn record(&self) -> Record {
        self.seen.record()
    }

    /// Whether there is a record, and it has refused no request.
    #[inline(always)]
    pub(crate) fn is_unmarked(&self) -> bool {
        self.place.is_some() && !self.seen.is_refused()
    }

    /// One attempt to replace an [unmarked](Self::is_unmarked) record. A lost race leaves the entry stale.
    #[inline(always)]
    pub(crate) fn try_replace(&self, class: Class, record: Record) -> bool {
        let Some(place) = self.place else { return false };
        place.swap(self.seen, CellValue::new(self.fingerprint, class, record)).is_ok()
    }

    /// The record as it is now.
    pub(crate) fn reread(&self) -> Record {
        let in_place = self.place.map(AtomicCell::load).filter(|cell| cell.holds(self.fingerprint));
        in_place.unwrap_or_else(|| Self::find(self.table, self.fingerprint).seen).record()
    }

    /// Replaces the record that was seen. `Ok(false)` is a lost race, after which the entry shows
    /// the record that won.
    #[inline(always)]
    pub(crate) fn replace(&mut self, class: Class, record: Record, now: Nanos) -> Result<bool, Full> {
        let mut cell = CellValue::new(self.fingerprint, class, record);
        if self.seen.is_refused() && self.record().is_live(now) {
            cell = cell.marked_refused();
        }
        self.publish(cell, now)
    }

    #[inline(always)]
    pub(super) fn publish(&mut self, cell: CellValue, now: Nanos) -> Result<bool, Full> {
        let result = match self.place {
            Some(place) => place.swap(self.seen, cell).map_err(|_| Lost::Race),
            // Later expiries may not fit in a cell, and a record that expires at once would limit nothing.
            None if now > Nanos::CLOCK_RANGE => Err(Lost::Room),
            None if cell.record().is_live(now) => insert(self.table, cell, now),
            None => Ok(()),
        };
        match result {
            Ok(()) => Ok(true),
            Err(Lost::Room) => Err(self.table.note_overflow()),
            Err(Lost::Race) => {
                self.find_again();
                Ok(false)
            }
        }
    }

    #[inline(always)]
    fn find_again(&mut self) {
        // By value, so that the entry can stay in registers.
        #[cold]
        fn find(table: &Table, fingerprint: Fingerprint) -> Entry<'_> {
            Entry::find(table, fingerprint)
        }
        *self = find(self.table, self.fingerprint);
    }

    #[inline]
    pub(crate) fn update(
        mut self,
        class: Class,
        now: Nanos,
        mut change: impl FnMut(Record) -> Option<Record>,
    ) -> Result<(), Full> {
        while let Some(record) = change(self.record()) {
            if self.replace(class, record, now)? {
                break;
            }
        }
        Ok(())
    }

    /// Changes the record if there is one, which needs no room and so cannot fail.
    #[inline(always)]
    pub(crate) fn amend(mut self, mut change: impl FnMut(Record) -> Option<Record>) {
        while let Some(place) = self.place {
            let Some(record) = change(self.record()) else { return };
            if place.swap(self.seen, self.seen.with_record(record)).is_ok() {
                return;
            }
            self.find_again();
        }
    }

    pub(crate) fn clear(self) {
        self.amend(|_| Some(Record::EMPTY));
    }

    /// Moves the record to the back of the eviction order. After a lost race the next refusal will.
    #[inline]
    pub(crate) fn mark_refused(&self) {
        if let Some(place) = self.place.filter(|_| !self.seen.is_refused()) {
            let _ = place.swap(self.seen, self.seen.marked_refused());
        }
    }
}
