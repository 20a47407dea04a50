//! The table that all processes share: a flat array of 16-byte slots, in buckets of eight.
//!
//! Invariants:
//! - A fingerprint is published in at most one slot, which lies in one of its two buckets.
//! - A slot changes only by a compare-and-swap of all its bits, fingerprint included, so an update
//!   never lands on a slot that another key has taken.
//! - No step waits for another process, and one killed at any instruction leaves the table usable.
//!
//! Every access to a slot is `SeqCst`: inserts, and limiters that use two slots, write one slot and
//! then read another, and rely on all processes seeing those steps in one order.

mod entry;
mod handle;
mod insert;
mod layout;
mod scan;
mod slot;

pub(crate) use entry::Entry;
pub use handle::{Full, OnFull, Table};
pub use scan::Census;
pub(crate) use slot::Class;
pub use slot::Record;
