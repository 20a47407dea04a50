//! What only the host knows.

use std::fmt;
use std::path::PathBuf;

use crate::{Block, ConfigError, Position, Word, ZoneConfig};

/// The host's side of checking a configuration, once all of it has been read.
pub trait Reviewer {
    /// Whether `http` derives this variable from others, as `map` and `geo` do.
    fn is_derived_variable(&self, name: &Word) -> bool;

    /// Tells the operator of something that is valid, but can hardly be meant.
    fn warn(&mut self, position: &Position, message: fmt::Arguments<'_>);
}

/// The host's side of reading a directive.
pub trait Loader {
    /// The block that is being read.
    fn block(&self) -> Block;

    /// Prepares `text` for evaluation, and gives it a number. It is called once for each distinct text in a block,
    /// and no two calls may give the same number.
    fn compile(&mut self, text: &Word) -> Result<usize, ConfigError>;

    /// The path of a file that the host writes: relative to its prefix, like a log.
    fn data_path(&self, name: &Word) -> PathBuf;

    /// The path of a file that the host reads: relative to the configuration, like a certificate.
    fn settings_path(&self, name: &Word) -> PathBuf;

    /// The least size of a zone, in bytes.
    fn smallest_zone(&self) -> usize;

    /// The path of the location being read, or `None` if it has a name or a regular expression.
    fn location_path(&self) -> Option<Word>;

    /// Whether a location is being read, and not `http` or a server.
    fn is_in_location(&self) -> bool;

    /// Whether the location being read is a `location =`.
    fn is_exact_location(&self) -> bool;

    /// Tells the host of a variable that holds a field of a body. Several levels may declare the same one.
    fn declare_field(&mut self, variable: &Word) -> Result<(), ConfigError>;

    /// Tells the host of a zone, so that it can set memory aside. `index` is its place in the configuration's zones.
    fn declare_zone(&mut self, index: usize, zone: &ZoneConfig) -> Result<(), ConfigError>;
}
