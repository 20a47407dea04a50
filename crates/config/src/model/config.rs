//! All that is declared at the top level.

use std::rc::Rc;

use super::{LimitDirective, StoreConfig, ZoneConfig};

/// The zones, stores and limits of one configuration. They name each other by their indices here.
#[derive(Default)]
pub struct Config {
    /// In written order.
    pub zones: Vec<Rc<ZoneConfig>>,
    /// In written order.
    pub stores: Vec<Rc<StoreConfig>>,
    /// The directives that apply a zone, at any level, in written order.
    pub limits: Vec<Rc<LimitDirective>>,
    /// Some location serves the API, so statistics are kept.
    pub has_api: bool,
    /// Some level has a `limit_traffic_log_interval`, so zones remember which keys they have logged.
    pub has_log_interval: bool,
    /// Some level has `limit_traffic_llm on`.
    pub has_llm: bool,
}
