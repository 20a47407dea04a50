//! `$limit_traffic_addr`.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::nginx::{NoMemory, Request};

/// The client's network, so that an IPv6 client cannot get a new key with each of its addresses.
pub fn client_address<'r>(request: Request<'r>) -> Result<&'r [u8], NoMemory> {
    let [v4, v6] = request.location().settings.address_prefix();
    let address = match request.address() {
        Some(IpAddr::V4(_)) if v4 == 32 => return Ok(request.address_text()),
        Some(address) => address.to_canonical(),
        None => return Ok(request.address_text()),
    };
    match IpNet::new(address, if address.is_ipv4() { v4 } else { v6 }) {
        Ok(network) if network.prefix_len() < network.max_prefix_len() => request.pool().format(network.trunc()),
        _ => request.pool().format(address),
    }
}
