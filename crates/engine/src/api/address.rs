//! From an address as a caller spells it to the value that a variable has for that client.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use limit_traffic_config::{AddressForm, Expression, prefix_lengths_in};
use limit_traffic_core::internal::parse_count;

use crate::zone::Zone;

/// The value that a variable of this form has for the address or network in `text`, if it has one.
pub fn value_in(form: AddressForm, text: &[u8]) -> Option<Vec<u8>> {
    if text.starts_with(b"unix:") {
        return (form != AddressForm::ProxyProtocol).then(|| text.into());
    }
    let network = parse_network(text)?;
    match (form, network.addr()) {
        (AddressForm::Network, _) => Some(network_text(network)?.into()),
        _ if network.prefix_len() < network.max_prefix_len() => None,
        (AddressForm::Binary, IpAddr::V4(address)) => Some(address.octets().into()),
        (AddressForm::Binary, IpAddr::V6(address)) => Some(address.octets().into()),
        (_, address) => Some(nginx_text(address).into()),
    }
}

/// What a caller must give, for an error message.
pub fn expected(form: AddressForm) -> &'static str {
    if form == AddressForm::Network { "an IP address or network" } else { "an IP address" }
}

pub fn parse_address(text: &[u8]) -> Option<IpAddr> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Reads `ADDRESS` or `ADDRESS/LENGTH`.
pub fn parse_network(text: &[u8]) -> Option<IpNet> {
    let Some(slash) = text.iter().position(|byte| *byte == b'/') else { return parse_address(text).map(IpNet::from) };
    IpNet::new(parse_address(&text[..slash])?, parse_count(&text[slash + 1..])?.try_into().ok()?).ok()
}

/// The lengths by which `variable` masks such an address: its own, or else those of the zone's locations.
pub fn prefix_lengths(zone: &Zone, variable: &Expression, address: IpAddr) -> BTreeSet<u8> {
    let of_family = |lengths: &[u8; 2]| lengths[usize::from(address.is_ipv6())];
    match variable.text.lone_variable().and_then(prefix_lengths_in) {
        Some(own) => [of_family(&own)].into(),
        None => zone.address_prefixes.borrow().iter().map(of_family).collect(),
    }
}

/// Without its host bits, and as IPv4 if it is IPv4-mapped.
pub fn canonical(network: IpNet) -> Option<IpNet> {
    let (address, host_bits) = (network.addr().to_canonical(), network.max_prefix_len() - network.prefix_len());
    Some(IpNet::new(address, IpNet::from(address).max_prefix_len().checked_sub(host_bits)?).ok()?.trunc())
}

/// As `$limit_traffic_addr` writes it.
fn network_text(network: IpNet) -> Option<String> {
    let network = canonical(network)?;
    Some(if network.prefix_len() == network.max_prefix_len() {
        network.addr().to_string()
    } else {
        network.to_string()
    })
}

/// Unlike Rust, nginx writes most addresses in `::/96` with dots.
fn nginx_text(address: IpAddr) -> String {
    let IpAddr::V6(v6) = address else { return address.to_string() };
    match v6.octets() {
        [zeros @ .., a, b, c, d] if zeros == [0; 12] && (a != 0 || b != 0 || (c != 0 && d != 1)) => {
            format!("::{a}.{b}.{c}.{d}")
        }
        _ => v6.to_string(),
    }
}
