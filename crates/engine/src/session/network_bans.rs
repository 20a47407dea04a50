//! Refusing a client whose network is banned.

use std::net::IpAddr;

use limit_traffic_config::AddressForm;
use limit_traffic_core::internal::{Ban, NetworkBans};

use crate::address;
use crate::host::Host;
use crate::plan::PlanEntry;

/// The ban of a network that the client is in. `text` is its key.
#[inline]
pub fn covering<'r>(host: impl Host<'r>, entry: &PlanEntry, text: &[u8]) -> Option<Ban> {
    let form = entry.address_form?;
    NetworkBans::may_exist(&entry.zone.backend.local().counts, host.recent()).then(|| find(host, entry, form, text))?
}

#[inline(never)]
fn find<'r>(host: impl Host<'r>, entry: &PlanEntry, form: AddressForm, text: &[u8]) -> Option<Ban> {
    // Such a key has lost the bits that a longer prefix needs.
    let address = if form == AddressForm::Network { host.address() } else { address::in_key(form, text) };
    let bans = entry.zone.backend.local().network_bans()?;
    bans.covering(IpAddr::to_canonical(&address?).into()).map(|(_, ban)| ban)
}
