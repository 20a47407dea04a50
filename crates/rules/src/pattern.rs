//! What an attribute's value is compared with.

use std::net::{IpAddr, Ipv4Addr};
use std::str;

use ipnet::{IpNet, Ipv4Net};

pub enum Pattern {
    Exact(String),
    Prefix(String),
    /// A single address is a block too, so that all its spellings match.
    Block(Block),
}

impl Pattern {
    /// The error says what the text must be.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let stem = text.strip_suffix('*');
        if stem.unwrap_or(text).contains('*') {
            return Err("without \"*\" before its end, or written as {\"exact\": ...}");
        }
        match (stem, Block::parse(text.as_bytes())) {
            (Some(stem), _) => Ok(Self::Prefix(stem.into())),
            (None, Some(block)) => Ok(Self::Block(block)),
            (None, None) if resembles_block(text) => Err("a valid CIDR block, or written as {\"exact\": ...}"),
            (None, None) => Ok(Self::Exact(text.into())),
        }
    }
}

/// Whether the text is more likely a mistyped block than a value, which would then never match.
fn resembles_block(text: &str) -> bool {
    let is_number = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    text.trim().split_once('/').is_some_and(|(address, length)| {
        let is_dotted = address.split('.').count() >= 3 && address.split('.').all(is_number);
        (is_dotted || address.parse::<IpAddr>().is_ok()) && length.split('.').all(is_number)
    })
}

/// The text of an IPv4-mapped address as that of the IPv4 address, and any other as it is.
#[inline]
pub fn unmapped(value: &[u8]) -> &[u8] {
    let is_ipv4 = |rest: &&[u8]| str::from_utf8(rest).is_ok_and(|rest| rest.parse::<Ipv4Addr>().is_ok());
    value.strip_prefix(b"::ffff:").filter(is_ipv4).unwrap_or(value)
}

/// A block of addresses as a string of bits: a byte for the family, then the network.
#[derive(Clone, Copy)]
pub struct Block {
    bytes: [u8; 17],
    length: u8,
}

impl Block {
    const LONGEST_TEXT: usize = "ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255/128".len();
    const IPV4: u8 = 0;
    const IPV6: u8 = 1;

    /// Reads `ADDRESS` or `ADDRESS/LENGTH`, without allocating.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.len() > Self::LONGEST_TEXT {
            return None;
        }
        let text = str::from_utf8(text).ok()?;
        if let Ok(address) = text.parse::<IpAddr>() {
            return Some(Self::of(address.into()));
        }
        let (address, length) = text.split_once('/')?;
        let length = limit_traffic_core::internal::parse_count(length.as_bytes())?.try_into().ok()?;
        IpNet::new(address.parse().ok()?, length).ok().map(Self::of)
    }

    fn of(network: IpNet) -> Self {
        let mut bytes = [0; 17];
        match network {
            IpNet::V4(network) => {
                bytes[0] = Self::IPV4;
                bytes[1..5].copy_from_slice(&network.addr().octets());
            }
            IpNet::V6(network) => {
                let mapped = network.addr().to_ipv4_mapped().zip(network.prefix_len().checked_sub(96));
                if let Some(Ok(network)) = mapped.map(|(address, length)| Ipv4Net::new(address, length)) {
                    return Self::of(network.into());
                }
                bytes[0] = Self::IPV6;
                bytes[1..].copy_from_slice(&network.addr().octets());
            }
        }
        Self { bytes, length: network.prefix_len() }
    }

    /// The bytes, and how many of their bits count.
    pub fn bits(&self) -> (&[u8], usize) {
        (&self.bytes, 8 + self.length())
    }

    pub fn length(&self) -> usize {
        self.length.into()
    }

    pub fn is_one_address(&self) -> bool {
        self.length == if self.bytes[0] == Self::IPV4 { 32 } else { 128 }
    }
}
