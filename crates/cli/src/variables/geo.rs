//! The `geo` directive.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use foldhash::HashMap;
use ipnet::{IpNet, Ipv4Subnets};
use limit_traffic_config::{Directive, Word};

use super::template::{Gap, Resolver, Template};

pub struct Geo {
    pub source: Template,
    default: Vec<u8>,
    /// Each value after its rank. Of overlapping ranges the last counts, and of networks the smallest.
    networks: HashMap<IpNet, (usize, Vec<u8>)>,
    /// The prefix lengths among them.
    lengths: BTreeSet<u8>,
}

impl Geo {
    pub fn new(directive: &Directive, resolver: &mut impl Resolver) -> Result<Self, Gap> {
        let source =
            if let [source, _] = &directive.arguments[..] { source.clone() } else { Word::new("$remote_addr") };
        let (source, (default, networks, lengths)) = (resolver.template(&source)?, Default::default());
        let mut geo = Self { source, default, networks, lengths };
        let has_ranges = directive.block.iter().any(|line| line.name.is("ranges"));
        for (number, line) in directive
            .block
            .iter()
            .enumerate()
            .filter(|(_, line)| !line.name.is("ranges") && !line.name.is("proxy_recursive"))
        {
            let [value] = &line.arguments[..] else { return Err(Gap::malformed(line)) };
            let rank = |network: IpNet| if has_ranges { number } else { network.prefix_len().into() };
            let unfollowed = || Gap(format!("\"{} {value}\" in {} cannot be followed", line.name, line.position));
            match &*line.name {
                b"default" => geo.default = value.to_vec(),
                b"delete" => {
                    networks_in(value).ok_or_else(unfollowed)?.iter().for_each(|it| _ = geo.networks.remove(it))
                }
                name => geo.networks.extend(
                    networks_in(name).ok_or_else(unfollowed)?.into_iter().map(|it| (it, (rank(it), value.to_vec()))),
                ),
            }
        }
        geo.lengths = geo.networks.keys().map(IpNet::prefix_len).collect();
        Ok(geo)
    }

    pub fn value_of(&self, address: Option<IpAddr>) -> &[u8] {
        let address = address.unwrap_or(Ipv4Addr::BROADCAST.into()).to_canonical();
        let within = |length: &u8| self.networks.get(&IpNet::new(address, *length).ok()?.trunc());
        self.lengths.iter().filter_map(within).max_by_key(|(rank, _)| *rank).map_or(&self.default, |(_, value)| value)
    }
}

/// An address, a network, or a range such as `10.0.0.1-10.0.0.9`.
fn networks_in(text: &[u8]) -> Option<Vec<IpNet>> {
    let text = str::from_utf8(text).ok()?;
    Some(match text.split_once('-') {
        Some((first, last)) => Ipv4Subnets::new(first.parse().ok()?, last.parse().ok()?, 0).map(IpNet::V4).collect(),
        None => vec![text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok()?.trunc()],
    })
}
