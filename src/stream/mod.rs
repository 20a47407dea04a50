//! Limits on TCP connections and UDP sessions.

mod host;
mod phases;

pub use host::StreamHost;
pub use phases::{admit, admit_to_content};
