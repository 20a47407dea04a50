//! Which key each estimate belongs to.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::key::Key;
use crate::memory::Shared;
use crate::sync::AtomicU64;
use crate::time::Nanos;

/// How many places a key may choose from. Their names fill two cache lines.
const CHOICES: usize = 16;

/// Numbered places, each held by one key until a newer one needs it.
#[derive(Clone)]
pub(super) struct Places {
    /// Zero marks a place that was never used.
    names: Shared<AtomicU64>,
    last_used: Shared<AtomicU64>,
}

impl Places {
    /// Twice as many places as `keys`, so that a key seldom finds its choices taken before then.
    pub fn new(keys: usize) -> io::Result<Self> {
        let count = keys.saturating_mul(2).max(CHOICES);
        Ok(Self { names: Shared::zeroed(count)?, last_used: Shared::zeroed(count)? })
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn find(&self, key: Key) -> Option<usize> {
        self.choices(key).find(|&place| self.names[place].load(Acquire) == name(key))
    }

    /// The place of `key`, and whether it has just taken it. `None` if another key was quicker.
    pub fn enter(&self, key: Key, now: Nanos) -> Option<(usize, bool)> {
        let (place, is_new) = match self.find(key) {
            Some(place) => (place, false),
            None => self.take_idlest(key)?,
        };
        // Whole milliseconds spare the workers most writes to a line that they share.
        let stamp = now.millis() + 1;
        if self.last_used[place].load(Relaxed) < stamp {
            self.last_used[place].store(stamp, Relaxed);
        }
        Some((place, is_new))
    }

    fn take_idlest(&self, key: Key) -> Option<(usize, bool)> {
        let seen = self.choices(key).map(|place| (place, self.names[place].load(Acquire)));
        let (place, holder) = seen
            .min_by_key(|&(place, holder)| (holder != name(key), holder != 0, self.last_used[place].load(Relaxed)))?;
        let is_new =
            holder != name(key) && self.names[place].compare_exchange(holder, name(key), AcqRel, Acquire).is_ok();
        (self.names[place].load(Acquire) == name(key)).then_some((place, is_new))
    }

    fn choices(&self, key: Key) -> Range<usize> {
        let hash = key.bits().wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let first = ((u128::from(hash) * (self.count() - CHOICES + 1) as u128) >> u64::BITS) as usize;
        first..first + CHOICES
    }
}

fn name(key: Key) -> u64 {
    key.bits() + 1
}
