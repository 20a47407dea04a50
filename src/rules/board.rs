//! What the workers share about a rules file: its last good text, and its last error.
//!
//! A new text goes into the cell that the current edition is not in, as a candidate that all workers
//! parse at once. If it is good, it is announced by one word: its hash, with the cell in the lowest
//! bit. So a worker that is killed while it posts harms nothing.
//! A stalled one may post late, or into another's text. What is known of the file is therefore noted
//! together with the edition, and a mismatch has the file read again.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use limit_traffic_core::internal::{Shared, TextCell};
use limit_traffic_core::{Clock, Nanos};
use limit_traffic_rules::MAX_FILE_BYTES;

use super::file::hash;
use crate::system::SystemClock;

const TEXT_WORDS: usize = TextCell::words_for(MAX_FILE_BYTES);
/// Room for the longest path and its cause.
const ERROR_WORDS: usize = TextCell::words_for(8192);

#[derive(Clone, Copy)]
enum Field {
    Edition,
    /// The edition that is being checked, or 0.
    Candidate,
    /// A hash of the file's signature when it was last dealt with, and of the edition that resulted.
    Seen,
    /// An edition whose cell holds some other text.
    Spoilt,
    ErrorHash,
    LoadedAt,
    /// Until when a worker has the turn to look at the file.
    TakenUntil,
}

pub struct Board {
    fields: Shared<AtomicU64>,
    texts: Shared<AtomicU64>,
    error: Shared<AtomicU64>,
}

fn is_text_of(edition: u64, text: &[u8]) -> bool {
    hash(text) >> 1 == edition >> 1
}

impl Board {
    pub fn new() -> io::Result<Self> {
        let fields = Shared::zeroed(Field::TakenUntil as usize + 1)?;
        Ok(Self { fields, texts: Shared::zeroed(2 * TEXT_WORDS)?, error: Shared::zeroed(ERROR_WORDS)? })
    }

    fn get(&self, field: Field) -> u64 {
        self.fields[field as usize].load(SeqCst)
    }

    /// Returns what it held.
    fn set(&self, field: Field, value: u64) -> u64 {
        self.fields[field as usize].swap(value, SeqCst)
    }

    fn cell(&self, edition: u64) -> TextCell<'_> {
        TextCell(&self.texts[(edition & 1) as usize * TEXT_WORDS..][..TEXT_WORDS])
    }

    pub fn take_turn(&self, length: Nanos) -> bool {
        let now = SystemClock.now();
        let take = |until| (until <= now.0).then_some((now + length).0);
        self.fields[Field::TakenUntil as usize].fetch_update(SeqCst, SeqCst, take).is_ok()
    }

    pub fn extend_turn(&self, length: Nanos) {
        self.set(Field::TakenUntil, (SystemClock.now() + length).0);
    }

    pub fn end_turn(&self) {
        self.set(Field::TakenUntil, 0);
    }

    pub fn has_seen(&self, signature: u64) -> bool {
        self.get(Field::Seen) == hash((Some(signature), self.edition()))
    }

    /// The current edition, if this is its text.
    pub fn edition_of(&self, text: &[u8]) -> Option<u64> {
        Some(self.edition()).filter(|edition| *edition != self.get(Field::Spoilt) && is_text_of(*edition, text))
    }

    /// Makes `text` the candidate, and returns its edition.
    pub fn propose(&self, text: &[u8]) -> u64 {
        let edition = (hash(text) & !1) | (!self.edition() & 1);
        self.cell(edition).write(text);
        self.set(Field::Candidate, edition);
        edition
    }

    /// `None` also once the worker that proposed it has lost its turn, as by being killed.
    pub fn candidate(&self) -> Option<u64> {
        let is_open = |edition: &u64| ![0, self.edition()].contains(edition);
        Some(self.get(Field::Candidate)).filter(is_open).filter(|_| SystemClock.now().0 < self.get(Field::TakenUntil))
    }

    /// Makes a proposed edition the current one. False if a quicker worker has done so.
    pub fn announce(&self, edition: u64) -> bool {
        self.set(Field::Spoilt, 0);
        self.set(Field::LoadedAt, SystemClock.unix().0 / Nanos::SECOND.0);
        self.set(Field::Edition, edition) != edition
    }

    /// Notes that the file with `signature` leaves `edition` in force; without one it will be read again.
    /// True if `error` is news.
    pub fn conclude(&self, signature: Option<u64>, edition: u64, error: Option<&str>) -> bool {
        self.set(Field::Candidate, 0);
        TextCell(&self.error).write(error.unwrap_or_default().as_bytes());
        self.set(Field::Seen, hash((signature, edition)));
        self.set(Field::ErrorHash, hash(error)) != hash(error)
    }

    pub fn edition(&self) -> u64 {
        self.get(Field::Edition)
    }

    /// `None` if it has been overwritten, which has the file read again.
    pub fn text(&self, edition: u64) -> Option<Vec<u8>> {
        let text = self.cell(edition).read().filter(|text| is_text_of(edition, text));
        if text.is_none() && self.set(Field::Spoilt, edition) != edition {
            self.set(Field::Seen, 0);
        }
        text
    }

    pub fn loaded_at(&self) -> u64 {
        self.get(Field::LoadedAt)
    }

    pub fn error(&self) -> Option<String> {
        TextCell(&self.error)
            .read()
            .filter(|text| !text.is_empty())
            .map(|text| String::from_utf8_lossy(&text).into_owned())
    }
}
