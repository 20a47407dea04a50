//! The 128 bits of one cell.
//!
//! ```text
//! 127        80   79        78      77 76   75        36   35      0
//! | fingerprint | pending | refused | class | expiry in ms |  count  |
//! ```
//!
//! A cell whose expiry has come is free, whatever else it holds. A pending cell is a claim by an
//! insert under way, and its count is that insert's ticket. This layout is the state file's.

use crate::Nanos;
use crate::key::Fingerprint;

const COUNT_BITS: u32 = 36;
const CLASS_SHIFT: u32 = 76;
const REFUSED: u128 = 1 << 78;
const PENDING_SHIFT: u32 = 79;
const FINGERPRINT_SHIFT: u32 = 80;
const NEVER: u64 = (1 << (CLASS_SHIFT - COUNT_BITS)) - 1;

/// What a limiter keeps about a key: a count, until an expiry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    expiry_millis: u64,
    count: u64,
}

impl Record {
    /// Counts saturate here.
    pub const MAX_COUNT: u64 = (1 << COUNT_BITS) - 1;
    /// No record. Writing it frees the cell.
    pub const EMPTY: Self = Self { expiry_millis: 0, count: 0 };

    /// A record that lasts until `expiry`, rounded up to a millisecond.
    #[inline]
    pub fn new(expiry: Nanos, count: u64) -> Self {
        // Bounded first, so that rounding up is one addition.
        let rounded_up = expiry.0.min(NEVER * Nanos::MILLISECOND.0) + (Nanos::MILLISECOND.0 - 1);
        Self { expiry_millis: Nanos(rounded_up).millis(), count: count.min(Self::MAX_COUNT) }
    }

    /// When the table may forget the record. Until it does, reads still return it.
    #[inline]
    pub fn expiry(self) -> Nanos {
        Nanos(self.expiry_millis * Nanos::MILLISECOND.0)
    }

    /// The count, whether or not the record has expired.
    #[inline]
    pub fn count(self) -> u64 {
        self.count
    }

    /// Whether the record has yet to expire.
    #[inline]
    pub fn is_live(self, now: Nanos) -> bool {
        self.expiry() > now
    }

    /// The same expiry with another count. Nothing is left of a record that counts zero.
    #[inline]
    pub fn with_count(self, count: u64) -> Self {
        if count == 0 { Self::EMPTY } else { Self { count: count.min(Self::MAX_COUNT), ..self } }
    }

    /// A count that lasts until it is taken down to zero.
    #[inline]
    pub(crate) fn until_released(count: u64) -> Self {
        Self { expiry_millis: NEVER, count: 0 }.with_count(count)
    }

    pub(crate) fn never_expires(self) -> bool {
        self.expiry_millis == NEVER
    }

    /// A record of one moment, to the nanosecond, that expires when it has passed.
    #[inline]
    pub(crate) fn from_moment(moment: Nanos) -> Self {
        let record = Self::new(moment, 0);
        Self { count: (record.expiry() - moment).0, ..record }
    }

    #[inline]
    pub(crate) fn moment(self) -> Nanos {
        self.expiry() - Nanos(self.count)
    }
}

/// How a live record fares when the table is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Ordinary = 0,
    /// Evicted last.
    Ban = 1,
    /// Never evicted.
    Pinned = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CellValue(pub(super) u128);

impl CellValue {
    pub(super) const EMPTY: Self = Self(0);

    #[inline]
    pub(super) fn new(fingerprint: Fingerprint, class: Class, record: Record) -> Self {
        Self(
            u128::from(fingerprint.0) << FINGERPRINT_SHIFT
                | (class as u128) << CLASS_SHIFT
                | u128::from(record.expiry_millis) << COUNT_BITS
                | u128::from(record.count),
        )
    }

    /// A claim expires, so that one left by a killed process is free again.
    pub(super) fn pending(fingerprint: Fingerprint, ticket: u64, now: Nanos) -> Self {
        let record = Record::new(now + Nanos::SECOND, ticket & Record::MAX_COUNT);
        Self(Self::new(fingerprint, Class::Ordinary, record).0 | 1 << PENDING_SHIFT)
    }

    #[inline]
    pub(crate) fn fingerprint(self) -> Fingerprint {
        Fingerprint((self.0 >> FINGERPRINT_SHIFT) as u64)
    }

    /// The top 32 bits of any cell with `fingerprint`.
    #[inline]
    pub(super) fn top_of(fingerprint: Fingerprint) -> u32 {
        (fingerprint.0 >> (96 - FINGERPRINT_SHIFT)) as u32
    }

    /// Whether this is the published cell of `fingerprint`, expired or not.
    #[inline]
    pub(super) fn holds(self, fingerprint: Fingerprint) -> bool {
        (self.0 >> PENDING_SHIFT) as u64 == fingerprint.0 << 1
    }

    pub(super) fn is_pending(self) -> bool {
        self.0 >> PENDING_SHIFT & 1 == 1
    }

    #[inline]
    pub(super) fn is_refused(self) -> bool {
        self.0 & REFUSED != 0
    }

    #[inline]
    pub(super) fn marked_refused(self) -> Self {
        Self(self.0 | REFUSED)
    }

    pub(crate) fn class(self) -> Class {
        match self.0 >> CLASS_SHIFT & 3 {
            0 => Class::Ordinary,
            1 => Class::Ban,
            _ => Class::Pinned,
        }
    }

    #[inline]
    pub(crate) fn record(self) -> Record {
        Record { expiry_millis: (self.0 >> COUNT_BITS) as u64 & NEVER, count: self.0 as u64 & Record::MAX_COUNT }
    }

    pub(super) fn with_record(self, record: Record) -> Self {
        Self(self.0 >> CLASS_SHIFT << CLASS_SHIFT | Self::new(Fingerprint(0), Class::Ordinary, record).0)
    }
}
