//! nginx's variables, worked out from a log line.
//!
//! The `compiler` finds out ahead where each comes from, or why it cannot be known. A `request` then evaluates them.

mod compiler;
mod geo;
mod map;
mod names;
mod pattern;
mod request;
mod source;
mod split_clients;
mod template;

pub use compiler::Compiler;
pub use names::NameTable;
pub use pattern::Pattern;
pub use request::{Request, Scratch};
pub use source::Variables;
pub use template::{Gap, Resolver, Template};
