//! Lists of patterns, of any length.

use crate::support::*;

fn names(prefix: &str, count: usize) -> String {
    repeated(count, |n| format!(r#""{prefix}{n}""#))
}

#[test]
fn a_list_may_be_longer_than_a_rule_and_than_the_patterns_of_a_file() {
    let rules = rules(&format!(r#"{{"name": "pro", "when": {{"user": [{}]}}}}"#, names("customer-", 270_000)));
    let found = ["customer-0", "customer-269999", "customer-270000"].map(|user| applied(&rules, &[("user", user)]));
    assert_eq!(found, ["pro", "pro", ""]);
    assert_eq!(rules.all()[0].json_without_lists.as_deref(), Some(r#"{"name":"pro","when":{"user":[]}}"#));
}

#[test]
fn the_rest_of_a_rule_is_still_bounded() {
    let rule = format!(r#"{{"when": {{"user": ["a"]}}, {} "name": "a"}}"#, " ".repeat(256 << 10));
    assert_eq!(cause(file(&rule)), "more than 262144 bytes in a rule");
}

#[test]
fn several_lists_take_their_sum_of_room_and_not_their_product() {
    let [users, tiers, agents] = ["u", "t", "a"].map(|prefix| names(prefix, 5000));
    let rules =
        rules(&format!(r#"{{"name": "a", "when": {{"user": [{users}], "tier": [{tiers}], "agent": [{agents}]}}}}"#));
    assert_eq!(applied(&rules, &[("user", "u7"), ("tier", "t4999"), ("agent", "a0")]), "a");
    assert_eq!(applied(&rules, &[("user", "u7"), ("tier", "u7"), ("agent", "a0")]), "");
}

#[test]
fn a_mistake_in_a_list_is_named_with_its_place() {
    let with = |list: &str| error(file(&format!(r#"{{"name": "a", "when": {{"ip": {list}}}}}"#)));
    assert_eq!(with(r#"["a", 7]"#), "invalid pattern 7, it must be a string at line 1, column 47");
    assert_eq!(with(r#"["a", ["b"]]"#), "invalid pattern [...], it must be a string at line 1, column 47");
    assert!(with(r#"["a", "10.0.0.0/33"]"#).contains("a valid CIDR block"));
}
