//! What the workers share about a rules file: its last good text, and its last error.
//!
//! A text goes into the cell that the current edition is not in, and is then announced by its number,
//! so a worker that is killed while it posts harms nothing.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use limit_traffic_core::internal::{Shared, TextCell};
use limit_traffic_core::{Clock, Nanos};
use limit_traffic_rules::MAX_FILE_BYTES;

use super::file::hash;
use crate::system::SystemClock;

const TEXT_WORDS: usize = TextCell::words_for(MAX_FILE_BYTES);
const ERROR_WORDS: usize = TextCell::words_for(1024);

#[derive(Clone, Copy)]
enum Field {
    /// Of the file as it was last dealt with.
    Signature,
    Edition,
    TextHash,
    LoadedAt,
    /// Until when a worker has the turn to look at the file.
    TakenUntil,
}

pub struct Board {
    fields: Shared<AtomicU64>,
    texts: Shared<AtomicU64>,
    error: Shared<AtomicU64>,
}

impl Board {
    pub fn new() -> io::Result<Self> {
        let fields = Shared::zeroed(Field::TakenUntil as usize + 1)?;
        Ok(Self { fields, texts: Shared::zeroed(2 * TEXT_WORDS)?, error: Shared::zeroed(ERROR_WORDS)? })
    }

    fn get(&self, field: Field) -> u64 {
        self.fields[field as usize].load(SeqCst)
    }

    fn set(&self, field: Field, value: u64) {
        self.fields[field as usize].store(value, SeqCst);
    }

    fn cell(&self, edition: u64) -> TextCell<'_> {
        TextCell(&self.texts[(edition % 2) as usize * TEXT_WORDS..][..TEXT_WORDS])
    }

    /// Edition 0 needs no cell: every worker inherits it from the master.
    pub fn begin(&self, signature: u64, text: &[u8]) {
        self.set(Field::TextHash, hash(text));
        self.set(Field::LoadedAt, SystemClock.unix().0 / Nanos::SECOND.0);
        self.set(Field::Signature, signature);
    }

    pub fn take_turn(&self, length: Nanos) -> bool {
        let now = SystemClock.now();
        let take = |until| (until <= now.0).then_some((now + length).0);
        self.fields[Field::TakenUntil as usize].fetch_update(SeqCst, SeqCst, take).is_ok()
    }

    pub fn extend_turn(&self, length: Nanos) {
        self.set(Field::TakenUntil, (SystemClock.now() + length).0);
    }

    pub fn has_seen(&self, signature: u64) -> bool {
        self.get(Field::Signature) == signature
    }

    pub fn has_text(&self, text: &[u8]) -> bool {
        self.get(Field::TextHash) == hash(text)
    }

    /// Returns the new edition's number.
    pub fn post(&self, signature: u64, text: &[u8]) -> u64 {
        let edition = self.edition() + 1;
        self.cell(edition).write(text);
        self.set(Field::Edition, edition);
        self.begin(signature, text);
        edition
    }

    /// Notes that the file with `signature` has been dealt with. True if `error` is news.
    pub fn conclude(&self, signature: u64, error: Option<&str>) -> bool {
        let before = self.error();
        TextCell(&self.error).write(error.unwrap_or_default().as_bytes());
        self.set(Field::Signature, signature);
        self.error() != before
    }

    pub fn edition(&self) -> u64 {
        self.get(Field::Edition)
    }

    /// `None` if two workers have posted at once, which has the file read again.
    pub fn text(&self, edition: u64) -> Option<Vec<u8>> {
        let text = self.cell(edition).read();
        if text.is_none() {
            self.set(Field::TextHash, 0);
            self.set(Field::Signature, 0);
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
