//! A summary of the records that bans of networks have in a table: a Bloom filter of the bans, and the markers' lengths.
//!
//! A read of a large table misses the processor's caches, and an address needs about ten. The summary is small enough
//! to stay in them, and spares nearly all. It is only a cache: the table counts its changes, and a filter that has
//! missed one, as when another nginx shares the state file, is not used until it has been refreshed.

use std::io;
use std::sync::atomic::Ordering::SeqCst;

use crate::key::Fingerprint;
use crate::memory::Shared;
use crate::sync::AtomicU64;
use crate::table::Class;
use crate::{Nanos, RecordTag, Table};

/// With 100,000 bans, about one network in a hundred is not ruled out.
const BAN_WORDS: usize = 1 << 15;
/// With 100,000 markers, about one in three shares its place with another.
const MARKER_WORDS: usize = 1 << 17;
/// A marker has a bit for each length from its own to 16 more.
const LENGTHS: u64 = (1 << 17) - 1;

/// Clones and forked processes share it.
#[derive(Clone)]
pub struct NetworkFilter {
    bans: Shared<AtomicU64>,
    /// Each half of a word has the lengths of all the markers that hash to it.
    markers: Shared<AtomicU64>,
    /// The table's count of changes, up to which the filter has every record.
    changes: Shared<AtomicU64>,
    /// From the table's secret, so that a client cannot work out a network whose key is that of another.
    pub(super) salt: [u64; 2],
}

impl NetworkFilter {
    /// The filter of `table`. It takes memory only once there are bans.
    pub fn new(table: &Table) -> io::Result<Self> {
        let salt = [0, 1].map(|half| RecordTag::named("network salt").with(table.key(&[0, half]).bits()));
        let salt = salt.map(|tag| tag.bits() << 16 ^ tag.with(0).bits());
        Ok(Self {
            bans: Shared::zeroed(BAN_WORDS)?,
            markers: Shared::zeroed(MARKER_WORDS)?,
            changes: Shared::zeroed(1)?,
            salt,
        })
    }

    /// Takes in what it has missed. That reads the whole table, so it is not for the request path.
    pub fn refresh(&self, table: &Table, now: Nanos) {
        let changes = table.network_changes();
        if !self.is_current(table) {
            for cell in table.live(0..table.cells(), now) {
                // Another record that looks like a marker only makes the filter rule out less.
                match (cell.class(), cell.record().count()) {
                    (Class::Ban, _) => self.add_ban(cell.fingerprint()),
                    (Class::Pinned, lengths @ ..=LENGTHS) => self.add_lengths(cell.fingerprint(), lengths),
                    _ => {}
                }
            }
            self.changes[0].fetch_max(changes, SeqCst);
        }
    }

    /// Whether it has missed nothing.
    pub fn is_current(&self, table: &Table) -> bool {
        self.changes[0].load(SeqCst) == table.network_changes()
    }

    /// Notes a change whose records it has been given. `before` is the table's count without it.
    pub(super) fn follow(&self, before: u64) {
        let _ = self.changes[0].compare_exchange(before, before + 1, SeqCst, SeqCst);
    }

    pub(super) fn add_ban(&self, ban: Fingerprint) {
        let (word, bits) = self.bits_of(ban);
        word.fetch_or(bits, SeqCst);
    }

    pub(super) fn may_have_ban(&self, ban: Fingerprint) -> bool {
        let (word, bits) = self.bits_of(ban);
        word.load(SeqCst) & bits == bits
    }

    pub(super) fn add_lengths(&self, marker: Fingerprint, lengths: u64) {
        let (word, shift) = self.half_of(marker);
        word.fetch_or(lengths << shift, SeqCst);
    }

    /// At least those that the marker lists.
    pub(super) fn lengths(&self, marker: Fingerprint) -> u64 {
        let (word, shift) = self.half_of(marker);
        word.load(SeqCst) >> shift & LENGTHS
    }

    fn bits_of(&self, Fingerprint(hash): Fingerprint) -> (&AtomicU64, u64) {
        (&self.bans[hash as usize % BAN_WORDS], 1 << (hash >> 16 & 63) | 1 << (hash >> 22 & 63))
    }

    fn half_of(&self, Fingerprint(hash): Fingerprint) -> (&AtomicU64, u64) {
        (&self.markers[hash as usize % MARKER_WORDS], (hash >> 20 & 1) * 32)
    }
}
