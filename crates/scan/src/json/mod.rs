//! A JSON parser that takes its input in pieces, and hands on strings in pieces too.
//!
//! The incremental parsers on crates.io gather each string whole, so that their memory grows with
//! the longest prompt or attachment.

mod number;
mod parser;
mod search;
mod skip;
mod string;
mod trail;
mod visitor;

pub use parser::{DEEPEST, Parser};
pub use trail::Trail;
pub use visitor::{Fault, Kind, LONGEST_NAME, Visitor};
