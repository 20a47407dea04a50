//! The table that all processes share: a flat array of 16-byte cells, in buckets of eight.
//!
//! Invariants:
//! - A fingerprint is published in at most one cell, which lies in one of its two buckets.
//! - A cell changes only by a compare-and-swap of all its bits, fingerprint included, so an update
//!   never lands on a cell that another key has taken.
//! - No step waits for another process, and one killed at any instruction leaves the table usable.
//!
//! Every access to a cell is `SeqCst`: inserts, and limiters that use two cells, write one cell and
//! then read another, and rely on all processes seeing those steps in one order.

mod cell;
mod entry;
mod handle;
mod insert;
mod layout;
mod scan;

pub(crate) use cell::Class;
pub use cell::Record;
pub(crate) use entry::Entry;
pub use handle::{Full, OnFull, Table};
pub use scan::Census;
