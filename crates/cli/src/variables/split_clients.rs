//! The `split_clients` directive.

use limit_traffic_config::Directive;

use super::template::{Gap, Resolver, Template};

pub struct SplitClients {
    pub source: Template,
    /// Each value, after the hash below which it is given.
    shares: Vec<(u64, Vec<u8>)>,
}

impl SplitClients {
    pub fn new(directive: &Directive, resolver: &mut impl Resolver) -> Result<Self, Gap> {
        let (mut shares, mut bound) = (Vec::new(), 0);
        for line in &directive.block {
            let hundredths =
                || Some((line.name.to_string().strip_suffix('%')?.parse::<f64>().ok()? * 100.0).round() as u64);
            bound += match hundredths() {
                Some(hundredths) => hundredths * u64::from(u32::MAX) / 10_000,
                None if line.name.is("*") => 1 << 32,
                None => return Err(Gap(format!("\"{}\" in {} is no percentage", line.name, line.position))),
            };
            shares.push((bound, line.arguments.first().map_or(Vec::new(), |value| value.to_vec())));
        }
        Ok(Self { source: resolver.template(&directive.arguments[0])?, shares })
    }

    pub fn value_of(&self, source: &[u8]) -> &[u8] {
        let hash = murmur2::murmur2(source, 0).into();
        self.shares.iter().find(|(bound, _)| *bound > hash).map_or(&[], |(_, value)| value)
    }
}
