//! Addresses in keys, and `$limit_traffic_addr`.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use limit_traffic_config::AddressForm;

/// The address that a key of this form spells.
pub fn in_key(form: AddressForm, text: &[u8]) -> Option<IpAddr> {
    match form {
        AddressForm::Binary => {
            <[u8; 4]>::try_from(text).map(IpAddr::from).or(<[u8; 16]>::try_from(text).map(IpAddr::from)).ok()
        }
        _ => str::from_utf8(text).ok()?.parse().ok(),
    }
}

/// A client's network, so that an IPv6 client cannot get a new key with each of its addresses.
#[derive(Clone, Copy)]
pub struct Network(IpNet);

impl Network {
    /// The network of `address` under the prefix lengths for IPv4 and IPv6.
    pub fn of(address: IpAddr, [v4, v6]: [u8; 2]) -> Self {
        let address = address.to_canonical();
        Self(IpNet::new(address, if address.is_ipv4() { v4 } else { v6 }).unwrap_or(address.into()))
    }
}

impl fmt::Display for Network {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.prefix_len() < self.0.max_prefix_len() { self.0.trunc().fmt(out) } else { self.0.addr().fmt(out) }
    }
}
