//! A period with one `max`.

use crate::time::Nanos;

const MAX_BITS: u32 = 20;

/// The `max` in force and the round's earliest end, in one word, so that one swap starts a round.
///
/// No two rounds in a row have the same word, so it also identifies one. Zero is a key with no round yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Round(pub u64);

impl Round {
    pub const NONE: Self = Self(0);
    pub const LARGEST_MAX: u64 = (1 << MAX_BITS) - 1;

    pub fn new(max: u64, earliest_end: Nanos) -> Self {
        Self(earliest_end.millis() << MAX_BITS | max.min(Self::LARGEST_MAX))
    }

    pub fn max(self) -> u64 {
        self.0 & Self::LARGEST_MAX
    }

    pub fn earliest_end(self) -> Nanos {
        Nanos::from_millis(self.0 >> MAX_BITS)
    }
}
