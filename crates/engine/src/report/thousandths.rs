//! Numbers as stock nginx shows an excess.

use std::fmt;

/// Shown with three decimals.
pub struct Thousandths(pub u64);

impl fmt::Display for Thousandths {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}
