//! What the directives that end in `_zone` declare.

use std::path::PathBuf;

use limit_traffic_core::internal::BanPolicy;
use limit_traffic_core::{Algorithm, Nanos, OnFull, Rate};

use super::{AddressForm, Expression, QuotaSpec, Value};
use crate::{Block, Position, Word};

/// Which directive a limit comes from, in the order in which refusals count.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum ZoneKind {
    /// `limit_traffic_ban` has no zones of its own, and may name one of any kind.
    Ban,
    Req,
    Conn,
    Count,
    Rules,
    Bandwidth,
}

impl ZoneKind {
    /// Every kind, in order.
    pub const ALL: [Self; 6] = [Self::Ban, Self::Req, Self::Conn, Self::Count, Self::Rules, Self::Bandwidth];

    /// The word for it in the names of directives.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ban => "ban",
            Self::Req => "req",
            Self::Conn => "conn",
            Self::Count => "count",
            Self::Rules => "rules",
            Self::Bandwidth => "bandwidth",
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
    Count {
        key: Expression,
        quota: QuotaSpec,
    },
    Rules {
        file: PathBuf,
        attributes: Vec<Attribute>,
    },
    /// `rate` is in bytes a second.
    Bandwidth {
        key: Expression,
        rate: Value<u64>,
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
            Self::Bandwidth { .. } => ZoneKind::Bandwidth,
        }
    }

    /// `None` in a rules zone, where each rule has its own.
    pub fn key(&self) -> Option<&Expression> {
        match self {
            Self::Req { key, .. } | Self::Conn { key } | Self::Count { key, .. } | Self::Bandwidth { key, .. } => {
                Some(key)
            }
            Self::Rules { .. } => None,
        }
    }

    /// `None` unless the key is one variable that holds an address.
    pub fn address_form(&self) -> Option<AddressForm> {
        self.key().and_then(AddressForm::of)
    }

    /// Its key, or else its attributes.
    pub fn names(&self) -> impl Iterator<Item = &Expression> {
        let attributes = if let Self::Rules { attributes, .. } = self { attributes.as_slice() } else { &[] };
        self.key().into_iter().chain(attributes.iter().map(|attribute| &attribute.value))
    }

    /// The value whose different ones it counts, if it has `distinct=`.
    pub fn distinct(&self) -> Option<&Expression> {
        if let Self::Count { quota, .. } = self { quota.distinct.as_ref() } else { None }
    }

    /// Whether its records are of a kind that is never evicted.
    pub fn is_pinned(&self) -> bool {
        match self {
            Self::Conn { .. } => true,
            Self::Count { quota, .. } => quota.quota.algorithm() == Algorithm::Log,
            Self::Req { .. } | Self::Rules { .. } | Self::Bandwidth { .. } => false,
        }
    }

    /// Whether it may have quotas.
    pub fn has_quotas(&self) -> bool {
        matches!(self, Self::Count { .. } | Self::Rules { .. })
    }

    /// Whether it may count requests in progress.
    pub fn has_slots(&self) -> bool {
        matches!(self, Self::Conn { .. } | Self::Rules { .. })
    }
}

/// Bans that get longer each time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BanGrowth {
    /// A key's bans take these in turn, and the last repeats.
    pub lengths: Vec<Nanos>,
    /// A key starts over after this long without a ban.
    pub memory: Nanos,
}

/// A zone, with its options.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct ZoneConfig {
    pub name: Word,
    /// Where it is declared, and so whose variables it has.
    pub block: Block,
    /// In bytes.
    pub size: usize,
    pub spec: ZoneSpec,
    pub on_full: OnFull,
    pub ban: Option<BanPolicy>,
    /// Only if `ban=` has several lengths.
    pub ban_growth: Option<BanGrowth>,
    /// Names are percent-decoded, trimmed and lowercased before they are used.
    pub normalizes: bool,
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
