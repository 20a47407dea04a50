//! How often a key has been banned, so that its next ban can be longer.

use crate::{KeyHandle, Nanos, Record, RecordTag};

const TAG: RecordTag = RecordTag::named("ban history");

/// The bans that a key has earned since it last started over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// How many there were.
    pub bans: u64,
    /// Until the key starts over.
    pub ends_in: Nanos,
}

impl History {
    /// `None` for a key that has none.
    pub fn of(KeyHandle { table, key, clock }: KeyHandle<'_>) -> Option<Self> {
        let (record, now) = (table.read(key, TAG), clock.now());
        record.is_live(now).then(|| Self { bans: record.count(), ends_in: record.expiry() - now })
    }

    /// Replaces the key's history. In a full table it is lost, and the key's next ban is the shortest.
    pub fn write(self, KeyHandle { table, key, clock }: KeyHandle<'_>) {
        let now = clock.now();
        let _ = table.update(key, TAG, now, |_| Some(Record::new(now.floor() + self.ends_in, self.bans)));
    }

    /// Lets the key start over.
    pub fn forget(handle: KeyHandle<'_>) {
        handle.table.entry(handle.key, TAG).clear();
    }
}
