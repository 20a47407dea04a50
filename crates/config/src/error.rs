//! Mistakes in the configuration, worded as nginx words its own.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::{Position, Word, ZoneKind};

/// Why a configuration is refused.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ConfigError {
    #[error("invalid {0} \"{1}\"")]
    Invalid(&'static str, Word),
    #[error("invalid {0} \"{1}\", it must be {2}")]
    Expected(&'static str, Word, &'static str),
    #[error("invalid value \"{1}\" in \"{0}\" directive, it must be {2}")]
    Setting(Word, Word, &'static str),
    #[error("invalid number of arguments in \"{0}\" directive")]
    ArgumentCount(Word),
    #[error("\"{0}\" must have \"{1}\" parameter")]
    Missing(Word, &'static str),
    #[error("\"{0}\" directive is duplicate")]
    Duplicate(Word),
    #[error("\"{0}\" directive is duplicate for zone \"{1}\"")]
    DuplicateLimit(Word, Word),
    #[error("\"{0}\" cannot be used with \"{1}\"")]
    Conflict(Word, Word),
    #[error("\"{0}\" needs the \"{1}\" parameter")]
    Needs(Word, &'static str),
    #[error("a request can wait in only one queue in a phase, but zone \"{0}\" has one beside zone \"{1}\"")]
    TwoQueues(Word, Word),
    #[error("\"{0}\" needs a \"ban\" parameter with several times, such as \"ban=1m,10m,1d\"")]
    NeedsLengths(Word),
    #[error("\"phase=accept\" is not allowed in a location, which is not known yet when a connection is accepted")]
    AcceptInLocation,
    #[error("\"phase=accept\" needs the default server of a listening address, since a connection names no other yet")]
    AcceptInOtherServer,
    #[error(
        "nothing can wait with \"phase=accept\", so a rate's \"burst\" needs \"nodelay\" and a conn limit has none"
    )]
    WaitAtAccept,
    #[error("\"phase=accept\" cannot wait for the store of zone \"{0}\"; only \"limit_traffic_ban\" can use it there")]
    StoreAtAccept(Word),
    #[error("\"${0}\" has no value with \"phase=accept\"; use addresses and ports, or \"geo\" and \"map\" over them")]
    VariableAtAccept(Word),
    #[error("\"${0}\" has no value with \"phase=rewrite\", which comes before the body is read")]
    BeforeBody(Word),
    #[error("\"${0}\" has no value until the response, so a limit can use it only in \"settle\"")]
    BeforeResponse(Word),
    #[error("\"${0}\" has no value in this location without \"{1}\"")]
    VariableNeeds(Word, &'static str),
    #[error("a location can read at most {0} fields of a body, with those that it inherits")]
    TooManyFields(usize),
    #[error(
        "zone \"{0}\" belongs to \"{1}\", and can be used elsewhere only if an address as its key is its only variable"
    )]
    ForeignZone(Word, &'static str),
    #[error("\"${0}\" has no value yet when a session is accepted; add \"phase=preread\"")]
    BeforePreread(Word),
    #[error("\"{0}\" cannot be used in \"stream\"")]
    NotInStream(Word),
    #[error("\"{0}\" needs the system's time zone database, which is not installed")]
    NoTimeZones(Word),
    #[error("zone \"{0}\" is too small")]
    ZoneTooSmall(Word),
    #[error("{0} \"{1}\" is already bound to key \"{2}\"")]
    ZoneExists(Word, Word, Word),
    #[error("unknown {0} \"{1}\"")]
    Unknown(&'static str, Word),
    #[error("\"{0}\" cannot use zone \"{1}\", which is declared by \"limit_traffic_{kind}_zone\"", kind = .2.name())]
    WrongKind(Word, Word, ZoneKind),
    #[error("\"{0}\" is already the state file of zone \"{1}\"")]
    StateFileShared(Word, Word),
    #[error("{0} \"{1}\" is already declared")]
    Exists(&'static str, Word),
    #[error("\"{0}\" cannot be used in a named location or one with a regular expression")]
    NeedsPrefix(Word),
    #[error("store \"{0}\" {1}")]
    Store(Word, limit_traffic_redis::ConfigError),
    #[error("cannot read \"{path}\" ({1})", path = .0.display())]
    Unreadable(PathBuf, Arc<io::Error>),
    #[error("out of memory")]
    NoMemory,
    /// The host has already written the reason.
    #[error("see the error above")]
    Logged,
    #[error("{0} in {1}")]
    At(Box<Self>, Position),
}

impl ConfigError {
    /// The error with the position of its directive, unless it has one already.
    pub fn at(self, position: &Position) -> Self {
        match self {
            Self::At(..) => self,
            _ => Self::At(Box::new(self), position.clone()),
        }
    }
}
