//! The names of keys in the store. They are part of the stored format: do not change them.

use std::fmt;
use std::rc::Rc;

use limit_traffic_core::RecordTag;
use ring::digest::{SHA256, digest};

const VERSION: &[u8] = b"v1:";

/// A key's text as every machine names it: the first 128 bits of its SHA-256.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Digest(pub [u8; 16]);

impl Digest {
    /// The digest of `text`.
    pub fn of(text: &[u8]) -> Self {
        let hash = digest(&SHA256, text);
        Self(std::array::from_fn(|index| hash.as_ref()[index]))
    }

    /// Reads the 32 hexadecimal digits that it is displayed as.
    pub fn parse(text: &str) -> Option<Self> {
        u128::from_str_radix(text, 16).ok().filter(|_| text.len() == 32).map(|bits| Self(bits.to_be_bytes()))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// One key's counts under one limit.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Name {
    /// The zone's name.
    pub zone: Rc<[u8]>,
    /// The key.
    pub digest: Digest,
    /// Which of its records.
    pub tag: RecordTag,
}

impl Name {
    /// The digest is the hash tag, so in a cluster all limits on one key are decided in one call.
    pub(crate) fn key(&self, prefix: &[u8]) -> Vec<u8> {
        use std::io::Write;
        let mut key = Vec::with_capacity(prefix.len() + self.zone.len() + 52);
        key.extend_from_slice(prefix);
        key.extend_from_slice(VERSION);
        // Writing to a vector cannot fail.
        let _ = write!(key, "{{{}}}:{:012x}:", self.digest, self.tag.bits());
        key.extend_from_slice(&self.zone);
        key
    }
}

/// A key that belongs to a whole zone. All of one zone lie in one hash slot.
pub(crate) fn zone_key(prefix: &[u8], zone: &[u8], purpose: &str) -> Vec<u8> {
    [prefix, VERSION, format!("{{{}}}:{purpose}:", Digest::of(zone)).as_bytes(), zone].concat()
}

/// The receipt of a call. In a cluster it lies in the hash slot of the `digest` that the call is about.
pub(crate) fn receipt_key(prefix: &[u8], digest: Option<Digest>, call: u64) -> Vec<u8> {
    let tag = digest.map_or_else(|| "0".into(), |digest| digest.to_string());
    [prefix, VERSION, format!("{{{tag}}}:receipt:{call:016x}").as_bytes()].concat()
}

/// A key that health checks write. `tag` moves it to another hash slot.
pub(crate) fn probe_key(prefix: &[u8], tag: u32) -> Vec<u8> {
    [prefix, VERSION, format!("{{{tag}}}:probe").as_bytes()].concat()
}
