//! Reads configurations from text, with a host that only takes notes.

mod errors;
mod files;
mod host;
mod inheritance;
mod limits;
mod zones;
