//! What can go wrong.

/// A pool has no more memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoMemory;

/// Why nginx must reject a configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConfError {
    /// The log already has the reason.
    Logged,
    /// A reason, which is logged as it is, at the level `emerg`.
    Message(String),
}

impl From<NoMemory> for ConfError {
    fn from(_: NoMemory) -> Self {
        // nginx logs every allocation that fails.
        Self::Logged
    }
}
