//! The largest of everything loads, and one more is refused.

use limit_traffic_rules::{MAX_FILE_BYTES, MAX_RULES};

use crate::support::*;

#[track_caller]
fn ends_at(most: usize, refusal: &str, file_of: impl Fn(usize) -> String) {
    assert_eq!(parse(file_of(most)).err(), None);
    assert_eq!(cause(file_of(most + 1)), refusal);
}

fn padded(text: &str, length: usize) -> String {
    format!("{}{}}}", &text[..text.len() - 1], " ".repeat(length - text.len()))
}

#[test]
fn a_file_has_16_mib() {
    ends_at(MAX_FILE_BYTES, "the file is larger than 16 MiB", |length| padded(&file(""), length));
}

#[test]
fn a_file_has_65536_rules() {
    ends_at(MAX_RULES, "more than 65536 rules", |count| file(&repeated(count, |n| format!(r#"{{"name": "{n}"}}"#))));
}

#[test]
fn a_file_has_262144_patterns() {
    let four = r#"{"user": "a", "tier": "b", "agent": "c", "ip": "d"}"#;
    let full = repeated(64, |n| format!(r#"{{"name": "{n}", "when": [{}]}}"#, repeated(1024, |_| four.into())));
    ends_at(0, "more than 262144 patterns in the file", |more| {
        file(&[&full, &*r#", {"name": "more", "when": {"user": "a"}}"#.repeat(more)].concat())
    });
}

#[test]
fn a_rule_has_256_kib() {
    ends_at(256 << 10, "more than 262144 bytes in a rule", |length| file(&padded(r#"{"name": "a"}"#, length)));
}

#[test]
fn a_when_has_1024_alternatives() {
    ends_at(1024, r#"more than 1024 alternatives in "when""#, |count| {
        file(&format!(r#"{{"name": "a", "when": [{}]}}"#, repeated(count, |n| format!(r#"{{"user": "{n}"}}"#))))
    });
}

#[test]
fn a_rule_has_16_limits() {
    ends_at(16, "more than 16 limits in a rule", |count| {
        file_with_limits(&repeated(count, |n| format!(r#"{{"rate": {}}}"#, n + 1)))
    });
}

#[test]
fn a_pattern_has_1024_bytes() {
    for spelling in [r#""TEXT""#, r#"{"exact": "TEXT"}"#] {
        ends_at(1024, "more than 1024 bytes in a pattern", |length| {
            file(&format!(r#"{{"name": "a", "when": {{"user": {}}}}}"#, spelling.replace("TEXT", &"x".repeat(length))))
        });
    }
    let longest = "x".repeat(1024);
    let rules = rules(&format!(r#"{{"name": "a", "when": {{"user": "{longest}"}}}}"#));
    assert_eq!(applied(&rules, &[("user", &longest)]), "a");
}

#[test]
fn a_string_has_4096_bytes_however_it_is_escaped() {
    for letter in ["x", r"\u0078"] {
        ends_at(4096, "more than 4096 bytes in a value", |length| {
            file(&format!(r#"{{"name": "a", "description": "{}"}}"#, letter.repeat(length)))
        });
    }
}

#[test]
fn a_name_has_128_bytes() {
    let refusal = format!(
        r#"invalid name "{}"..., it must be a string of 1 to 128 characters from A-Za-z0-9_.-"#,
        "x".repeat(48)
    );
    ends_at(128, &refusal, |length| file(&format!(r#"{{"name": "{}"}}"#, "x".repeat(length))));
}

#[test]
fn nesting_that_the_format_lacks_is_refused_at_its_first_bracket() {
    let deep = "[".repeat(1_000_000);
    assert_eq!(error(file(&deep)), "invalid rule [...], it must be an object at line 1, column 12");
    assert_eq!(
        error(file_with_limits(&format!(r#"{{"rate": {deep}"#))),
        "invalid rate [...], it must be a single value at line 1, column 46"
    );
}
