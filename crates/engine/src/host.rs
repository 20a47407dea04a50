//! What the engine needs of the thing that it limits.

use std::fmt;
use std::net::IpAddr;

use limit_traffic_config::{Expression, LogLevel};
use limit_traffic_core::{Clock, Nanos};

use crate::arena::{Arena, NoMemory};

/// Tells a request from the subrequests that share its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId(pub usize);

impl RequestId {
    /// The client's own request.
    pub const MAIN: Self = Self(0);
}

/// One try at getting a request's response from an upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// The upstream's status, or the one that stands for its failure.
    Answered(u16),
    /// It has sent no header yet.
    Unanswered,
    /// It was not asked.
    Cached,
}

/// A request, or anything else that limits apply to. `'r` is the life of its memory.
pub trait Host<'r>: Clock + Copy {
    /// Where its memory comes from.
    type Arena: Arena<'r>;

    /// The memory that it shares with its subrequests.
    fn arena(self) -> Self::Arena;

    /// The expression's text for this request. A variable that is not found is empty.
    fn evaluate(self, expression: &Expression) -> Result<&'r [u8], NoMemory>;

    /// The client's address, from which `$limit_traffic_addr` is made.
    fn address(self) -> Option<IpAddr>;

    /// Which request of its session this is.
    fn id(self) -> RequestId;

    /// What [`Runtime::unpark`](crate::Runtime::unpark) knows it by, among all of this worker's requests.
    fn token(self) -> u64;

    /// Its attempts so far, the oldest first.
    fn attempts(self) -> impl Iterator<Item = Attempt>;

    /// How long ago it began.
    fn age(self) -> Nanos;

    /// Whether its log takes lines of this level.
    fn logs(self, level: LogLevel) -> bool;

    /// Writes a line about it. Text from outside comes escaped.
    fn log(self, level: LogLevel, message: fmt::Arguments<'_>);
}
