//! Combinations that are refused at load.

use super::ConfigError;
use crate::nginx::Word;

/// Pairs of words, from a zone's directive and a use of it, that cannot go together.
/// `name=*` is that parameter with any value, and `name=*$*` with one that has variables.
const CONFLICTS: [(&str, &str); 14] = [
    ("cost=*", "limit_traffic_conn_zone"),
    ("settle=*", "limit_traffic_conn_zone"),
    ("state_file=*", "limit_traffic_conn_zone"),
    ("cost=*", "algorithm=log"),
    ("settle=*", "algorithm=log"),
    ("limit=*$*", "algorithm=log"),
    ("state_file=*", "store=*"),
    ("lease=*", "limit_traffic_conn_zone"),
    ("lease=*", "limit_traffic_rules_zone"),
    ("lease=*", "algorithm=sliding"),
    ("lease=*", "algorithm=log"),
    ("lease=*", "settle=*"),
    ("lease=*", "rate=*$*"),
    ("lease=*", "limit=*$*"),
];

pub fn check(words: &[Word]) -> Result<(), ConfigError> {
    let find = |pattern: &str| words.iter().copied().find(|word| matches(*word, pattern));
    match CONFLICTS.iter().find_map(|(one, other)| find(one).zip(find(other))) {
        Some((one, other)) => Err(ConfigError::Conflict(one, other)),
        None => Ok(()),
    }
}

fn matches(word: Word, pattern: &str) -> bool {
    match pattern.split_once('*') {
        None => word.is(pattern),
        Some((name, rest)) => word.0.starts_with(name.as_bytes()) && (rest.is_empty() || word.has_variables()),
    }
}
