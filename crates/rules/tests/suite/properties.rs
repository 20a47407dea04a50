//! Random rules against a matcher that tries each one, and random damage against the parser.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::*;

#[derive(Clone, Debug)]
enum Pattern {
    Exact(String),
    Prefix(String),
    Block(IpNet),
    List(Vec<Pattern>),
}

#[derive(Clone, Debug)]
struct Model {
    group: Option<(u8, i32)>,
    when: Vec<BTreeMap<usize, Pattern>>,
    per: Vec<usize>,
}

/// Few enough that they often meet, and alike in most of their bits.
fn word() -> impl Strategy<Value = String> + Clone {
    vec(select(&['a', 'c', 'é'][..]), 0..4).prop_map(String::from_iter)
}

fn address() -> impl Strategy<Value = IpAddr> + Clone {
    prop_oneof![
        any::<u32>().prop_map(|bits| Ipv4Addr::from(bits & 0x8001_0081).into()),
        any::<u128>().prop_map(|bits| Ipv6Addr::from(bits & (1 << 127 | 1 << 112 | 1 << 61 | 1)).into()),
    ]
}

fn pattern() -> impl Strategy<Value = Pattern> {
    let block = |(address, length): (IpAddr, u8)| Pattern::Block(IpNet::new(address, length).unwrap_or(address.into()));
    let one = prop_oneof![
        word().prop_map(Pattern::Exact),
        word().prop_map(Pattern::Prefix),
        (address(), prop_oneof![0..34u8, 0..130u8]).prop_map(block),
    ];
    prop_oneof![2 => one.clone(), 1 => vec(one, 0..6).prop_map(Pattern::List)]
}

fn model() -> impl Strategy<Value = Model> {
    let when = vec(btree_map(0..4usize, pattern(), 0..3), 0..4);
    (prop::option::of((0..3u8, -1..1)), when, btree_set(0..4usize, 0..3)).prop_map(|(group, when, per)| Model {
        group,
        when,
        per: per.into_iter().collect(),
    })
}

fn value() -> impl Strategy<Value = String> {
    let mapped = |address: IpAddr| format!("{}{address}", if address.is_ipv4() { "::ffff:" } else { "" });
    prop_oneof![3 => word(), 2 => address().prop_map(|address| address.to_string()), 1 => address().prop_map(mapped)]
}

fn text(pattern: &Pattern) -> Value {
    match pattern {
        Pattern::Exact(text) => text.clone().into(),
        Pattern::Prefix(stem) => format!("{stem}*").into(),
        Pattern::Block(block) => block.to_string().into(),
        Pattern::List(patterns) => patterns.iter().map(text).collect(),
    }
}

fn written(models: &[Model]) -> String {
    file(&repeated(models.len(), |n| {
        let Model { group, when, per } = &models[n];
        let when = when.iter().map(|all| Value::from_iter(all.iter().map(|(at, one)| (ATTRIBUTES[*at], text(one)))));
        let per = per.iter().map(|attribute| ATTRIBUTES[*attribute]);
        let mut rule = json!({"name": n.to_string(), "when": Value::from_iter(when), "per": Value::from_iter(per)});
        if let Some((group, priority)) = group {
            (rule["group"], rule["priority"]) = (group.to_string().into(), (*priority).into());
        }
        rule.to_string()
    }))
}

/// Exact matches and bits of prefix, if the pattern matches.
fn score(pattern: &Pattern, value: &str) -> Option<(usize, usize)> {
    match pattern {
        Pattern::Exact(text) => (value == text).then_some((1, 0)),
        Pattern::Prefix(stem) => value.starts_with(stem).then_some((0, 8 * stem.len())),
        Pattern::List(patterns) => patterns.iter().filter_map(|pattern| score(pattern, value)).max(),
        Pattern::Block(block) => {
            let score =
                if block.prefix_len() == block.max_prefix_len() { (1, 0) } else { (0, block.prefix_len().into()) };
            block.contains(&value.parse::<IpAddr>().ok()?.to_canonical()).then_some(score)
        }
    }
}

fn naively_applied(models: &[Model], values: &[String; 4]) -> Vec<usize> {
    let total = |all: &BTreeMap<usize, Pattern>| {
        all.iter().try_fold((0, 0), |sum, (at, one)| score(one, &values[*at]).map(|add| (sum.0 + add.0, sum.1 + add.1)))
    };
    let rank = |n: usize| {
        let best = models[n].when.iter().filter_map(total).max()?;
        let has_key = models[n].per.iter().all(|attribute| !values[*attribute].is_empty());
        has_key.then_some((models[n].group.map(|group| group.1), best, Reverse(n)))
    };
    let are_rivals = |a: usize, b: usize| models[a].group.zip(models[b].group).is_some_and(|(a, b)| a.0 == b.0);
    let is_beaten = |n| (0..models.len()).any(|other| are_rivals(n, other) && rank(other) > rank(n));
    (0..models.len()).filter(|n| rank(*n).is_some() && !is_beaten(*n)).collect()
}

/// Replaces a few short runs of bytes.
fn damaged(text: impl Strategy<Value = String>) -> impl Strategy<Value = Vec<u8>> {
    let words =
        ["", "", "0", "1", " ", "\n", "\"", "\\", ",", ":", "[", "]", "{", "}", "*", "-", "e9", ".", "null", "é"];
    let word = select(words.to_vec()).prop_map(|word| word.as_bytes().to_vec());
    let edit = (any::<Index>(), 0..3usize, prop_oneof![9 => word, 1 => vec(any::<u8>(), 1)]);
    (text, vec(edit, 0..3)).prop_map(|(text, edits)| {
        let mut text = text.into_bytes();
        for (place, length, new) in edits {
            let start = place.index(text.len());
            text.splice(start..text.len().min(start + length), new);
        }
        text
    })
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_index_finds_what_trying_every_rule_finds(
        models in vec(model(), 0..60),
        requests in vec([value(), value(), value(), value()], 30),
    ) {
        let rules = parse(written(&models)).unwrap();
        for values in &requests {
            prop_assert_eq!(applied_to(&rules, &values.each_ref().map(String::as_bytes)), naively_applied(&models, values));
        }
    }
}

proptest! {
    #![proptest_config(seeded(10_000))]

    #[test]
    fn a_damaged_file_is_json_that_loads_again_as_shown_or_gets_one_line(
        text in damaged(select(&[PLANS, NOGO][..]).prop_map(String::from)),
    ) {
        match parse(&text) {
            Ok(read) => {
                prop_assert!(serde_json::from_slice::<Value>(&text).is_ok());
                let again = rules(&jsons(&read).join(","));
                prop_assert_eq!(format!("{:?}", again.all()), format!("{:?}", read.all()));
            }
            Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
        }
    }

    #[test]
    fn bytes_at_random_are_refused(text in vec(any::<u8>(), 0..12), start in select(&["", "{", "{\"", "{\"rules\": [{"][..])) {
        prop_assert!(parse([start.as_bytes(), &text].concat()).is_err());
    }
}
