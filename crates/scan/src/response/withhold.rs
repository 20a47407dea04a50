//! Removes bytes from a stream in place, and holds those whose fate is not yet known.

use super::events::{Fate, MOST_HELD};
use crate::buffer::Buffer;

#[derive(Default)]
pub struct Withholder {
    held: Buffer<MOST_HELD>,
    is_given_up: bool,
}

impl Withholder {
    /// Has `step` decide on all of `chunk`, and returns how many of its first bytes go on.
    /// `step` must not leave more than [`MOST_HELD`] bytes undecided.
    pub fn filter(
        &mut self,
        chunk: &mut [u8],
        release: impl FnOnce(&[u8]),
        mut step: impl FnMut(&[u8]) -> (usize, Fate),
    ) -> usize {
        if std::mem::take(&mut self.is_given_up) {
            self.held.clear();
        }
        let mut release = Some(release);
        let (mut kept, mut decided, mut read) = (0, 0, 0);
        while read < chunk.len() {
            let (taken, fate) = step(&chunk[read..]);
            read += taken;
            if fate == Fate::Undecided {
                continue;
            }
            if fate == Fate::Pass {
                if let Some(release) = release.take_if(|_| self.held.given() > 0) {
                    release(self.held.start());
                }
                if kept < decided {
                    chunk.copy_within(decided..read, kept);
                }
                kept += read - decided;
            }
            self.held.clear();
            decided = read;
        }
        self.held.push(&chunk[decided..]);
        kept
    }

    /// Gives up what is held, once.
    pub fn give_up(&mut self) -> &[u8] {
        if std::mem::replace(&mut self.is_given_up, true) { b"" } else { self.held.start() }
    }
}
