//! The reply that lists a zone's bans, wherever they are read from.

use std::cmp::Reverse;

use limit_traffic_core::Key;
use limit_traffic_core::internal::Ban;
use limit_traffic_redis::Digest;
use serde_json::json;

use super::ban_rule::RulesInForce;
use super::reply::{self, seconds};
use super::subject;
use crate::nginx::Reply;
use crate::zone::Zone;

const MOST_LISTED: usize = 10_000;

/// Counts the bans that have an effect, and keeps the longest of them.
pub struct BanList {
    zone: &'static Zone,
    rules: RulesInForce,
    longest: Vec<(Key, Option<Digest>, Ban)>,
    total: usize,
}

impl BanList {
    pub async fn new(zone: &'static Zone) -> Self {
        Self { zone, rules: RulesInForce::of(zone).await, longest: Vec::new(), total: 0 }
    }

    pub fn add(&mut self, key: Key, digest: Option<Digest>, ban: Ban) {
        if !self.rules.may_have(key) {
            return;
        }
        self.total += 1;
        self.longest.push((key, digest, ban));
        if self.longest.len() == 2 * MOST_LISTED {
            self.longest.select_nth_unstable_by_key(MOST_LISTED, |(.., ban)| Reverse(ban.ends_in));
            self.longest.truncate(MOST_LISTED);
        }
    }

    pub async fn reply(mut self) -> Reply {
        self.longest.sort_unstable_by_key(|(.., ban)| Reverse(ban.ends_in));
        let entries = self.longest.into_iter().take(MOST_LISTED).map(|(key, digest, ban)| {
            let label = self.zone.stats().and_then(|stats| stats.ban_label(key));
            let mut entry = subject::describe(self.zone, subject::id_of(key, digest), label);
            entry["banned_for"] = seconds(ban.ends_in).into();
            entry
        });
        reply::list(json!({ "total": self.total }), "bans", entries).await
    }
}
