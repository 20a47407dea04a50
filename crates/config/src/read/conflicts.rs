//! Combinations that are refused at load.

use crate::{ConfigError, Word};

/// Pairs of words, from a zone's directive and one that applies it, that cannot go together.
/// `name=*` is that parameter with any value, and `name=*$*` with one that has variables.
const CONFLICTS: &[(&str, &str)] = &[
    ("cost=*", "limit_traffic_conn_zone"),
    ("settle=*", "limit_traffic_conn_zone"),
    ("state_file=*", "limit_traffic_conn_zone"),
    ("queue=*", "burst=*"),
    ("queue=*", "unit_delay=*"),
    ("max=auto", "burst=*"),
    ("max=auto", "unit_delay=*"),
    ("max=auto", "store=*"),
    ("cost=*", "algorithm=log"),
    ("settle=*", "algorithm=log"),
    ("limit=*$*", "algorithm=log"),
    ("store=*", "limit_traffic_bandwidth_zone"),
    ("ban=*", "limit_traffic_bandwidth_zone"),
    ("on_full=reject", "limit_traffic_bandwidth_zone"),
    ("distinct=*", "algorithm=sliding"),
    ("distinct=*", "algorithm=log"),
    ("distinct=*", "cost=*"),
    ("distinct=*", "settle=*"),
    ("distinct=*", "lease=*"),
    ("phase=accept", "limit_traffic_rules_zone"),
    ("phase=accept", "queue=*"),
    ("phase=accept", "max=auto"),
    ("phase=accept", "settle=*"),
    ("phase=accept", "status=*"),
    ("peek", "phase=accept"),
    ("peek", "queue=*"),
    ("peek", "max=auto"),
    ("peek", "cost=*"),
    ("peek", "settle=*"),
    ("peek", "status=*"),
    ("peek", "dry_run"),
    ("peek", "dry_run=*"),
    ("state_file=*", "store=*"),
    ("lease=*", "limit_traffic_conn_zone"),
    ("lease=*", "limit_traffic_rules_zone"),
    ("lease=*", "algorithm=sliding"),
    ("lease=*", "algorithm=log"),
    ("lease=*", "settle=*"),
    ("lease=*", "rate=*$*"),
    ("lease=*", "limit=*$*"),
];

pub fn check<'a>(words: impl Iterator<Item = &'a Word> + Clone) -> Result<(), ConfigError> {
    let find = |pattern: &str| words.clone().find(|word| matches(word, pattern));
    match CONFLICTS.iter().find_map(|(one, other)| Some((find(one)?, find(other)?))) {
        Some((one, other)) => Err(ConfigError::Conflict(one.clone(), other.clone())),
        None => Ok(()),
    }
}

fn matches(word: &Word, pattern: &str) -> bool {
    match pattern.split_once('*') {
        None => word.is(pattern),
        Some((name, rest)) => word.starts_with(name.as_bytes()) && (rest.is_empty() || word.has_variables()),
    }
}
