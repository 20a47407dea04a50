//! The directives, read into a checked configuration.
//!
//! A host splits the text into [`Directive`]s, and gives each to a [`Builder`] with the [`Level`] at which it
//! stands. The builder then yields the [`Config`], and each level inherits from the one above it.

#![forbid(unsafe_code)]

mod accept;
mod bodies;
mod builder;
mod directive;
mod error;
mod files;
mod level;
mod loader;
mod model;
mod read;
mod settings;
mod stream;
mod warnings;
mod word;

pub use builder::{Builder, Needs};
pub use directive::{Block, Context, Directive};
pub use error::ConfigError;
pub use level::Level;
pub use loader::{Loader, Reviewer};
pub use model::*;
pub use read::{DIRECTIVES, DirectiveSpec};
pub use word::{Position, Word};
