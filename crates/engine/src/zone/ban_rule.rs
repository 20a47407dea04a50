//! Which rule a ban in a rules zone belongs to. A ban has no effect once that rule is gone or has another `per`.
//!
//! A zone may keep no text of its keys, so a record beside the ban holds a hash of the rule's name and `per`.

use limit_traffic_core::{Key, Nanos, Record, RecordTag};
use limit_traffic_rules::Rule;

use crate::backend::Local;
use crate::rules::RuleSet;

const BAN_RULE: RecordTag = RecordTag::named("ban rule");

/// Records the rule of a banned key, whose text is given, for as long as the ban lasts.
pub fn remember(local: &Local, key: Key, text: &[u8]) {
    let Some(ban) = local.ban_of(key) else { return };
    let now = local.runtime.now();
    let new = Record::new(now + ban.ends_in + Nanos::SECOND, hash_key(text));
    // The margin spares each of a banned client's requests a write.
    let is_outdated = |old: Record| old.expiry().0.abs_diff(new.expiry().0) > Nanos::SECOND.0;
    // In a full zone the rule stays unknown, and the ban is listed.
    let _ = local.counts.update(key, BAN_RULE, now, |old| is_outdated(old).then_some(new));
}

/// Frees the record of a key whose ban is lifted.
pub fn forget(local: &Local, key: Key) {
    let now = local.runtime.now();
    let _ = local.counts.update(key, BAN_RULE, now, |old| old.is_live(now).then_some(Record::EMPTY));
}

/// Hashes `rule=NAME&a=…&b=…` without the attributes' values. State files hold the result.
fn hash_key(text: &[u8]) -> u64 {
    let mut pairs = text.split(|byte| *byte == b'&');
    let rule = pairs.next().unwrap_or_default();
    let names = pairs.flat_map(|pair| b"&".iter().chain(pair.iter().take_while(|byte| **byte != b'=')));
    rule.iter().chain(names).fold(BAN_RULE, |hash, byte| hash.with((*byte).into())).bits() % Record::MAX_COUNT + 1
}

/// What [`of_ban`] gives for the bans of this rule.
pub fn of_rule(set: &RuleSet, rule: &Rule) -> u64 {
    let mut text = Vec::new();
    // Writing to memory cannot fail.
    let _ = set.write_key(rule, |_| b"", &mut text);
    hash_key(&text)
}

/// The hash of the rule that the key's ban belongs to, if that is known.
pub fn of_ban(local: &Local, key: Key) -> Option<u64> {
    Some(local.counts.read(key, BAN_RULE)).filter(|record| record.is_live(local.runtime.recent())).map(Record::count)
}
