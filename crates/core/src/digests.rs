//! The digests of a stored zone's banned keys. The table knows a key by 48 bits, which are not enough
//! to name it to the store.
//!
//! The set is a series of tiers, each four times the size of the one before. A digest lies in the first
//! tier whose bucket for it had room, so memory is touched in proportion to the number of bans. Nothing
//! is ever removed: a digest that is no longer needed is overwritten.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use crate::Key;
use crate::memory::{Atomics, Shared};
use crate::sync::{AtomicU64, AtomicU128, require_lock_free_swap};

const BUCKET: usize = 8;
const FIRST_TIER: usize = 256;

#[derive(Default)]
#[repr(transparent)]
struct Place(AtomicU128);

// SAFETY: it is an atomic.
unsafe impl Atomics for Place {}

/// A set of digests that forked children share.
#[derive(Clone)]
pub struct Digests {
    places: Shared<Place>,
    /// The end of the last tier that was written to.
    used: Shared<AtomicU64>,
}

fn tiers() -> impl Iterator<Item = Range<usize>> {
    std::iter::successors(Some(0..FIRST_TIER), |tier| Some(tier.end..tier.end.checked_add(4 * tier.len())?))
}

impl Digests {
    /// With room for about `count`.
    pub fn new(count: usize) -> io::Result<Self> {
        require_lock_free_swap()?;
        let last = tiers().find(|tier| tier.len() >= count).ok_or(io::ErrorKind::OutOfMemory)?;
        Ok(Self { places: Shared::zeroed(last.end)?, used: Shared::zeroed(1)? })
    }

    /// Adds a digest, if there is room. Whatever makes its key needed must be written before.
    pub fn insert(&self, mut digest: u128, key_of: impl Fn(u128) -> Key, is_needed: impl Fn(Key) -> bool) {
        while let Some((place, old)) = self.place_for(digest, key_of(digest), |old| !is_needed(key_of(old))) {
            if place.0.compare_exchange(old, digest, SeqCst, SeqCst).is_ok() {
                // The old key may have been banned meanwhile, by a process that found its digest in place.
                if old == 0 || !is_needed(key_of(old)) {
                    return;
                }
                digest = old;
            }
        }
    }

    /// A place to overwrite, and what it holds. `None` if the digest is there already, or there is no room.
    fn place_for(&self, digest: u128, key: Key, is_spare: impl Fn(u128) -> bool) -> Option<(&Place, u128)> {
        let mut spare = None;
        for tier in tiers().take_while(|tier| tier.end <= self.places.len()) {
            let first = tier.start + key.bits() as usize % (tier.len() / BUCKET) * BUCKET;
            for place in &self.places[first..first + BUCKET] {
                match place.0.load(SeqCst) {
                    stored if stored == digest => return None,
                    // Places fill in this order, so none after this one has ever been used for the key.
                    0 if spare.is_some() => return spare,
                    0 => {
                        self.used[0].fetch_max(tier.end as u64, SeqCst);
                        return Some((place, 0));
                    }
                    stored if spare.is_none() && is_spare(stored) => spare = Some((place, stored)),
                    _ => {}
                }
            }
        }
        spare
    }

    /// The number of places that may hold a digest.
    pub fn used_places(&self) -> usize {
        self.used[0].load(SeqCst) as usize
    }

    /// The digests in some places, each with its place. Racing inserts can leave one there twice.
    pub fn in_places(&self, places: Range<usize>) -> impl Iterator<Item = (usize, u128)> {
        let places = places.start..places.end.min(self.used_places());
        places
            .filter_map(|index| Some((index, self.places.get(index)?.0.load(SeqCst))))
            .filter(|(_, digest)| *digest != 0)
    }
}
