//! Rows of counters.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::Shared;
use crate::sync::AtomicU64;

const WORDS_IN_LINE: usize = 8;

/// Rows of `N` counters, which wrap around. Only rows in use take memory.
#[derive(Clone)]
pub struct Counters<const N: usize, const STRIPES: usize>(Shared<AtomicU64>);

impl<const N: usize, const STRIPES: usize> Counters<N, STRIPES> {
    const STRIDE: usize = N.next_multiple_of(WORDS_IN_LINE);

    /// That many rows of zeroes.
    pub fn new(rows: usize) -> io::Result<Self> {
        Shared::zeroed(rows * STRIPES * Self::STRIDE).map(Self)
    }

    /// Adds to a counter, as the process with the number `writer`.
    #[inline]
    pub fn add(&self, writer: usize, row: usize, counter: usize, amount: u64) {
        if let Some(word) = self.0.get((row * STRIPES + writer % STRIPES) * Self::STRIDE + counter) {
            word.fetch_add(amount, Relaxed);
        }
    }

    /// A row's totals.
    pub fn read(&self, row: usize) -> [u64; N] {
        let stripes = || self.0.chunks(Self::STRIDE).skip(row * STRIPES).take(STRIPES);
        std::array::from_fn(|counter| stripes().map(|stripe| stripe[counter].load(Relaxed)).fold(0, u64::wrapping_add))
    }
}
