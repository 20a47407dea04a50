//! `$limit_traffic_addr`.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::nginx::{NoMemory, Request};

/// The client's network, so that an IPv6 client cannot get a new key with each of its addresses.
pub fn client_address<'r>(request: Request<'r>) -> Result<&'r [u8], NoMemory> {
    match request.address() {
        Some(address) if address.is_ipv6() || request.location().settings.address_prefix()[0] < 32 => {
            network_of(request, address)
        }
        _ => Ok(request.address_text()),
    }
}

/// What the variable would be in the request's location for a client at `address`.
fn network_of<'r>(request: Request<'r>, address: IpAddr) -> Result<&'r [u8], NoMemory> {
    let ([v4, v6], address) = (request.location().settings.address_prefix(), address.to_canonical());
    match IpNet::new(address, if address.is_ipv4() { v4 } else { v6 }) {
        Ok(network) if network.prefix_len() < network.max_prefix_len() => request.pool().format(network.trunc()),
        _ => request.pool().format(address),
    }
}
