//! Which rule a ban in a rules zone belongs to. A ban has no effect once that rule is gone or has another `per`.
//!
//! A zone may keep no text of its keys, so a record beside the ban holds a hash of the rule's name and `per`.

use std::collections::HashSet;

use limit_traffic_core::internal::Ban;
use limit_traffic_core::{Clock, Key, Meaning, Nanos, Record};

use super::steps::Pace;
use crate::system::SystemClock;
use crate::zone::Zone;

const BAN_RULE: Meaning = Meaning::named("ban rule");

/// Records the rule of a banned key, whose text is given, for as long as the ban lasts.
pub fn remember(zone: &Zone, key: Key, text: &[u8]) {
    let Some(ban) = zone.shape.rule_book().and_then(|_| Ban::of(zone.ban_account(key))) else { return };
    let now = SystemClock.now();
    let new = Record::new(now + ban.ends_in + Nanos::SECOND, hash_rule(text));
    // The margin spares each of a banned client's requests a write.
    let is_outdated = |old: Record| old.expiry().0.abs_diff(new.expiry().0) > Nanos::SECOND.0;
    // In a full zone the rule stays unknown, and the ban is listed.
    let _ = zone.memory().counts.update(key, BAN_RULE, now, |old| is_outdated(old).then_some(new));
}

/// Frees the record of a key whose ban is lifted.
pub fn forget(zone: &Zone, key: Key) {
    let now = SystemClock.now();
    let _ = zone.memory().counts.update(key, BAN_RULE, now, |old| old.is_live(now).then_some(Record::EMPTY));
}

/// Hashes `rule=NAME&a=…&b=…` without the attributes' values. State files hold the result.
fn hash_rule(text: &[u8]) -> u64 {
    let mut pairs = text.split(|byte| *byte == b'&');
    let rule = pairs.next().unwrap_or_default();
    let names = pairs.flat_map(|pair| b"&".iter().chain(pair.iter().take_while(|byte| **byte != b'=')));
    rule.iter().chain(names).fold(BAN_RULE, |hash, byte| hash.with((*byte).into())).bits() % Record::MAX_COUNT + 1
}

/// The rules that a zone has now.
pub struct RulesInForce {
    zone: &'static Zone,
    hashes: HashSet<u64>,
}

impl RulesInForce {
    pub async fn of(zone: &'static Zone) -> Self {
        let (mut hashes, mut pace, mut text) = (HashSet::new(), Pace::start(), Vec::new());
        if let Some(book) = zone.shape.rule_book() {
            for rule in book.in_force().rules.all() {
                text.clear();
                // Writing to memory cannot fail.
                let _ = book.write_key(rule, |_| b"", &mut text);
                hashes.insert(hash_rule(&text));
                pace.keep().await;
            }
        }
        Self { zone, hashes }
    }

    /// False if the key's ban is known to belong to some other rule.
    pub fn may_have(&self, key: Key) -> bool {
        let record = self.zone.memory().counts.read(key, BAN_RULE);
        !record.is_live(SystemClock.recent()) || self.hashes.contains(&record.count())
    }
}
