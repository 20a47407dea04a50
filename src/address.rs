//! A client's address in the forms that keys have.

use std::net::IpAddr;

use limit_traffic_config::{AddressForm, Expression, Location, prefix_lengths_in};
use limit_traffic_engine::{Arena, Network, NoMemory};
use limit_traffic_nginx::{Client, Pool};

/// `$limit_traffic_addr`, or a form of it with its own prefix `lengths`.
pub fn network<'r>(
    client: Client<'r>,
    lengths: Option<[u8; 2]>,
    location: &Location,
    pool: Pool<'r>,
) -> Result<&'r [u8], NoMemory> {
    let prefix = lengths.unwrap_or(location.address_prefix);
    match client.address() {
        Some(address) if address.is_ipv6() || prefix[0] < 32 => Arena::format(pool, Network::of(address, prefix)),
        _ => Ok(client.address_text()),
    }
}

/// The key of a zone that the other block has declared, for which this one has no compiled text.
#[inline(never)]
pub fn foreign_key<'r>(
    key: &Expression,
    client: Client<'r>,
    location: &Location,
    pool: Pool<'r>,
) -> Result<&'r [u8], NoMemory> {
    match (AddressForm::of(key), client.address()) {
        (Some(AddressForm::Binary), Some(IpAddr::V4(address))) => Arena::copy(pool, &address.octets()),
        (Some(AddressForm::Binary), Some(IpAddr::V6(address))) => Arena::copy(pool, &address.octets()),
        (Some(AddressForm::Network), _) => {
            network(client, key.text.lone_variable().and_then(prefix_lengths_in), location, pool)
        }
        (Some(AddressForm::ProxyProtocol), _) => Ok(client.proxied_address_text()),
        // The configuration has no other foreign key than an address.
        _ => Ok(client.address_text()),
    }
}
