//! From JSON text to drafts of rules.
//!
//! The readers follow the format and never skip a value, so nesting that the format does not have is refused
//! at its first bracket.

mod cursor;
mod document;
mod limit;
mod nogo;
mod rule;
mod token;

pub use cursor::Cursor;
pub use document::{Document, Progress};
