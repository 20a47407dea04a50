//! Which keys a zone has lately logged, for `limit_traffic_log_interval`.
//!
//! They have a table of their own, so that a flood of lines takes no room from the counts.

use std::io;

use limit_traffic_core::{Key, Nanos, Record, RecordTag, Table};

/// About 200,000 keys. If more are logged within one interval, some are logged again sooner.
const LARGEST: usize = 4 << 20;

#[derive(Clone)]
pub struct RecentLines(Table);

impl RecentLines {
    pub(super) fn new(zone_size: usize) -> io::Result<Self> {
        // It hashes no text, and so needs no secret.
        Table::new(zone_size.min(LARGEST), 0).map(Self)
    }

    /// Whether a line of this `sort` is due for the key. If so, the next is due after `interval`.
    pub fn claim(&self, key: Key, sort: u64, now: Nanos, interval: Nanos) -> bool {
        let mut is_due = false;
        // A table that may evict always has room.
        let _ = self.0.update(key, RecordTag::named("line").with(sort), now, |last| {
            is_due = !last.is_live(now);
            is_due.then(|| Record::new(now + interval, 1))
        });
        is_due
    }
}
