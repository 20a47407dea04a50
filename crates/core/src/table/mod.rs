//! The table that all processes share: a flat array of 16-byte slots, in buckets of eight.
//!
//! Invariants:
//! - A fingerprint is published in at most one slot, which lies in one of its two buckets.
//! - A slot changes only by a compare-and-swap of all its bits, fingerprint included, so an update
//!   never lands on a slot that another key has taken.
//! - No step waits for another process, and one killed at any instruction leaves the table usable.
//!
//! Every access to a slot is `SeqCst`: inserts, and limiters that use two slots, write one slot and
//! then read another, and rely on all processes seeing those steps in one order.

mod entry;
mod insert;
mod scan;
mod slot;

use std::io;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use siphasher::sip::SipHasher13;

pub(crate) use entry::Entry;
pub use scan::Census;
pub(crate) use slot::Class;
pub use slot::Record;
use slot::Slot;

use crate::Nanos;
use crate::key::{Fingerprint, Key, Meaning};
use crate::ledger::Ledger;
use crate::memory::{Atomics, Shared};
use crate::sync::{AtomicU64, AtomicU128, load_top};

/// Narrow under loom, which explores every order of the loads.
const BUCKET_SLOTS: usize = if cfg!(loom) { 2 } else { 8 };

#[derive(Default)]
#[repr(transparent)]
struct AtomicSlot(AtomicU128);

impl AtomicSlot {
    #[inline]
    fn load(&self) -> Slot {
        Slot(self.0.load(SeqCst))
    }

    /// False if the slot has another fingerprint. Costs far less than a load.
    #[inline(always)]
    fn may_name(&self, fingerprint: Fingerprint) -> bool {
        load_top(&self.0) == Slot::top_of(fingerprint)
    }

    #[inline(always)]
    fn load_holding(&self, fingerprint: Fingerprint) -> Option<Slot> {
        self.may_name(fingerprint).then(|| self.load()).filter(|slot| slot.holds(fingerprint))
    }

    /// On failure, returns what the slot holds instead.
    #[inline]
    fn swap(&self, old: Slot, new: Slot) -> Result<(), Slot> {
        self.0.compare_exchange(old.0, new.0, SeqCst, SeqCst).map(drop).map_err(Slot)
    }
}

#[derive(Default)]
#[repr(C, align(128))]
struct Bucket([AtomicSlot; BUCKET_SLOTS]);

/// The first 128 bytes of a table. What inserts write is on a cache line of its own.
#[derive(Default)]
#[repr(C, align(128))]
struct Header {
    secret: [AtomicU64; 2],
    /// No ban lasts beyond this moment, so a table without bans never looks for one.
    banned_until: AtomicU64,
    _unused: [AtomicU64; 5],
    tickets: AtomicU64,
    evictions: AtomicU64,
    overflows: AtomicU64,
}

// SAFETY: its fields are atomics.
unsafe impl Atomics for Bucket {}
// SAFETY: its fields are atomics.
unsafe impl Atomics for Header {}

/// What happens when a new key finds no room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnFull {
    /// Forget the neighbour that expires soonest; refuse if none may be forgotten.
    #[default]
    Evict,
    /// Refuse the request.
    Reject,
    /// Let the request through uncounted.
    Allow,
}

/// A new record found no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the table is full")]
pub struct Full;

/// A handle to a table of records. Clones and forked children share the records; each thread
/// needs a clone of its own.
#[derive(Clone)]
pub struct Table {
    header: Shared<Header>,
    buckets: Shared<Bucket>,
    hasher: SipHasher13,
    on_full: OnFull,
    ledger: Option<Ledger>,
}

impl Table {
    /// A table of about `bytes`. Allow 32 bytes for each live key. `secret` should be random, so
    /// that nobody can choose keys that collide.
    pub fn new(bytes: usize, secret: u128) -> io::Result<Self> {
        let buckets = (bytes / (BUCKET_SLOTS * size_of::<u128>())).max(1);
        Ok(Self::over(Shared::zeroed(1)?, Shared::zeroed(buckets)?, secret))
    }

    /// The table in `memory`, which is zeroed or was a table of the same size. `secret` is used
    /// only in the first case. `None` if the memory is too small.
    ///
    /// # Safety
    ///
    /// `memory` must be aligned to 128 bytes, be used as nothing but this table, and stay mapped
    /// whenever the table or a clone is used; `mapping` is kept alive to that end.
    #[doc(hidden)]
    pub unsafe fn in_memory(memory: NonNull<[u8]>, mapping: Arc<dyn Send + Sync>, secret: u128) -> Option<Self> {
        let buckets = memory.len().checked_sub(size_of::<Header>())? / size_of::<Bucket>();
        let start = memory.cast::<u8>();
        (buckets > 0).then(|| {
            // SAFETY: the header and then the buckets lie within `memory`, which the caller vouches for.
            let (header, buckets) = unsafe {
                let first_bucket = start.add(size_of::<Header>());
                (Shared::from_raw(start, 1, Arc::clone(&mapping)), Shared::from_raw(first_bucket, buckets, mapping))
            };
            Self::over(header, buckets, secret)
        })
    }

    fn over(header: Shared<Header>, buckets: Shared<Bucket>, secret: u128) -> Self {
        let [low, high] = &header[0].secret;
        if low.load(Relaxed) == 0 && high.load(Relaxed) == 0 {
            low.store(secret as u64, Relaxed);
            high.store((secret >> 64) as u64, Relaxed);
        }
        let hasher = SipHasher13::new_with_keys(low.load(Relaxed), high.load(Relaxed));
        Self { header, buckets, hasher, on_full: OnFull::default(), ledger: None }
    }

    /// This handle with another policy for a full table.
    pub fn on_full(self, on_full: OnFull) -> Self {
        Self { on_full, ..self }
    }

    /// This handle, noting the concurrency slots it holds in `ledger`.
    #[doc(hidden)]
    pub fn with_ledger(self, ledger: Option<Ledger>) -> Self {
        Self { ledger, ..self }
    }

    #[doc(hidden)]
    #[inline]
    pub fn ledger(&self) -> Option<&Ledger> {
        self.ledger.as_ref()
    }

    #[doc(hidden)]
    #[inline]
    pub fn secret(&self) -> u128 {
        let (low, high) = self.hasher.keys();
        u128::from(high) << 64 | u128::from(low)
    }

    /// The key with this text.
    #[inline]
    pub fn key(&self, text: &[u8]) -> Key {
        Key::from_bits(self.hasher.hash(text))
    }

    /// The record of `key`, which may have expired; [`Record::EMPTY`] if there is none.
    pub fn read(&self, key: Key, meaning: Meaning) -> Record {
        self.entry(key, meaning).record()
    }

    /// Atomically replaces the record of `key` with what `change` makes of it, if anything.
    /// `change` is called again after each lost race.
    pub fn update(
        &self,
        key: Key,
        meaning: Meaning,
        now: Nanos,
        change: impl FnMut(Record) -> Option<Record>,
    ) -> Result<(), Full> {
        self.entry(key, meaning).update(Class::Ordinary, now, change)
    }

    /// Like [`update`](Self::update), for a record that is never evicted.
    #[doc(hidden)]
    pub fn update_pinned(
        &self,
        key: Key,
        meaning: Meaning,
        now: Nanos,
        change: impl FnMut(Record) -> Option<Record>,
    ) -> Result<(), Full> {
        self.entry(key, meaning).update(Class::Pinned, now, change)
    }

    #[inline(always)]
    pub(crate) fn entry(&self, key: Key, meaning: Meaning) -> Entry<'_> {
        Entry::find(self, key.fingerprint(meaning))
    }

    #[inline]
    pub(crate) fn admits_when_full(&self) -> bool {
        self.on_full == OnFull::Allow
    }

    #[inline]
    pub(crate) fn banned_until(&self) -> Nanos {
        Nanos(self.header().banned_until.load(SeqCst))
    }

    pub(crate) fn note_ban(&self, until: Nanos) {
        self.header().banned_until.fetch_max(until.0, SeqCst);
    }

    pub(crate) fn note_overflow(&self) -> Full {
        self.header().overflows.fetch_add(1, Relaxed);
        Full
    }

    #[inline]
    fn header(&self) -> &Header {
        &self.header[0]
    }
}
