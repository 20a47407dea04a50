//! Files in nogo's format.

use limit_traffic_rules::Rules;

use crate::support::*;

fn name_of(value: &str) -> String {
    parse(nogo_file(&format!(r#"{{"type": "tier", "value": "{value}"}}"#))).unwrap().all()[0].name.to_string()
}

#[test]
fn each_attribute_of_an_entity_is_a_rule() {
    assert_eq!(
        jsons(&parse(NOGO).unwrap())[..2],
        [
            concat!(
                r#"{"name":"user.tier.free","description":"the free plan","when":{"tier":"free"},"per":["user"],"#,
                r#""limits":[{"limit":1000,"window":"1m","algorithm":"sliding"},"#,
                r#"{"limit":250,"window":"1d","algorithm":"sliding","cost":1}]}"#
            ),
            r#"{"name":"user.ALL.ALL","per":["user"],"limits":[{"rate":"5r/2s","burst":9,"nodelay":true,"cost":2}]}"#,
        ]
    );
}

#[test]
fn the_entities_may_be_inside_rule_map() {
    assert_eq!(jsons(&parse(format!(r#"{{"ruleMap": {NOGO}}}"#)).unwrap()), jsons(&parse(NOGO).unwrap()));
}

#[test]
fn the_zero_values_that_go_writes_mean_nothing() {
    let text = r#"{"ruleMap": {"ip": {"name": "", "type": "", "attributes": null, "limit": 0},
        "user": {"attributes": [{"type": "tier", "value": "a", "rates": null,
                                 "bucket": {"duration": 0, "refill": 0, "cost": 0, "maximum": 0}}]}}}"#;
    assert_eq!(jsons(&parse(text).unwrap()), [r#"{"name":"user.tier.a","when":{"tier":"a"},"per":["user"]}"#]);
}

#[test]
fn all_matches_any_value_of_an_entity_that_is_there() {
    let rules = parse(nogo_file(r#"{"type": "ALL", "value": "ALL"}, {"type": "tier", "value": "ALL"}"#)).unwrap();
    assert_eq!(applied(&rules, &[("user", "ada")]), "user.ALL.ALL user.tier.ALL");
    assert_eq!(applied(&rules, &[("user", "ada"), ("tier", "x")]), "user.ALL.ALL user.tier.ALL");
    assert_eq!(applied(&rules, &[("tier", "x")]), "");
}

#[test]
fn a_value_is_never_a_pattern_even_when_shown_in_our_format() {
    let read = parse(nogo_file(r#"{"type": "tier", "value": "a*"}, {"type": "tier", "value": "10.0.0.0/8"}"#)).unwrap();
    for rules in [&read, &rules(&jsons(&read).join(","))] {
        let applied = ["a*", "ab", "10.0.0.0/8", "10.0.0.1"].map(|tier| applied_to(rules, &[b"ada", tier.as_bytes()]));
        assert_eq!(applied, [vec![0], vec![], vec![1], vec![]]);
    }
}

#[test]
fn a_value_that_no_name_can_hold_gets_a_name_that_never_changes() {
    assert_eq!(name_of("v2.1"), "user.tier.v2.1");
    assert_eq!(name_of("gold plan"), "user.tier.gold_plan-62b5cf4d34bdb413");
}

#[test]
fn such_names_are_valid_and_differ() {
    let long = "x".repeat(200);
    let mut names = ["a b", "a/b", "a_b", "aéb", &long, &(long.clone() + "y")].map(name_of).to_vec();
    assert_eq!(rules(&repeated(names.len(), |n| format!(r#"{{"name": "{}"}}"#, names[n]))).all().len(), 6);
    names.retain(|name| name.len() == 128);
    assert_eq!(names.len(), 2);
}

#[test]
fn dots_in_attribute_names_make_no_two_rules_alike() {
    let text = nogo_file(r#"{"type": "a", "value": "b.c"}, {"type": "a.b", "value": "c"}"#);
    assert_eq!(Rules::parse(text.as_bytes(), &["user", "a", "a.b"]).unwrap().all().len(), 2);
}
