//! `state_file=`: a zone's table in a mapped file.

mod file;
mod format;
mod stamp;

pub use file::{StateFile, StateFileError};
