//! Where a variable's value comes from.

use super::geo::Geo;
use super::map::Map;
use super::split_clients::SplitClients;

/// A number is a field of the log in `Field`, and in the others the variable that the value is made from.
pub enum Source {
    Field(usize),
    /// It is empty until `set` or a named capture gives it a value.
    Assigned,
    Constant(Vec<u8>),
    Method,
    Protocol,
    RequestUri,
    Uri,
    Args,
    IsArgs,
    Argument(String),
    ServerName,
    Cookie(usize, String),
    Host(usize),
    BinaryAddress(usize),
    /// `$limit_traffic_addr`, or a form of it with its own prefix lengths.
    Network(usize, Option<[u8; 2]>),
    Map(Box<Map>),
    Geo(Box<Geo>),
    SplitClients(SplitClients),
}

/// All the variables that are used.
pub struct Variables {
    pub(super) sources: Vec<Source>,
    pub(super) is_escaped: bool,
    /// False if the log has `$uri`, which is decoded already.
    pub(super) has_request_uri: bool,
    /// The field with `$args`, where the log's paths lack them.
    pub(super) arguments: Option<usize>,
}
