//! A request that may not go on.

use std::fmt;
use std::time::Duration;

/// Why a request was refused. None of its limits was charged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The index of the first charge that was refused.
    pub by: usize,
    /// When to try again. `None` if that depends on other requests, or a cost is above its quota.
    pub retry_after: Option<Duration>,
    /// Whether any of the request's keys is banned.
    pub is_banned: bool,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.is_banned { "banned" } else { "over the limit" })?;
        self.retry_after.map_or(Ok(()), |retry| write!(out, ", retry in {retry:.1?}"))
    }
}

impl std::error::Error for Refusal {}
