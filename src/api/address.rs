//! From an address as a caller spells it to the value that a variable has for that client.

use std::net::IpAddr;

use ipnet::IpNet;
use limit_traffic_core::internal::parse_count;

use crate::nginx::Template;

/// How a variable writes a client's address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AddressForm {
    Binary,
    Text,
    /// As `Text`, but never a unix socket.
    ProxyProtocol,
    /// As `$limit_traffic_addr`.
    Network,
}

impl AddressForm {
    /// `None` unless the template is one variable that holds an address.
    pub fn of(template: &Template) -> Option<Self> {
        match template.text.lone_variable()? {
            b"binary_remote_addr" => Some(Self::Binary),
            b"remote_addr" | b"realip_remote_addr" => Some(Self::Text),
            b"proxy_protocol_addr" => Some(Self::ProxyProtocol),
            b"limit_traffic_addr" => Some(Self::Network),
            _ => None,
        }
    }

    /// The variable's value for the address or network in `text`, or `None` if it has no such value.
    pub fn value(self, text: &[u8]) -> Option<Vec<u8>> {
        if text.starts_with(b"unix:") {
            return (self != Self::ProxyProtocol).then(|| text.into());
        }
        let network = parse_network(text)?;
        match (self, network.addr()) {
            (Self::Network, _) => Some(network_text(network)?.into()),
            _ if network.prefix_len() < network.max_prefix_len() => None,
            (Self::Binary, IpAddr::V4(address)) => Some(address.octets().into()),
            (Self::Binary, IpAddr::V6(address)) => Some(address.octets().into()),
            (_, address) => Some(nginx_text(address).into()),
        }
    }

    /// What a caller must give, for an error message.
    pub fn expected(self) -> &'static str {
        if self == Self::Network { "an IP address or network" } else { "an IP address" }
    }
}

pub fn parse_address(text: &[u8]) -> Option<IpAddr> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Reads `ADDRESS` or `ADDRESS/LENGTH`.
pub fn parse_network(text: &[u8]) -> Option<IpNet> {
    let Some(slash) = text.iter().position(|byte| *byte == b'/') else { return parse_address(text).map(IpNet::from) };
    IpNet::new(parse_address(&text[..slash])?, parse_count(&text[slash + 1..])?.try_into().ok()?).ok()
}

/// As `$limit_traffic_addr` writes it, for which an IPv4-mapped address is IPv4.
fn network_text(network: IpNet) -> Option<String> {
    let (address, host_bits) = (network.addr().to_canonical(), network.max_prefix_len() - network.prefix_len());
    let network = IpNet::new(address, IpNet::from(address).max_prefix_len().checked_sub(host_bits)?).ok()?;
    Some(if host_bits == 0 { address.to_string() } else { network.trunc().to_string() })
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
