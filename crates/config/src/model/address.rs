//! The variables that hold a client's address.

use limit_traffic_core::internal::parse_count;

use super::Expression;

/// How a variable writes a client's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressForm {
    /// As 4 or 16 bytes.
    Binary,
    /// As `$remote_addr`.
    Text,
    /// As `Text`, but never a unix socket.
    ProxyProtocol,
    /// As `$limit_traffic_addr`.
    Network,
}

impl AddressForm {
    /// `None` unless the expression is one variable that holds an address.
    pub fn of(expression: &Expression) -> Option<Self> {
        match expression.text.lone_variable()? {
            b"binary_remote_addr" => Some(Self::Binary),
            b"remote_addr" | b"realip_remote_addr" => Some(Self::Text),
            b"proxy_protocol_addr" => Some(Self::ProxyProtocol),
            b"limit_traffic_addr" => Some(Self::Network),
            name => prefix_lengths_in(name).map(|_| Self::Network),
        }
    }
}

/// The lengths for IPv4 and IPv6 in the name of a variable such as `limit_traffic_addr_24_56`.
pub fn prefix_lengths_in(name: &[u8]) -> Option<[u8; 2]> {
    let mut numbers = name.strip_prefix(b"limit_traffic_addr_")?.splitn(2, |byte| *byte == b'_');
    let mut length = |longest| parse_count(numbers.next()?).filter(|length| *length <= longest).map(|it| it as u8);
    Some([length(32)?, length(128)?])
}
