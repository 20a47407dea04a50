//! Bans of networks, against a plain list of them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use limit_traffic_core::internal::{Ban, NetworkBans, NetworkFilter};
use limit_traffic_core::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::*;

/// Addresses that differ from one another in few bits, so that networks often nest.
fn address() -> impl Strategy<Value = IpAddr> {
    (any::<bool>(), vec(0..128u32, 0..3)).prop_map(|(is_ipv4, flips)| {
        let bits = flips.into_iter().fold(SECRET, |bits, flip| bits ^ 1 << flip);
        if is_ipv4 { Ipv4Addr::from_bits((bits >> 96) as u32).into() } else { Ipv6Addr::from_bits(bits).into() }
    })
}

fn network() -> impl Strategy<Value = IpNet> {
    (address(), 0..=128u8).prop_map(|(address, length)| {
        IpNet::new(address, if address.is_ipv4() { length % 33 } else { length }).unwrap().trunc()
    })
}

fn net(text: &str) -> IpNet {
    text.parse().unwrap()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn an_address_gets_the_longest_ban_that_covers_it(
        changes in vec((network(), 0..20u64), 1..30), addresses in vec(address(), 20), later in 0..20u64,
    ) {
        let (table, mut ends) = (table(), std::collections::BTreeMap::new());
        let filter = NetworkFilter::new(&table).unwrap();
        let bans = NetworkBans::of(&table, &filter, &START);
        for (network, seconds) in changes {
            let had_none = ends.insert(network, seconds).is_none_or(|earlier| earlier == 0);
            match seconds {
                0 => bans.lift(bans.key(network)),
                _ => prop_assert_eq!(bans.impose(network, ban_for(secs(seconds))), Ok(had_none)),
            }
        }
        // A copy on another clock must say the same.
        let (copy, now) = (Table::new(1 << 16, SECRET).unwrap(), secs(77));
        copy.absorb(&table, START + secs(later), now);
        ends.retain(|_, end| *end > later);

        let (stale, refreshed) = (NetworkFilter::new(&copy).unwrap(), NetworkFilter::new(&copy).unwrap());
        refreshed.refresh(&copy, now);
        for (table, filter, now) in [(&table, &filter, START + secs(later)), (&copy, &stale, now), (&copy, &refreshed, now)] {
            let bans = NetworkBans::of(table, filter, &now);
            for address in &addresses {
                let expected = ends.iter().filter(|(network, _)| network.contains(address)).map(|(_, end)| *end).max();
                let found = bans.covering((*address).into()).filter(|_| NetworkBans::may_exist(table, now));
                prop_assert_eq!(found.map(|(_, ban)| ban.ends_in + secs(later)), expected.map(secs));
                prop_assert_eq!(found.map(|(network, _)| ends[&network]), expected);
            }
            let mut listed: Vec<_> = Ban::list(table, 0..table.cells(), now).map(|(key, _)| bans.network(key)).collect();
            listed.sort();
            prop_assert_eq!(listed, ends.keys().copied().map(Some).collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_network_is_covered_only_by_bans_as_wide_as_itself() {
    let table = table();
    let filter = NetworkFilter::new(&table).unwrap();
    let bans = NetworkBans::of(&table, &filter, &START);
    bans.impose(net("10.1.0.0/24"), ban_for(secs(5))).unwrap();
    assert_eq!(bans.covering(net("10.1.0.0/16")), None);
    assert_eq!(bans.covering(net("10.1.0.128/25")), Some((net("10.1.0.0/24"), ban_for(secs(5)))));
}

#[test]
fn a_flood_of_keys_does_not_hide_a_ban() {
    let mut client = Client::of(&Table::new(1 << 14, SECRET).unwrap(), 0);
    let table = client.table.clone();
    let filter = NetworkFilter::new(&table).unwrap();
    let bans = NetworkBans::of(&table, &filter, &START);
    bans.impose(net("2001:db8:1:2::/63"), ban_for(secs(5))).unwrap();
    (0..20_000).for_each(|number| _ = client.numbered(number).request(&quota(1, "1d", Algorithm::Fixed)));
    assert!(bans.covering(net("2001:db8:1:3::9/128")).is_some());
}

#[test]
fn the_records_of_a_network_keep_their_form_in_state_files() {
    let table = table();
    let filter = NetworkFilter::new(&table).unwrap();
    let bans = NetworkBans::of(&table, &filter, &START);
    bans.impose(net("203.0.113.0/24"), ban_for(secs(5))).unwrap();
    let mut fingerprints: Vec<_> = table.fingerprints(START).collect();
    fingerprints.sort();
    assert_eq!(fingerprints, [51_489_784_977_366, 119_282_723_056_961, 249_186_020_804_201]);
}
