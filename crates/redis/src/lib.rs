//! Limits that machines share through Redis or Valkey. Only the nginx module uses this crate, and
//! its items may change in any release. What it stores may not: `docs/formats.md` has the format.
//!
//! A [`Client`] lives on an event loop that must not block. It gathers [`Op`]s into script calls,
//! which a thread of its own sends, and runs their callbacks back on the loop.

#![forbid(unsafe_code)]

mod bans;
mod batch;
mod chores;
mod client;
mod config;
mod name;
mod op;
mod queue;
mod receipt;
mod script;
mod slots;
#[cfg(test)]
mod tests;
mod thread;
mod window;

pub use bans::{BanChange, BanNews, BanWrite, BansWritten};
pub use client::{Client, Event};
pub use config::{Config, ConfigError, Layout};
pub use name::{Digest, Name};
pub use op::{Action, Answer, Op};
pub use receipt::{CORRECT_AFTER, Correction, Trace, Unanswered};
