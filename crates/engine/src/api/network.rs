//! Networks in the API: which calls mean one, and how its ban is shown.

use ipnet::IpNet;
use limit_traffic_config::AddressForm;
use limit_traffic_core::Nanos;
use limit_traffic_core::internal::Query;
use serde_json::{Value, json};

use super::address::{canonical, parse_network, prefix_lengths};
use super::call::Call;
use super::reply::{Fault, seconds};
use crate::backend::KeyId;
use crate::zone::Zone;

/// The network that the call names by `key=ADDRESS/LENGTH` or by the `id` of its ban, if the zone can ban networks.
pub fn named_in(call: &Call) -> Option<IpNet> {
    let (mut query, backend) = (Query::parse(&call.args).ok()?, &call.zone.backend);
    match (query.take("key"), query.take("id")) {
        (Some(key), None) if key.contains(&b'/') => {
            call.zone.config.spec.address_form().and_then(|_| canonical(parse_network(&key)?))
        }
        (None, Some(id)) => backend.network_named(backend.read_id(&id)?),
        _ => None,
    }
}

/// Whether the network is exactly one key wherever the zone applies, so that an ordinary ban covers it.
pub fn is_one_key(zone: &Zone, network: IpNet) -> bool {
    let lengths = zone.config.spec.key().map(|key| prefix_lengths(zone, key, network.addr())).unwrap_or_default();
    match zone.config.spec.address_form() {
        Some(AddressForm::Network) if !lengths.is_empty() => lengths.into_iter().eq([network.prefix_len()]),
        _ => network.prefix_len() == network.max_prefix_len(),
    }
}

pub fn identify(zone: &Zone, network: IpNet) -> Result<KeyId, Fault> {
    let fault = || Fault::bad("a store holds IPv6 networks up to /127, and no multicast ones");
    zone.backend.identify_network(network).ok_or_else(fault)
}

/// Describes a network's ban in the form that a key's has.
pub fn describe(zone: &Zone, network: IpNet, id: KeyId, banned_for: Option<Nanos>) -> Value {
    json!({
        "key": network.to_string(),
        "id": zone.backend.write_id(id.number()),
        "query": format!("key={network}"),
        "banned_for": banned_for.map(seconds),
    })
}
