//! The three lists that machines share about a zone's bans. The store keeps each as it keeps bans, under a name of its
//! own, so a release that knows only the first is not troubled by the others. These forms are part of the stored format.

use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use limit_traffic_config::{Word, ZoneConfig};
use limit_traffic_core::internal::{Ban, BanPolicy, History};
use limit_traffic_core::{Key, Nanos, RecordTag};
use limit_traffic_redis::Digest;

use crate::backend::local::Local;
use crate::backend::stored::Stored;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum List {
    Keys,
    /// A network takes the place of a digest: see [`digest_of`].
    Networks,
    /// Each key's [`History`], in the form of [`as_ban`].
    Histories,
}

impl List {
    /// The lists that the zone can have entries in.
    pub fn all_of(zone: &ZoneConfig) -> impl Iterator<Item = Self> {
        let networks = zone.spec.address_form().map(|_| Self::Networks);
        [Self::Keys].into_iter().chain(networks).chain(zone.ban_growth.as_ref().map(|_| Self::Histories))
    }

    /// Its name in the store. No zone's name has a colon.
    pub fn name(self, zone: &Word) -> Word {
        let suffix: &[u8] = match self {
            Self::Keys => b"",
            Self::Networks => b":networks",
            Self::Histories => b":histories",
        };
        Word::new([zone, suffix].concat())
    }

    /// The key of an entry in the zone's table.
    pub fn key_of(self, stored: &Stored, digest: Digest) -> Key {
        match (self, stored.local.network_bans().zip(network_in(digest))) {
            (Self::Networks, Some((bans, network))) => bans.key(network),
            (Self::Histories, _) => history_key(stored.key_of(digest)),
            _ => stored.key_of(digest),
        }
    }

    pub fn read(self, local: &Local, key: Key) -> Option<Ban> {
        if self == Self::Histories { History::of(local.ban_handle(key)).map(as_ban) } else { local.any_ban_of(key) }
    }

    /// A full zone counts what it has no room for, and warns.
    pub fn write(self, stored: &Stored, digest: Digest, ban: Ban) {
        let handle = stored.local.ban_handle(self.key_of(stored, digest));
        match self {
            Self::Keys => {
                BanPolicy::forget_strikes(handle);
                _ = ban.impose(handle);
            }
            Self::Networks => {
                _ = stored.local.network_bans().zip(network_in(digest)).map(|(bans, it)| bans.impose(it, ban))
            }
            Self::Histories => {
                let bans = ((ban.retry - ban.ends_in).millis() + 500) / 1000;
                History { bans, ends_in: ban.ends_in }.write(handle);
            }
        }
    }

    pub fn erase(self, stored: &Stored, key: Key) {
        let handle = stored.local.ban_handle(key);
        match self {
            Self::Keys => Ban::lift(handle),
            Self::Networks => _ = stored.local.network_bans().inspect(|bans| bans.lift(key)),
            Self::Histories => History::forget(handle),
        }
    }
}

/// A history has a key of its own, so that it and the ban can each be unconfirmed.
pub fn history_key(key: Key) -> Key {
    Key::from_bits(key.bits() ^ RecordTag::named("key of a history").bits())
}

/// The number of bans is written as seconds by which `retry` exceeds the end.
pub fn as_ban(history: History) -> Ban {
    Ban { ends_in: history.ends_in, retry: history.ends_in + Nanos::from_secs(history.bans) }
}

/// IPv4 lies under `ff00::/32`, where no client is, since those addresses are for multicast.
const IPV4: u128 = 0xff00 << 112;

/// The network's bits, followed by a one and then zeroes. `None` for IPv6 networks that leave no room for that.
pub fn digest_of(network: IpNet) -> Option<Digest> {
    let (bits, length) = match network {
        IpNet::V4(network) => (IPV4 | u128::from(network.network().to_bits()) << 64, 32 + network.prefix_len()),
        IpNet::V6(network) => (network.network().to_bits(), network.prefix_len()),
    };
    let digest = Digest((bits | 1 << 127_u8.checked_sub(length)?).to_be_bytes());
    Some(digest).filter(|digest| network_in(*digest) == Some(network.trunc()))
}

fn network_in(digest: Digest) -> Option<IpNet> {
    let marked = u128::from_be_bytes(digest.0);
    let (length, bits) = (127_u8.checked_sub(marked.trailing_zeros() as u8)?, marked & (marked - 1));
    match bits >> 96 == IPV4 >> 96 && length >= 32 {
        true => IpNet::new(Ipv4Addr::from_bits((bits >> 64) as u32).into(), length - 32).ok(),
        false => IpNet::new(Ipv6Addr::from_bits(bits).into(), length).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn networks_have_the_form_that_stores_rely_on() {
        let digest = |text: &str| digest_of(text.parse().unwrap()).map(|digest| digest.to_string());
        assert_eq!(digest("203.0.113.0/24").unwrap(), "ff000000cb0071800000000000000000");
        assert_eq!(digest("0.0.0.0/0").unwrap(), "ff000000800000000000000000000000");
        assert_eq!(digest("10.0.0.1/32").unwrap(), "ff0000000a0000018000000000000000");
        assert_eq!(digest("2001:db8::/32").unwrap(), "20010db8800000000000000000000000");
        assert_eq!(digest("::/0").unwrap(), "80000000000000000000000000000000");
        assert_eq!([digest("::1/128"), digest("ff00::/40")], [None, None]);
    }
}
