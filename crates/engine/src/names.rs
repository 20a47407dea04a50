//! The spelling under which a zone counts a name: a key, an attribute, or a `distinct` value.

use limit_traffic_config::ZoneConfig;
use limit_traffic_core::internal::{fold, trimmed};

use crate::arena::{Arena, NoMemory};

/// `text` as it is, unless the zone has `normalize`.
pub fn spelling<'r>(zone: &ZoneConfig, text: &'r [u8], arena: impl Arena<'r>) -> Result<&'r [u8], NoMemory> {
    if !zone.normalizes {
        return Ok(text);
    }
    let mut folded = arena.list(text.len())?;
    fold(text, &mut folded).map_err(|_| NoMemory)?;
    Ok(trimmed(folded.into_slice()))
}

/// Like [`spelling`], but it allocates, and so is not for the request path.
pub fn owned_spelling(zone: &ZoneConfig, text: Vec<u8>) -> Vec<u8> {
    let mut folded = Vec::new();
    if zone.normalizes && fold(&text, &mut folded).is_ok() { trimmed(&folded).into() } else { text }
}
