//! Bans of whole networks.
//!
//! A network's ban is an ordinary one, under a key that is made from the network. To find those that cover an address,
//! trying every length would take 129 reads. So the lengths are split into bands of 16, and the network at the start of
//! a ban's band has a marker: a record that lists the lengths that are banned below it. The table's header lists the
//! bands in use. An address then costs one read for each such band, and one for each length that its markers list.
//!
//! Further records spell the network out, so that it can be listed. Neither they nor the markers are ever evicted.
//! All of this is part of the state file format.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::{array, iter};

use ipnet::IpNet;

use super::filter::NetworkFilter;
use super::record::{BAN, Ban};
use crate::{Clock, Full, Key, KeyHandle, Nanos, Record, RecordTag, Table};

const BAND: u32 = 16;
/// IPv4's bands come after those of IPv6.
const IPV6_BANDS: u32 = 128 / BAND;
const MARKER: RecordTag = RecordTag::named("network lengths");
const NAME: RecordTag = RecordTag::named("network name");
const NAME_PARTS: usize = 4;

/// The bits that a prefix of each length has.
static MASKS: [u128; 129] = {
    let (mut masks, mut length) = ([0; 129], 1);
    while length < masks.len() {
        masks[length] = u128::MAX << (128 - length);
        length += 1;
    }
    masks
};

/// An address with its first bit at the top, whatever its family.
#[derive(Clone, Copy)]
struct Address {
    bits: u128,
    is_ipv4: bool,
}

/// The bans of networks in a table.
#[derive(Clone, Copy)]
pub struct NetworkBans<'a> {
    table: &'a Table,
    filter: &'a NetworkFilter,
    clock: &'a dyn Clock,
}

impl<'a> NetworkBans<'a> {
    /// The network bans of `table`, whose own filter is given.
    pub fn of(table: &'a Table, filter: &'a NetworkFilter, clock: &'a dyn Clock) -> Self {
        Self { table, filter, clock }
    }

    /// False if the table surely has none. Costs one load.
    #[inline]
    pub fn may_exist(table: &Table, now: Nanos) -> bool {
        table.networks_banned_until() > now
    }

    /// The key that the network's ban is kept under.
    pub fn key(self, network: IpNet) -> Key {
        self.key_at(network.addr().into(), network.prefix_len().into())
    }

    /// Bans the network, in place of any ban that it has. True if it had none.
    pub fn impose(self, network: IpNet, ban: Ban) -> Result<bool, Full> {
        let key = self.key(network);
        self.write(network, key, ban).inspect_err(|_| {
            if self.ban_of(key).is_none() {
                self.lift(key);
            }
        })
    }

    fn write(self, network: IpNet, key: Key, ban: Ban) -> Result<bool, Full> {
        let (address, length) = (Address::from(network.addr()), u32::from(network.prefix_len()));
        let now = self.clock.now();
        let end = Record::new(now + ban.ends_in, 0).expiry();
        let start = length.saturating_sub(1) / BAND * BAND;
        let marker = self.key_at(address, start);
        self.filter.add_lengths(marker.fingerprint(MARKER), 1 << (length - start));
        self.filter.add_ban(key.fingerprint(BAN));

        // The ban comes last, so that none is ever listed that a request could not find.
        self.table.update_pinned(marker, MARKER, now, |marker| {
            let lengths = if marker.is_live(now) { marker.count() } else { 0 };
            Some(Record::new(marker.expiry().max(end), lengths | 1 << (length - start)))
        })?;
        self.table.note_network_ban(end, 1 << (address.first_band() + start / BAND));
        for (part, count) in spell(network).into_iter().enumerate().filter(|(_, count)| *count != 0) {
            let renew = |old: Record| Some(Record::new(old.expiry().max(end), count));
            self.table.update_pinned(key, NAME.with(part as u64), now, renew)?;
        }
        ban.write(self.handle(key), now, true).inspect(|_| self.filter.follow(self.table.count_network_change()))
    }

    /// The ban with this key, which may also be a client's own.
    pub fn ban_of(self, key: Key) -> Option<Ban> {
        Ban::look_up(self.table, key, self.clock)
    }

    /// Ends the ban with this key. Its marker stays until the ban would have ended, since others may share it.
    pub fn lift(self, key: Key) {
        Ban::lift(self.handle(key));
        (0..NAME_PARTS).for_each(|part| self.table.entry(key, NAME.with(part as u64)).clear());
    }

    /// The network whose ban has this key. `None` for any other key.
    pub fn network(self, key: Key) -> Option<IpNet> {
        let now = self.clock.now();
        let part = |part: usize| Some(self.table.read(key, NAME.with(part as u64))).filter(|it| it.is_live(now));
        part(0)?;
        read_name(array::from_fn(|number| part(number).map_or(0, Record::count))).filter(|it| self.key(*it) == key)
    }

    /// Of the bans that cover all of `network`, which may be one address, the one that ends last.
    pub fn covering(self, network: IpNet) -> Option<(IpNet, Ban)> {
        let (address, longest) = (Address::from(network.addr()), u32::from(network.prefix_len()));
        let bands = self.table.network_bands() >> address.first_band() & ((1 << IPV6_BANDS) - 1);
        let is_filtered = self.filter.is_current(self.table);
        let lengths_under = |marker: Key| match is_filtered {
            true => self.filter.lengths(marker.fingerprint(MARKER)),
            false => self.lengths_in(marker),
        };
        let mut found: Option<(u32, Ban)> = None;
        for start in ones(bands).map(|band| band * BAND) {
            for length in ones(lengths_under(self.key_at(address, start))).map(|offset| start + offset) {
                let key = self.key_at(address, length);
                if (!is_filtered || self.filter.may_have_ban(key.fingerprint(BAN)))
                    && let Some(ban) = self.ban_of(key)
                    && length <= longest
                    && found.is_none_or(|(_, other)| other.ends_in <= ban.ends_in)
                {
                    found = Some((length, ban));
                }
            }
        }
        found.and_then(|(length, ban)| Some((IpNet::new(network.addr(), length as u8).ok()?.trunc(), ban)))
    }

    #[cold]
    fn lengths_in(self, marker: Key) -> u64 {
        Some(self.table.read(marker, MARKER)).filter(|it| it.is_live(self.clock.recent())).map_or(0, Record::count)
    }

    fn key_at(self, address: Address, length: u32) -> Key {
        // One address needs about ten keys, so this is two multiplications and not the table's own hash.
        let mix = |one: u64, other: u64| {
            let product = u128::from(one) * u128::from(other);
            product as u64 ^ (product >> 64) as u64
        };
        let (prefix, [high, low]) = (address.bits & MASKS[(length as usize).min(128)], self.filter.salt);
        let shape = (u64::from(length) << 1 | u64::from(address.is_ipv4)) << 32;
        Key::from_bits(mix(mix((prefix >> 64) as u64 ^ high, prefix as u64 ^ low) ^ shape, 0x9e37_79b9_7f4a_7c15))
    }

    fn handle(self, key: Key) -> KeyHandle<'a> {
        KeyHandle { table: self.table, key, clock: self.clock }
    }
}

impl From<IpAddr> for Address {
    fn from(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self { bits: u128::from(address.to_bits()) << 96, is_ipv4: true },
            IpAddr::V6(address) => Self { bits: address.to_bits(), is_ipv4: false },
        }
    }
}

impl Address {
    fn first_band(self) -> u32 {
        if self.is_ipv4 { IPV6_BANDS } else { 0 }
    }
}

/// The positions of the bits that are set.
fn ones(mut bits: u64) -> impl Iterator<Item = u32> {
    iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros());
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Four counts of 34 bits and more. The first is never zero, and holds all of a network up to /26.
fn spell(network: IpNet) -> [u64; NAME_PARTS] {
    let Address { bits, is_ipv4 } = network.network().into();
    let shape = (u64::from(network.prefix_len()) + 1) << 1 | u64::from(is_ipv4);
    let part = |shift: u32| (bits >> shift) as u64 & ((1 << 34) - 1);
    [shape << 26 | part(102), part(68), part(34), part(0)]
}

fn read_name(parts: [u64; NAME_PARTS]) -> Option<IpNet> {
    let (shape, bits) = (parts[0] >> 26, parts.iter().fold(0, |bits: u128, part| bits << 34 | u128::from(*part)));
    let address =
        if shape & 1 == 1 { Ipv4Addr::from_bits((bits >> 96) as u32).into() } else { Ipv6Addr::from_bits(bits).into() };
    IpNet::new(address, (shape >> 1).checked_sub(1)?.try_into().ok()?).ok()
}
