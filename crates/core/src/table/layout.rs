//! What a table's memory holds: a header, and then buckets of cells.

use std::sync::atomic::Ordering::SeqCst;

use super::cell::CellValue;
use crate::key::Fingerprint;
use crate::memory::Atomics;
use crate::sync::{AtomicU64, AtomicU128, load_top};

/// Narrow under loom, which explores every order of the loads.
pub(super) const BUCKET_CELLS: usize = if cfg!(loom) { 2 } else { 8 };

#[derive(Default)]
#[repr(transparent)]
pub(super) struct AtomicCell(AtomicU128);

impl AtomicCell {
    #[inline]
    pub(super) fn load(&self) -> CellValue {
        CellValue(self.0.load(SeqCst))
    }

    /// False if the cell has another fingerprint. Costs far less than a load.
    #[inline(always)]
    pub(super) fn may_name(&self, fingerprint: Fingerprint) -> bool {
        load_top(&self.0) == CellValue::top_of(fingerprint)
    }

    #[inline(always)]
    fn load_holding(&self, fingerprint: Fingerprint) -> Option<CellValue> {
        self.may_name(fingerprint).then(|| self.load()).filter(|cell| cell.holds(fingerprint))
    }

    /// On failure, returns what the cell holds instead.
    #[inline]
    pub(super) fn swap(&self, old: CellValue, new: CellValue) -> Result<(), CellValue> {
        self.0.compare_exchange(old.0, new.0, SeqCst, SeqCst).map(drop).map_err(CellValue)
    }
}

#[derive(Default)]
#[repr(C, align(128))]
pub(super) struct Bucket(pub(super) [AtomicCell; BUCKET_CELLS]);

impl Bucket {
    #[inline(always)]
    pub(super) fn find(&self, fingerprint: Fingerprint) -> Option<(&AtomicCell, CellValue)> {
        for place in &self.0 {
            if let Some(seen) = place.load_holding(fingerprint) {
                return Some((place, seen));
            }
        }
        None
    }
}

/// The first 128 bytes of a table. What inserts write is on a cache line of its own.
#[derive(Default)]
#[repr(C, align(128))]
pub(super) struct Header {
    pub(super) secret: [AtomicU64; 2],
    /// No key's ban lasts beyond this moment, so a table without bans never looks for one.
    pub(super) banned_until: AtomicU64,
    /// The same for bans of networks, and a bit for each band of prefix lengths that has had one.
    pub(super) networks_banned_until: AtomicU64,
    pub(super) network_bands: AtomicU64,
    /// It grows after each such ban has been written.
    pub(super) network_changes: AtomicU64,
    _unused: [AtomicU64; 2],
    pub(super) tickets: AtomicU64,
    pub(super) evictions: AtomicU64,
    pub(super) overflows: AtomicU64,
}

// SAFETY: its fields are atomics.
unsafe impl Atomics for Bucket {}
// SAFETY: its fields are atomics.
unsafe impl Atomics for Header {}
