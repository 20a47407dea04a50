//! What a location ends up with, once it has inherited from the levels above it.

use limit_traffic_core::{Mode, Nanos};

use super::{BodyConfig, RefusalForm, StageSet};
use crate::Word;

/// The levels of the error log, gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum LogLevel {
    Alert,
    Critical,
    Error,
    Warn,
    Notice,
    Info,
}

/// Which response headers are sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Headers {
    pub retry_after: bool,
    pub x_ratelimit: bool,
    /// `X-RateLimit-Reset` is Unix time.
    pub epoch: bool,
    /// The keys for "remaining" and "reset" in the IETF `RateLimit` field.
    pub draft: Option<[char; 2]>,
}

/// What `limit_traffic_api` says.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct ApiOptions {
    /// The location's path, to which routes are relative.
    pub prefix: Word,
    pub write: bool,
    pub remote: bool,
}

/// A limit's directive, with the settings of the location where it applies.
#[derive(Clone, Copy, Debug)]
pub struct LocationLimit {
    /// An index into the configuration's limits.
    pub directive: usize,
    /// The status of its refusals.
    pub status: u16,
    /// The level at which its refusals are logged.
    pub log_level: LogLevel,
    /// The least time between two lines about one key, or zero.
    pub log_interval: Nanos,
    /// Whether it is a dry run or a peek. A variable `dry_run` may yet make it a dry run.
    pub mode: Mode,
    /// The limit is skipped if the request has had this pair of stage and kind.
    pub stage_bit: StageSet,
    /// The pairs that the request has had once this limit has applied.
    pub ends: StageSet,
}

/// A location's limits and settings.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Location {
    /// In the order in which their refusals count.
    pub limits: Vec<LocationLimit>,
    pub headers: Headers,
    pub refusal_form: RefusalForm,
    /// `None` if it reads no body.
    pub bodies: Option<BodyConfig>,
    /// The prefix lengths of `$limit_traffic_addr`, for IPv4 and IPv6.
    pub address_prefix: [u8; 2],
    pub api: Option<ApiOptions>,
}
