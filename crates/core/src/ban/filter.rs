//! A Bloom filter of the records that bans of networks have in a table.
//!
//! A read of a large table misses the processor's caches, and an address needs about ten. The filter is small enough
//! to stay in them, and rules out nearly all. It is only a cache: the table counts its changes, and a filter that has
//! missed one, as when another nginx shares the state file, is not used until it has been refreshed.

use std::io;
use std::sync::atomic::Ordering::SeqCst;

use crate::key::Fingerprint;
use crate::memory::Shared;
use crate::sync::AtomicU64;
use crate::table::Class;
use crate::{Nanos, Table};

/// With 100,000 bans, about one read in a hundred is not ruled out.
const WORDS: usize = 1 << 16;

/// Clones and forked processes share it. Use it with one table only.
#[derive(Clone)]
pub struct NetworkFilter {
    words: Shared<AtomicU64>,
    /// The table's count of changes, up to which the filter has every record.
    changes: Shared<AtomicU64>,
}

impl NetworkFilter {
    /// It takes memory only once there are bans.
    pub fn new() -> io::Result<Self> {
        Ok(Self { words: Shared::zeroed(WORDS)?, changes: Shared::zeroed(1)? })
    }

    /// Takes in what it has missed. That reads the whole table, so it is not for the request path.
    pub fn refresh(&self, table: &Table, now: Nanos) {
        let changes = table.network_changes();
        if !self.is_current(table) {
            let records = table.live(0..table.slots(), now).filter(|slot| slot.class() != Class::Ordinary);
            records.for_each(|slot| self.insert(slot.fingerprint()));
            self.changes[0].fetch_max(changes, SeqCst);
        }
    }

    pub(super) fn is_current(&self, table: &Table) -> bool {
        self.changes[0].load(SeqCst) == table.network_changes()
    }

    /// Notes a change whose records it has been given. `before` is the table's count without it.
    pub(super) fn follow(&self, before: u64) {
        let _ = self.changes[0].compare_exchange(before, before + 1, SeqCst, SeqCst);
    }

    pub(super) fn insert(&self, fingerprint: Fingerprint) {
        let (word, bits) = self.place_of(fingerprint);
        word.fetch_or(bits, SeqCst);
    }

    pub(super) fn may_have(&self, fingerprint: Fingerprint) -> bool {
        let (word, bits) = self.place_of(fingerprint);
        word.load(SeqCst) & bits == bits
    }

    fn place_of(&self, Fingerprint(hash): Fingerprint) -> (&AtomicU64, u64) {
        (&self.words[hash as usize % WORDS], 1 << (hash >> 16 & 63) | 1 << (hash >> 22 & 63))
    }
}
