//! What a limit in `stream` may say, and which zones the two blocks can share.

use crate::{Block, ConfigError, LimitDirective, Stage, ZoneConfig};

pub fn check(limit: &LimitDirective, block: Block, zone: &ZoneConfig) -> Result<(), ConfigError> {
    if zone.block != block && !is_shareable(zone) {
        return Err(ConfigError::ForeignZone(zone.name.clone(), zone.block.name()));
    }
    let mut variables = limit.inputs(zone).flat_map(|expression| expression.text.variables());
    match variables.find(|name| name.starts_with(b"ssl_")) {
        Some(name) if block == Block::Stream && limit.is_decided_in(Stage::Access) => {
            Err(ConfigError::BeforePreread(name))
        }
        _ => Ok(()),
    }
}

/// A block can evaluate only its own variables, and the client's address.
fn is_shareable(zone: &ZoneConfig) -> bool {
    let is_address = zone.spec.address_form().is_some()
        && zone.spec.key().is_some_and(|key| !key.text.has_variable("realip_remote_addr"));
    is_address && !zone.written.iter().any(|parameter| parameter.has_variables())
}
