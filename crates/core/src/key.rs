//! From a key's text to the fingerprints under which the table keeps its records.
//!
//! These derivations are part of the state file format and of Redis key names: do not change them.

const BITS: u32 = 48;
const MASK: u64 = (1 << BITS) - 1;

/// Who is limited: 48 bits of a key's text, hashed under a table's secret by
/// [`Table::key`](crate::Table::key).
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Key(u64);

impl Key {
    /// The key that [`bits`](Self::bits) came from.
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits & MASK)
    }

    /// A number that names the key without giving its text away.
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// Reversible, so that a scan of the table can name the keys that are banned.
    #[inline]
    pub(crate) fn fingerprint(self, tag: RecordTag) -> Fingerprint {
        Fingerprint((self.0 ^ tag.bits()).max(1))
    }
}

/// What a record says about its key. One key's records with different tags never meet.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct RecordTag(u64);

impl RecordTag {
    /// The tag with this name.
    pub const fn named(name: &str) -> Self {
        let (mut tag, mut rest) = (Self(0), name.as_bytes());
        while let [byte, tail @ ..] = rest {
            (tag, rest) = (tag.with(*byte as u64), tail);
        }
        tag
    }

    /// This tag narrowed by a parameter, such as the length of a window.
    pub const fn with(self, parameter: u64) -> Self {
        let mixed = (self.0 ^ parameter).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(mixed ^ (mixed >> 31))
    }

    /// 48 bits that tell this tag from others.
    pub const fn bits(self) -> u64 {
        self.0 >> (u64::BITS - BITS)
    }
}

/// A record's name in the table: 48 bits, never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(pub(crate) u64);

impl Fingerprint {
    pub(crate) fn key(self, tag: RecordTag) -> Key {
        Key(self.0 ^ tag.bits())
    }

    /// The two buckets, of `count`, that may hold the record.
    #[inline]
    pub(crate) fn buckets(self, count: usize) -> [usize; 2] {
        let scale = |hash: u64| ((u128::from(hash) * count as u128) >> u64::BITS) as usize;
        [scale(self.0 << (u64::BITS - BITS)), scale(self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15))]
    }
}
