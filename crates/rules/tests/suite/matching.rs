//! Which rules apply to a request.

use limit_traffic_rules::Rules;

use crate::support::*;

fn fits(pattern: &str, value: &str) -> bool {
    applied(&rules(&format!(r#"{{"name": "a", "when": {{"ip": {pattern}}}}}"#)), &[("ip", value)]) == "a"
}

#[track_caller]
fn only_fits(pattern: &str, hits: &[&str], misses: &[&str]) {
    let fitting: Vec<_> = hits.iter().chain(misses).copied().filter(|value| fits(pattern, value)).collect();
    assert_eq!(fitting, hits);
}

/// The winner among rules of one group, which are named by their place.
fn winner(rules_of_group: &[&str]) -> String {
    let rule = |n| format!(r#"{{"name": "{n}", "group": "g", {}}}"#, rules_of_group[n]);
    applied(&rules(&repeated(rules_of_group.len(), rule)), &[("tier", "pro"), ("agent", "curl/8"), ("ip", "10.1.2.3")])
}

#[test]
fn an_exact_pattern_matches_its_bytes_alone() {
    only_fits(r#""Zoë""#, &["Zoë"], &["zoë", "Zo", "Zoë ", "Zoe\u{308}", ""]);
    only_fits(r#""""#, &[""], &[" "]);
    only_fits(r#""Mozilla/5.0""#, &["Mozilla/5.0"], &["Mozilla/5"]);
    only_fits(r#""2024/10""#, &["2024/10"], &["2024"]);
}

#[test]
fn a_prefix_matches_what_starts_with_it() {
    only_fits(r#""curl*""#, &["curl", "curl/8", &format!("curl{}", "x".repeat(9000))], &["cur", "Curl", " curl", ""]);
    only_fits(r#""*""#, &["", "x"], &[]);
}

#[test]
fn a_block_matches_the_addresses_and_blocks_inside_it() {
    let outside = ["192.0.2.127", "192.0.3.128", "192.0.2.0/24", "192.0.2.128x", "c000:280::", "unix:", ""];
    only_fits(r#""192.0.2.128/25""#, &["192.0.2.128", "192.0.2.255", "192.0.2.192/26"], &outside);
    only_fits(r#""192.0.2.77/24""#, &["192.0.2.1"], &["192.0.3.77"]);
    only_fits(r#""2001:db8::/48""#, &["2001:DB8:0:ffff::1", "2001:db8:0:1::/64"], &["2001:db8:1::", "2001:db8::/32"]);
    only_fits(r#""0.0.0.0/0""#, &["0.0.0.0", "255.255.255.255"], &["::", ""]);
    only_fits(r#""::/0""#, &["::1"], &["192.0.2.1", "::ffff:192.0.2.1"]);
}

#[test]
fn an_address_matches_in_any_spelling() {
    only_fits(r#""2001:DB8:0::1""#, &["2001:db8::1"], &["2001:db8::2", "2001:db8::/64"]);
}

#[test]
fn mapped_addresses_match_as_ipv4() {
    let patterns = ["192.0.2.0/24", "192.0.2.1", "192.0.2.*", "::ffff:192.0.2.0/120", "::ffff:c000:201"];
    for pattern in patterns {
        only_fits(&format!("\"{pattern}\""), &["192.0.2.1", "::ffff:192.0.2.1"], &["::ffff:192.0.3.1", "::192.0.2.1"]);
    }
}

#[test]
fn exact_takes_any_text_as_it_is() {
    only_fits(r#"{"exact": "*/*"}"#, &["*/*"], &["*/html", ""]);
    only_fits(r#"{"exact": "10.0.0.0/8"}"#, &["10.0.0.0/8"], &["10.0.0.1"]);
}

#[test]
fn a_value_need_not_be_utf8() {
    let rules = rules(r#"{"name": "a", "when": {"user": "x*"}}, {"name": "b", "when": {"user": "::/0"}}"#);
    assert_eq!(applied_to(&rules, &[b"x\xff\0"]), [0]);
}

#[test]
fn all_conditions_of_any_alternative_must_hold() {
    let rules = rules(r#"{"name": "a", "when": [{"tier": "free", "agent": "py*"}, {"user": "ada"}]}"#);
    assert_eq!(applied(&rules, &[("tier", "free")]), "");
    assert_eq!(applied(&rules, &[("tier", "free"), ("agent", "python")]), "a");
    assert_eq!(applied(&rules, &[("user", "ada")]), "a");
    assert_eq!(applied(&rules, &[("user", "ada"), ("tier", "free"), ("agent", "python")]), "a");
}

#[test]
fn no_conditions_match_all_and_no_alternatives_match_nothing() {
    let rules = rules(r#"{"name": "absent"}, {"name": "object", "when": {}}, {"name": "list", "when": []}"#);
    assert_eq!(applied(&rules, &[]), "absent object");
}

#[test]
fn every_match_and_one_of_each_group_apply_in_file_order() {
    let rules = rules(
        r#"{"name": "a", "group": "x"}, {"name": "b", "group": "y"}, {"name": "x"}, {"name": "d", "group": "y"},
           {"name": "e", "group": "x", "priority": 1}"#,
    );
    assert_eq!(applied(&rules, &[]), "b x e");
}

#[test]
fn a_group_goes_by_priority_then_exact_matches_then_prefixes_then_place() {
    let (exact, long) = (r#""when": {"tier": "pro"}"#, r#""when": {"agent": "curl/*", "tier": "pr*"}"#);
    assert_eq!(winner(&[exact, r#""priority": 1"#]), "1");
    assert_eq!(winner(&[r#""priority": -1, "when": {"tier": "pro"}"#, r#""when": {}"#]), "1");
    assert_eq!(winner(&[long, exact]), "1");
    assert_eq!(winner(&[exact, r#""when": {"tier": "pro", "ip": "10.1.2.3"}"#]), "1");
    assert_eq!(winner(&[r#""when": {"agent": "curl/8*"}"#, long]), "1");
    assert_eq!(winner(&[r#""when": {"ip": "10.0.0.0/15"}"#, r#""when": {"ip": "10.1.0.0/16"}"#]), "1");
    assert_eq!(winner(&[exact, r#""when": {"agent": "curl/8"}"#]), "0");
}

#[test]
fn a_rule_ranks_by_the_best_alternative_that_matches() {
    let prefix = r#""when": {"agent": "curl*"}"#;
    assert_eq!(winner(&[prefix, r#""when": [{"agent": "c*"}, {"tier": "pro"}]"#]), "1");
    assert_eq!(winner(&[prefix, r#""when": [{"agent": "c*"}, {"tier": "free"}]"#]), "0");
}

#[test]
fn a_rule_with_an_empty_per_leaves_its_group_to_another() {
    let rules = rules(
        r#"{"name": "known", "group": "g", "priority": 1, "per": ["user", "ip"]},
           {"name": "anonymous", "group": "g", "per": ["ip"]}"#,
    );
    assert_eq!(applied(&rules, &[("user", "ada"), ("ip", "::1")]), "known");
    assert_eq!(applied(&rules, &[("ip", "::1")]), "anonymous");
    assert_eq!(applied(&rules, &[("user", "ada")]), "");
}

#[test]
fn per_is_ordered_by_name_whatever_the_file_and_the_zone_say() {
    for per in [r#"["user", "ip"]"#, r#"["ip", "user"]"#] {
        let text = file(&format!(r#"{{"name": "a", "per": {per}}}"#));
        assert_eq!(*Rules::parse(text.as_bytes(), &["user", "ip"]).unwrap().all()[0].per, [1, 0]);
        assert_eq!(*Rules::parse(text.as_bytes(), &["ip", "user"]).unwrap().all()[0].per, [0, 1]);
    }
}

#[test]
fn only_attributes_in_a_when_or_per_are_used() {
    let rules = rules(r#"{"name": "a", "when": {"tier": "x"}, "per": ["ip"]}"#);
    assert_eq!([0, 1, 2, 3, 4].map(|attribute| rules.uses(attribute)), [false, true, false, true, false]);
}

#[test]
fn each_of_many_rules_is_found_by_its_name_and_its_request() {
    let address = |n: usize| format!("10.{}.{}", n / 256, n % 256);
    let rules = rules(&repeated(10_000, |n| {
        let own =
            [format!(r#""user": "{n}""#), format!(r#""user": "{n}/*""#), format!(r#""ip": "{}.0/24""#, address(n))];
        format!(r#"{{"name": "r{n}", "when": {{"tier": "pro", {}}}}}"#, own[n % 3])
    }));
    for n in 0..10_000 {
        let user = format!("{n}{}", if n % 3 == 1 { "/x" } else { "" });
        assert_eq!(applied(&rules, &[("tier", "pro"), ("user", &user), ("ip", &(address(n) + ".9"))]), format!("r{n}"));
        assert_eq!(rules.find(&format!("r{n}")), Some(n));
    }
    assert_eq!(rules.find("r10000"), None);
}
