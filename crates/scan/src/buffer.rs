//! A buffer of fixed size, for a value that arrives in pieces.

use std::fmt;

/// Keeps the first `N` bytes that it is given, and counts them all.
#[derive(Clone, Copy)]
pub struct Buffer<const N: usize> {
    bytes: [u8; N],
    given: usize,
}

impl<const N: usize> Default for Buffer<N> {
    fn default() -> Self {
        Self { bytes: [0; N], given: 0 }
    }
}

impl<const N: usize> Buffer<N> {
    pub fn clear(&mut self) {
        self.given = 0;
    }

    pub fn push(&mut self, piece: &[u8]) {
        if let Some(free) = self.bytes.get_mut(self.given..) {
            let fitting = piece.len().min(free.len());
            free[..fitting].copy_from_slice(&piece[..fitting]);
        }
        self.given = self.given.saturating_add(piece.len());
    }

    /// How many bytes it was given, kept or not.
    pub fn given(&self) -> usize {
        self.given
    }

    /// The bytes that were kept.
    pub fn start(&self) -> &[u8] {
        &self.bytes[..self.given.min(N)]
    }

    /// The value, if all of it was kept.
    pub fn whole(&self) -> Option<&[u8]> {
        self.bytes.get(..self.given)
    }
}

impl<const N: usize> fmt::Debug for Buffer<N> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{}\"", self.start().escape_ascii())
    }
}

impl<const N: usize> PartialEq for Buffer<N> {
    fn eq(&self, other: &Self) -> bool {
        self.given == other.given && self.start() == other.start()
    }
}

impl<const N: usize> Eq for Buffer<N> {}
