//! A call of the API: as the host presents it, and as a zone's routes get it.

use std::rc::Rc;

use limit_traffic_core::internal::Query;

use super::steps::Pace;
use crate::zone::Zone;

/// An HTTP request to the API's location.
pub struct ApiRequest<'a> {
    /// Its method.
    pub method: &'a [u8],
    /// The client's address as text, after realip.
    pub client: &'a [u8],
    /// The value of one of nginx's variables, by its name. `None` if it is unset or unknown.
    pub variable: &'a dyn Fn(&'static str) -> Option<&'a [u8]>,
}

/// A call about one zone, which has been let in.
pub struct Call {
    pub zone: Rc<Zone>,
    /// The parameters that have yet to be taken.
    pub query: Query,
    /// The query as it was sent.
    pub args: Vec<u8>,
    /// The `limit_traffic_addr_prefix` of the API's own location.
    pub address_prefix: [u8; 2],
    pub pace: Pace,
}
