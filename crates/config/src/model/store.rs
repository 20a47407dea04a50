//! What `limit_traffic_store` declares.

use crate::Word;

/// What becomes of a limit while its store fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    /// It is enforced on this machine alone.
    Local,
    /// It admits every request.
    Allow,
    /// It refuses every request.
    Reject,
}

impl OnError {
    /// The name in configurations.
    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Allow => "allow",
            Self::Reject => "reject",
        }
    }
}

/// A Redis or Valkey store.
#[allow(missing_docs)]
pub struct StoreConfig {
    pub name: Word,
    pub on_error: OnError,
    pub client: limit_traffic_redis::Config,
}
