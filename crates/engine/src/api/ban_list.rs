//! The reply that lists a zone's bans.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde_json::json;

use super::list::list;
use super::network;
use super::reply::{Reply, seconds};
use super::steps::Pace;
use super::subject;
use crate::zone::{Zone, ban_rule};

const MOST_LISTED: usize = 10_000;

/// Counts the bans that have an effect, and lists the longest of them.
pub async fn reply(zone: &Zone, pace: &Pace) -> Reply {
    let (rules, mut longest, mut total) = (rules_in_force(zone, pace).await, Vec::new(), 0);
    for portion in zone.backend.bans_in_force() {
        for (id, ban) in portion {
            if ban_rule::of_ban(zone.backend.local(), id.key).is_none_or(|rule| rules.contains(&rule)) {
                total += 1;
                longest.push((id, ban.ends_in));
            }
        }
        if longest.len() >= 2 * MOST_LISTED {
            longest.select_nth_unstable_by_key(MOST_LISTED, |(_, ends_in)| Reverse(*ends_in));
            longest.truncate(MOST_LISTED);
        }
        pace.keep().await;
    }
    longest.sort_unstable_by_key(|(_, ends_in)| Reverse(*ends_in));
    let entries = longest.into_iter().take(MOST_LISTED).map(|(id, ends_in)| {
        if let Some(network) = zone.backend.local().network_bans().and_then(|bans| bans.network(id.key)) {
            return network::describe(zone, network, id, Some(ends_in));
        }
        let label = zone.stats.as_ref().and_then(|stats| stats.ban_label(id.key));
        let mut entry = subject::describe(zone, id.number(), label);
        entry["banned_for"] = seconds(ends_in).into();
        entry
    });
    list(pace, json!({ "total": total }), "bans", entries).await
}

/// The [hashes](ban_rule::of_rule) of the rules that the zone has now.
async fn rules_in_force(zone: &Zone, pace: &Pace) -> HashSet<u64> {
    let mut hashes = HashSet::new();
    if let Some(set) = &zone.rules {
        for rule in set.in_force().rules.all() {
            hashes.insert(ban_rule::of_rule(set, rule));
            pace.keep().await;
        }
    }
    hashes
}
