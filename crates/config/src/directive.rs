//! A directive as it is written.

use crate::{Position, Word};

/// One directive, split into words.
#[derive(Clone, Debug)]
pub struct Directive {
    /// The first word.
    pub name: Word,
    /// The words after the name.
    pub arguments: Vec<Word>,
    /// Where the words end, which is before any block.
    pub position: Position,
    /// The lines of its block, if it has one.
    pub block: Vec<Directive>,
}

/// The blocks of nginx's configuration that can have limits.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Block {
    Http,
    Stream,
}

impl Block {
    /// Its name in a configuration.
    pub fn name(self) -> &'static str {
        if self == Self::Http { "http" } else { "stream" }
    }
}

/// Where a directive may stand. The host enforces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// In `http`, with at least one argument.
    Http,
    /// In `http`, with at least one argument and a block of its own.
    HttpBlock,
    /// In `location`, with any number of arguments.
    Location,
    /// In `http`, `server` and `location`, with at least one argument.
    Anywhere,
}
