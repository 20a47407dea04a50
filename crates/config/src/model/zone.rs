//! What the directives that end in `_zone` declare.

use std::path::PathBuf;

use limit_traffic_core::internal::BanPolicy;
use limit_traffic_core::{Algorithm, OnFull, Quota, Rate};

use super::{Expression, Value};
use crate::{Position, Word};

/// Which pair of directives a limit comes from, in the order in which refusals count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum ZoneKind {
    Req,
    Conn,
    Count,
    Rules,
}

impl ZoneKind {
    /// Every kind, in order.
    pub const ALL: [Self; 4] = [Self::Req, Self::Conn, Self::Count, Self::Rules];

    /// The word for it in the names of directives.
    pub fn name(self) -> &'static str {
        match self {
            Self::Req => "req",
            Self::Conn => "conn",
            Self::Count => "count",
            Self::Rules => "rules",
        }
    }
}

/// Something about a request that rules can test, and count by.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Attribute {
    pub name: String,
    pub value: Expression,
}

/// What a zone counts, and by which key.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum ZoneSpec {
    Req {
        key: Expression,
        rate: Value<Rate>,
    },
    Conn {
        key: Expression,
    },
    /// A variable `limit` takes the place of the quota's.
    Count {
        key: Expression,
        quota: Quota,
        limit: Option<Expression>,
    },
    Rules {
        file: PathBuf,
        attributes: Vec<Attribute>,
    },
}

#[allow(missing_docs)]
impl ZoneSpec {
    pub fn kind(&self) -> ZoneKind {
        match self {
            Self::Req { .. } => ZoneKind::Req,
            Self::Conn { .. } => ZoneKind::Conn,
            Self::Count { .. } => ZoneKind::Count,
            Self::Rules { .. } => ZoneKind::Rules,
        }
    }

    /// `None` in a rules zone, where each rule has its own.
    pub fn key(&self) -> Option<&Expression> {
        match self {
            Self::Req { key, .. } | Self::Conn { key } | Self::Count { key, .. } => Some(key),
            Self::Rules { .. } => None,
        }
    }

    /// Whether its records are of a kind that is never evicted.
    pub fn is_pinned(&self) -> bool {
        match self {
            Self::Conn { .. } => true,
            Self::Count { quota, .. } => quota.algorithm() == Algorithm::Log,
            Self::Req { .. } | Self::Rules { .. } => false,
        }
    }

    /// Whether it may count requests in progress.
    pub fn has_slots(&self) -> bool {
        matches!(self, Self::Conn { .. } | Self::Rules { .. })
    }
}

/// How a variable writes a client's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressForm {
    /// As 4 or 16 bytes.
    Binary,
    /// As `$remote_addr`.
    Text,
    /// As `Text`, but never a unix socket.
    ProxyProtocol,
    /// As `$limit_traffic_addr`.
    Network,
}

impl AddressForm {
    /// `None` unless the expression is one variable that holds an address.
    pub fn of(expression: &Expression) -> Option<Self> {
        match expression.text.lone_variable()? {
            b"binary_remote_addr" => Some(Self::Binary),
            b"remote_addr" | b"realip_remote_addr" => Some(Self::Text),
            b"proxy_protocol_addr" => Some(Self::ProxyProtocol),
            b"limit_traffic_addr" => Some(Self::Network),
            _ => None,
        }
    }
}

/// A zone, with its options.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct ZoneConfig {
    pub name: Word,
    /// In bytes.
    pub size: usize,
    pub spec: ZoneSpec,
    pub on_full: OnFull,
    pub ban: Option<BanPolicy>,
    /// With its links followed.
    pub state_file: Option<PathBuf>,
    /// The store's name. The finished configuration has such a store.
    pub store: Option<Word>,
    /// The most units that one call to the store takes, or 0 to ask it each time.
    pub lease: u64,
    pub top: usize,
    /// The directive's name and parameters, as written.
    pub written: Vec<Word>,
    pub position: Position,
}
