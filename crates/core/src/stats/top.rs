//! The keys with the most requests in the last minute, and what they are called.
//!
//! A key hashes to one set of eight places. One that has no place takes any whose weight is gone, or
//! else wears one down (after Misra and Gries). So heavy keys stay through a flood of light ones,
//! and their counts are exact from when they got their place.
//!
//! ```text
//! a set:   8 keys | 8 weights, each with the time slice of its last request above it
//! a place: a tally for each of the last four slices | a label
//! ```

use std::collections::HashMap;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use super::TextBuffer;
use crate::memory::Shared;
use crate::sync::AtomicU64;
use crate::{Key, Nanos};

const STRIPES: usize = 8;
const WAYS: usize = 8;
const SLICES: u64 = 4;
const SLICE: Nanos = Nanos::from_secs(15);
const WEIGHT_BITS: u32 = 36;
const TALLY_WORDS: usize = 4;
const TALLIES_WORDS: usize = SLICES as usize * TALLY_WORDS;
/// The key, its id, and whether its text is whole.
const LABEL_HEAD: usize = 8 + 16 + 1;
const LABEL_BYTES: usize = LABEL_HEAD + Label::LONGEST;
const LABEL_WORDS: usize = TextBuffer::words_for(LABEL_BYTES);
const PLACE_WORDS: usize = TALLIES_WORDS + LABEL_WORDS;

/// What a key has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Tally {
    pub requests: u64,
    pub cost: u64,
    pub refusals: u64,
    pub dry_run_refusals: u64,
}

/// What a key is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label<T> {
    /// Names it without its text.
    pub id: u128,
    /// Its text.
    pub text: T,
    /// False if the text is only the beginning.
    pub is_whole: bool,
}

impl Label<&[u8]> {
    /// Longer texts are cut.
    pub const LONGEST: usize = 199;

    fn write(self, key: Key, buffer: TextBuffer<'_>) {
        let (mut bytes, length) = ([0; LABEL_BYTES], self.text.len().min(Self::LONGEST));
        bytes[..8].copy_from_slice(&key.bits().to_le_bytes());
        bytes[8..24].copy_from_slice(&self.id.to_le_bytes());
        bytes[24] = (self.is_whole && length == self.text.len()).into();
        bytes[LABEL_HEAD..][..length].copy_from_slice(&self.text[..length]);
        buffer.write(&bytes[..LABEL_HEAD + length]);
    }
}

fn read_label(key: Key, buffer: TextBuffer<'_>) -> Option<Label<Vec<u8>>> {
    let bytes = buffer.read()?;
    let (id, rest) = bytes.strip_prefix(&key.bits().to_le_bytes())?.split_first_chunk()?;
    let (is_whole, text) = rest.split_first()?;
    Some(Label { id: u128::from_le_bytes(*id), text: text.to_vec(), is_whole: *is_whole == 1 })
}

/// The heaviest keys. Processes that share a stripe may lose one another's counts.
#[derive(Clone)]
pub struct Top {
    size: usize,
    sets_in_stripe: usize,
    sets: Shared<AtomicU64>,
    places: Shared<AtomicU64>,
}

impl Top {
    /// Room for about `size` keys.
    pub fn new(size: usize) -> io::Result<Self> {
        let sets_in_stripe = (4 * size).div_ceil(WAYS).max(4);
        let places = STRIPES * sets_in_stripe * WAYS;
        Ok(Self {
            size,
            sets_in_stripe,
            sets: Shared::zeroed(2 * places)?,
            places: Shared::zeroed(places * PLACE_WORDS)?,
        })
    }

    /// What it was made with.
    pub fn size(&self) -> usize {
        self.size
    }

    fn place(&self, number: usize) -> (&[AtomicU64], TextBuffer<'_>) {
        let (tallies, label) = self.places[number * PLACE_WORDS..][..PLACE_WORDS].split_at(TALLIES_WORDS);
        (tallies, TextBuffer(label))
    }

    /// Adds to a key's tally, as the process with the number `writer`.
    pub fn add(&self, writer: usize, key: Key, label: Label<&[u8]>, tally: Tally, now: Nanos) {
        let set = writer % STRIPES * self.sets_in_stripe + key.bits() as u32 as usize % self.sets_in_stripe;
        let (keys, weights) = self.sets[set * 2 * WAYS..][..2 * WAYS].split_at(WAYS);
        let slice = slice_of(now);
        let weight_of = |way: usize| split(weights[way].load(Relaxed), slice);

        let (way, weight, idle) = match keys.iter().position(|known| known.load(Relaxed) == key.bits()) {
            Some(way) => (way, weight_of(way).0, weight_of(way).1),
            None if tally.requests == 0 => return,
            None => {
                let Some(free) = (0..WAYS).find(|way| weight_of(*way).0 == 0) else {
                    // Each loses weight in rotation. If only the lightest did, a flood would keep every newcomer out.
                    let rotation = (0..WAYS).fold(key.bits() >> u32::BITS, |sum, way| sum + weight_of(way).0);
                    let worn = rotation as usize % WAYS;
                    let (weight, idle) = weight_of(worn);
                    return weights[worn].store(join(weight.saturating_sub(1), slice - idle), Relaxed);
                };
                keys[free].store(key.bits(), Relaxed);
                (free, 0, SLICES)
            }
        };
        let (tallies, label_buffer) = self.place(set * WAYS + way);
        // In each slice, since a label that a kill or a race has torn would hide its key for good.
        if idle > 0 {
            label.write(key, label_buffer);
        }
        (0..idle).flat_map(|age| slice_tally(tallies, slice - age)).for_each(|word| word.store(0, Relaxed));
        // What a key weighs fades with the requests that it is owed to.
        let weight = if idle > 0 { weight.min(total(tallies, slice, 0).requests) } else { weight };
        weights[way].store(join(weight + tally.requests, slice), Relaxed);
        let amounts = [tally.requests, tally.cost, tally.refusals, tally.dry_run_refusals];
        for (word, amount) in slice_tally(tallies, slice).iter().zip(amounts) {
            word.store(word.load(Relaxed).saturating_add(amount), Relaxed);
        }
    }

    /// The heaviest first. A minute here is the last 45 to 60 seconds.
    pub fn heaviest(&self, now: Nanos) -> Vec<(Label<Vec<u8>>, Tally)> {
        let (mut found, slice) = (HashMap::new(), slice_of(now));
        for (set, words) in self.sets.chunks(2 * WAYS).enumerate() {
            for way in 0..WAYS {
                let (key, idle) =
                    (Key::from_bits(words[way].load(Relaxed)), split(words[WAYS + way].load(Relaxed), slice).1);
                let (tallies, label) = self.place(set * WAYS + way);
                if idle < SLICES
                    && let Some(label) = read_label(key, label)
                {
                    let sum = &mut found.entry(key).or_insert((label, Tally::default())).1;
                    *sum = sum.plus(total(tallies, slice, idle));
                }
            }
        }
        let mut heaviest: Vec<_> = found.into_values().collect();
        heaviest
            .sort_by(|one, other| other.1.requests.cmp(&one.1.requests).then_with(|| one.0.text.cmp(&other.0.text)));
        heaviest.truncate(self.size);
        heaviest
    }
}

impl Tally {
    fn plus(self, other: Self) -> Self {
        Self {
            requests: self.requests.saturating_add(other.requests),
            cost: self.cost.saturating_add(other.cost),
            refusals: self.refusals.saturating_add(other.refusals),
            dry_run_refusals: self.dry_run_refusals.saturating_add(other.dry_run_refusals),
        }
    }
}

/// Counted so that the zero of an unused place is long ago.
fn slice_of(now: Nanos) -> u64 {
    now.0 / SLICE.0 + SLICES
}

fn join(weight: u64, slice: u64) -> u64 {
    slice << WEIGHT_BITS | weight.min((1 << WEIGHT_BITS) - 1)
}

/// A place's weight, and for how many slices up to all four it has been idle.
fn split(word: u64, slice: u64) -> (u64, u64) {
    match slice.saturating_sub(word >> WEIGHT_BITS) {
        SLICES.. => (0, SLICES),
        idle => (word % (1 << WEIGHT_BITS), idle),
    }
}

fn slice_tally(tallies: &[AtomicU64], slice: u64) -> &[AtomicU64] {
    &tallies[(slice % SLICES) as usize * TALLY_WORDS..][..TALLY_WORDS]
}

/// The last `idle` slices are left out: their words still hold those of a minute before.
fn total(tallies: &[AtomicU64], slice: u64, idle: u64) -> Tally {
    (idle..SLICES).map(|age| slice_tally(tallies, slice - age)).fold(Tally::default(), |sum, words| {
        let [requests, cost, refusals, dry_run_refusals] = std::array::from_fn(|index| words[index].load(Relaxed));
        sum.plus(Tally { requests, cost, refusals, dry_run_refusals })
    })
}

/// The labels of a few thousand keys. A newer one may displace an older.
#[derive(Clone)]
pub struct Labels {
    keys: Shared<AtomicU64>,
    buffers: Shared<AtomicU64>,
}

impl Labels {
    const PLACES: usize = 8192;

    /// With none.
    pub fn new() -> io::Result<Self> {
        Ok(Self { keys: Shared::zeroed(Self::PLACES)?, buffers: Shared::zeroed(Self::PLACES * LABEL_WORDS)? })
    }

    fn places(key: Key) -> [usize; 4] {
        [0, 11, 22, 33].map(|shift| (key.bits() >> shift) as usize % Self::PLACES)
    }

    fn buffer(&self, place: usize) -> TextBuffer<'_> {
        TextBuffer(&self.buffers[place * LABEL_WORDS..][..LABEL_WORDS])
    }

    /// Keeps the label, where possible in place of a key that is no longer `needed`.
    pub fn keep(&self, key: Key, label: Label<&[u8]>, needed: impl Fn(Key) -> bool) {
        let (places, owner) = (Self::places(key), |place: &usize| Key::from_bits(self.keys[*place].load(Relaxed)));
        if !places.iter().any(|place| owner(place) == key) {
            let place = places.into_iter().find(|place| !needed(owner(place))).unwrap_or(places[0]);
            self.keys[place].store(key.bits(), Relaxed);
            label.write(key, self.buffer(place));
        }
    }

    /// The key's label, if it is still there.
    pub fn get(&self, key: Key) -> Option<Label<Vec<u8>>> {
        let mut places = Self::places(key).into_iter().filter(|place| self.keys[*place].load(Relaxed) == key.bits());
        places.find_map(|place| read_label(key, self.buffer(place)))
    }
}
