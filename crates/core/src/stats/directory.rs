//! Row numbers for names, the same in every process.
//!
//! An open-addressed table whose words are written once: 46 bits of a name's hash, then its row plus one.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use siphasher::sip::SipHasher13;

use crate::memory::Shared;
use crate::sync::AtomicU64;

const ROW_BITS: u32 = 18;
const PLACES: usize = 1 << ROW_BITS;

/// Gives each name the next free row, for good.
#[derive(Clone)]
pub struct Directory {
    places: Shared<AtomicU64>,
    next_row: Shared<AtomicU64>,
}

impl Directory {
    /// How many rows there are.
    pub const ROWS: usize = PLACES / 2;

    /// An empty directory.
    pub fn new() -> io::Result<Self> {
        Ok(Self { places: Shared::zeroed(PLACES)?, next_row: Shared::zeroed(1)? })
    }

    /// The row of `name`, if it has one.
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.search(name, || None)
    }

    /// The row of `name`. `None` once all are taken.
    pub fn enter(&self, name: &[u8]) -> Option<usize> {
        let mut row = None;
        let take = || self.next_row[0].fetch_add(1, Relaxed);
        self.search(name, || Some(*row.get_or_insert_with(take)).filter(|row| *row < Self::ROWS as u64))
    }

    fn search(&self, name: &[u8], mut new_row: impl FnMut() -> Option<u64>) -> Option<usize> {
        let hash = SipHasher13::new().hash(name);
        let (before, after) = self.places.split_at(hash as usize % PLACES);
        for place in after.iter().chain(before) {
            let mut word = place.load(Relaxed);
            if word == 0 {
                let entry = hash >> ROW_BITS << ROW_BITS | (new_row()? + 1);
                word = place.compare_exchange(0, entry, Relaxed, Relaxed).map_or_else(|other| other, |_| entry);
            }
            if word >> ROW_BITS == hash >> ROW_BITS {
                return Some(word as usize % PLACES - 1);
            }
        }
        None
    }
}
