//! Bytes that any process may overwrite while others read: a checksum, a length, and the bytes.
//!
//! There is no lock for a killed writer to leave behind. A torn text fails its checksum.

use std::sync::atomic::Ordering::Relaxed;

use crate::RecordTag;
use crate::sync::AtomicU64;

const HEADER_WORDS: usize = 2;
const WORD: usize = size_of::<u64>();

/// Some words of shared memory, used for one text.
#[derive(Clone, Copy)]
pub struct TextBuffer<'a>(pub &'a [AtomicU64]);

impl TextBuffer<'_> {
    /// The words that a buffer for this many bytes has.
    pub const fn words_for(bytes: usize) -> usize {
        HEADER_WORDS + bytes.div_ceil(WORD)
    }

    /// Writes as much of `text` as fits.
    pub fn write(self, text: &[u8]) {
        let [checksum, length, words @ ..] = self.0 else { return };
        let text = &text[..text.len().min(words.len() * WORD)];
        let mut sum = RecordTag::named("text").with(text.len() as u64);
        for (word, bytes) in words.iter().zip(text.chunks(WORD)) {
            let mut padded = [0; WORD];
            padded[..bytes.len()].copy_from_slice(bytes);
            word.store(u64::from_le_bytes(padded), Relaxed);
            sum = sum.with(u64::from_le_bytes(padded));
        }
        length.store(text.len() as u64, Relaxed);
        checksum.store(sum.bits(), Relaxed);
    }

    /// `None` if it was never written, or is being overwritten.
    pub fn read(self) -> Option<Vec<u8>> {
        let [checksum, length, words @ ..] = self.0 else { return None };
        let length = length.load(Relaxed) as usize;
        let words = words.get(..length.div_ceil(WORD))?;
        let (mut text, mut sum) =
            (Vec::with_capacity(words.len() * WORD), RecordTag::named("text").with(length as u64));
        for word in words.iter().map(|word| word.load(Relaxed)) {
            text.extend_from_slice(&word.to_le_bytes());
            sum = sum.with(word);
        }
        text.truncate(length);
        (sum.bits() == checksum.load(Relaxed)).then_some(text)
    }
}
