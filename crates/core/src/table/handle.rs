//! Making a table, and what a handle to one knows.

use std::io;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use siphasher::sip::SipHasher13;

use super::layout::{BUCKET_CELLS, Bucket, Header};
use crate::key::{Fingerprint, Key};
use crate::memory::Shared;
use crate::sync::require_lock_free_swap;
use crate::time::Nanos;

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

/// A handle to a table of records. Threads, clones and forked children all share the records.
#[derive(Clone)]
pub struct Table {
    header: Shared<Header>,
    pub(super) buckets: Shared<Bucket>,
    hasher: SipHasher13,
    pub(super) on_full: OnFull,
}

impl Table {
    /// A table of about `bytes`. Allow 32 bytes for each live key. `secret` should be random, so
    /// that nobody can choose keys that collide.
    ///
    /// Fails with [`Unsupported`](io::ErrorKind::Unsupported) on a processor without a 128-bit
    /// compare-and-swap, which nearly all x86-64 and all AArch64 ones have.
    pub fn new(bytes: usize, secret: u128) -> io::Result<Self> {
        require_lock_free_swap()?;
        let buckets = (bytes / (BUCKET_CELLS * size_of::<u128>())).max(1);
        Ok(Self::over(Shared::zeroed(1)?, Shared::zeroed(buckets)?, secret))
    }

    /// The table in `memory`, which is zeroed or was a table of the same size. `secret` is used
    /// only in the first case. `None` if the memory is too small, or [`new`](Self::new) is unsupported.
    ///
    /// # Safety
    ///
    /// `memory` must be aligned to 128 bytes, be used as nothing but this table, and stay mapped
    /// whenever the table or a clone is used; `mapping` is kept alive to that end.
    #[doc(hidden)]
    pub unsafe fn in_memory(memory: NonNull<[u8]>, mapping: Arc<dyn Send + Sync>, secret: u128) -> Option<Self> {
        require_lock_free_swap().ok()?;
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
        Self { header, buckets, hasher, on_full: OnFull::default() }
    }

    /// This handle with another policy for a full table.
    pub fn on_full(self, on_full: OnFull) -> Self {
        Self { on_full, ..self }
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

    #[inline(always)]
    pub(super) fn buckets_of(&self, fingerprint: Fingerprint) -> [&Bucket; 2] {
        let [first, second] = fingerprint.buckets(self.buckets.len());
        [&self.buckets[first], &self.buckets[second]]
    }

    #[doc(hidden)]
    #[inline]
    pub fn admits_when_full(&self) -> bool {
        self.on_full == OnFull::Allow
    }

    #[inline]
    pub(crate) fn banned_until(&self) -> Nanos {
        Nanos(self.header().banned_until.load(SeqCst))
    }

    pub(crate) fn note_ban(&self, until: Nanos) {
        self.header().banned_until.fetch_max(until.0, SeqCst);
    }

    #[inline]
    pub(crate) fn networks_banned_until(&self) -> Nanos {
        Nanos(self.header().networks_banned_until.load(SeqCst))
    }

    pub(crate) fn network_bands(&self) -> u64 {
        self.header().network_bands.load(SeqCst)
    }

    pub(crate) fn note_network_ban(&self, until: Nanos, bands: u64) {
        self.header().network_bands.fetch_or(bands, SeqCst);
        self.header().networks_banned_until.fetch_max(until.0, SeqCst);
    }

    pub(crate) fn network_changes(&self) -> u64 {
        self.header().network_changes.load(SeqCst)
    }

    /// Returns the count before it.
    pub(crate) fn count_network_change(&self) -> u64 {
        self.header().network_changes.fetch_add(1, SeqCst)
    }

    pub(crate) fn note_overflow(&self) -> Full {
        self.header().overflows.fetch_add(1, Relaxed);
        Full
    }

    #[inline]
    pub(super) fn header(&self) -> &Header {
        &self.header[0]
    }
}
