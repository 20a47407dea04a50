//! What the workers share about a rules file: its last good text, and its last error.
//!
//! A new text goes into the buffer that the current version is not in, as a candidate that all workers
//! parse at once. If it is good, it is announced by one word: its hash, with the buffer in the lowest
//! bit. So a worker that is killed while it posts harms nothing.
//! A stalled one may post late, or into another's text. What is known of the file is therefore noted
//! together with the version, and a mismatch has the file read again.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::{Shared, TextBuffer};
use limit_traffic_rules::MAX_FILE_BYTES;

use super::file::hash;
use crate::schedule::Schedule;

const TEXT_WORDS: usize = TextBuffer::words_for(MAX_FILE_BYTES);
/// Room for the longest path and its cause.
const ERROR_WORDS: usize = TextBuffer::words_for(8192);

#[derive(Clone, Copy)]
enum Field {
    Version,
    /// The version that is being checked, or 0.
    Candidate,
    /// A hash of the file's signature when it was last dealt with, and of the version that resulted.
    Seen,
    /// A version whose buffer holds some other text.
    Spoilt,
    ErrorHash,
    LoadedAt,
    /// Until when a worker has claimed the right to look at the file.
    ClaimedUntil,
}

pub struct SharedRulesFile {
    fields: Shared<AtomicU64>,
    texts: Shared<AtomicU64>,
    error: Shared<AtomicU64>,
}

fn is_text_of(version: u64, text: &[u8]) -> bool {
    hash(text) >> 1 == version >> 1
}

impl SharedRulesFile {
    pub fn new() -> io::Result<Self> {
        let fields = Shared::zeroed(Field::ClaimedUntil as usize + 1)?;
        Ok(Self { fields, texts: Shared::zeroed(2 * TEXT_WORDS)?, error: Shared::zeroed(ERROR_WORDS)? })
    }

    fn get(&self, field: Field) -> u64 {
        self.fields[field as usize].load(SeqCst)
    }

    /// Returns what it held.
    fn set(&self, field: Field, value: u64) -> u64 {
        self.fields[field as usize].swap(value, SeqCst)
    }

    fn buffer(&self, version: u64) -> TextBuffer<'_> {
        TextBuffer(&self.texts[(version & 1) as usize * TEXT_WORDS..][..TEXT_WORDS])
    }

    pub fn claim_check(&self, now: Nanos, length: Nanos) -> bool {
        Schedule(&self.fields[Field::ClaimedUntil as usize]).claim(now, length)
    }

    pub fn extend_claim(&self, until: Nanos) {
        self.set(Field::ClaimedUntil, until.0);
    }

    pub fn end_claim(&self) {
        self.set(Field::ClaimedUntil, 0);
    }

    pub fn has_seen(&self, signature: u64) -> bool {
        self.get(Field::Seen) == hash((Some(signature), self.version()))
    }

    /// The current version, if this is its text.
    pub fn version_of(&self, text: &[u8]) -> Option<u64> {
        Some(self.version()).filter(|version| *version != self.get(Field::Spoilt) && is_text_of(*version, text))
    }

    /// Makes `text` the candidate, and returns its version.
    pub fn propose(&self, text: &[u8]) -> u64 {
        let version = (hash(text) & !1) | (!self.version() & 1);
        self.buffer(version).write(text);
        self.set(Field::Candidate, version);
        version
    }

    /// `None` also once the worker that proposed it has lost its claim, as by being killed.
    pub fn candidate(&self, now: Nanos) -> Option<u64> {
        let is_open = |version: &u64| ![0, self.version()].contains(version);
        Some(self.get(Field::Candidate)).filter(is_open).filter(|_| now.0 < self.get(Field::ClaimedUntil))
    }

    /// Makes a proposed version the current one. False if a quicker worker has done so.
    pub fn announce(&self, version: u64, unix: Nanos) -> bool {
        self.set(Field::Spoilt, 0);
        self.set(Field::LoadedAt, unix.0 / Nanos::SECOND.0);
        self.set(Field::Version, version) != version
    }

    /// Notes that the file with `signature` leaves `version` in force; without one it will be read again.
    /// True if `error` is news.
    pub fn conclude(&self, signature: Option<u64>, version: u64, error: Option<&str>) -> bool {
        self.set(Field::Candidate, 0);
        TextBuffer(&self.error).write(error.unwrap_or_default().as_bytes());
        self.set(Field::Seen, hash((signature, version)));
        self.set(Field::ErrorHash, hash(error)) != hash(error)
    }

    pub fn version(&self) -> u64 {
        self.get(Field::Version)
    }

    /// `None` if it has been overwritten, which has the file read again.
    pub fn text(&self, version: u64) -> Option<Vec<u8>> {
        let text = self.buffer(version).read().filter(|text| is_text_of(version, text));
        if text.is_none() && self.set(Field::Spoilt, version) != version {
            self.set(Field::Seen, 0);
        }
        text
    }

    pub fn loaded_at(&self) -> u64 {
        self.get(Field::LoadedAt)
    }

    pub fn error(&self) -> Option<String> {
        TextBuffer(&self.error)
            .read()
            .filter(|text| !text.is_empty())
            .map(|text| String::from_utf8_lossy(&text).into_owned())
    }
}
