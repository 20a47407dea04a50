//! What a limit with `phase=accept` may say. It has only a connection to look at, and nothing can wait there.

use crate::{ConfigError, LimitDirective, Reviewer, Word, ZoneConfig, ZoneKind};

/// nginx's variables that have a value before the first byte of a request.
const VARIABLES: [&str; 20] = [
    "binary_remote_addr",
    "connection",
    "hostname",
    "limit_traffic_addr",
    "msec",
    "nginx_version",
    "pid",
    "proxy_protocol_addr",
    "proxy_protocol_port",
    "proxy_protocol_server_addr",
    "proxy_protocol_server_port",
    "remote_addr",
    "remote_port",
    "server_addr",
    "server_name",
    "server_port",
    "tcpinfo_rtt",
    "tcpinfo_rttvar",
    "time_iso8601",
    "time_local",
];
const VARIABLE_PREFIXES: [&str; 3] = ["geoip_", "limit_traffic_addr_", "proxy_protocol_tlv_"];

/// `may_delay` says that the limit has a `burst` which it does not pass at once.
pub fn check(
    limit: &LimitDirective,
    zone: &ZoneConfig,
    may_delay: bool,
    reviewer: &dyn Reviewer,
) -> Result<(), ConfigError> {
    if may_delay {
        return Err(ConfigError::WaitAtAccept);
    }
    if zone.store.is_some() && limit.kind != ZoneKind::Ban {
        return Err(ConfigError::StoreAtAccept(zone.name.clone()));
    }
    let is_known = |name: &Word| {
        VARIABLES.iter().any(|known| name.is(known))
            || VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
            || reviewer.is_derived_variable(name)
    };
    let unknown = limit.inputs(zone).flat_map(|expression| expression.text.variables()).find(|name| !is_known(name));
    unknown.map_or(Ok(()), |name| Err(ConfigError::VariableAtAccept(name)))
}
