//! What a bad file is told.

use crate::mistakes::{self, Mistake};
use crate::support::*;

#[test]
fn each_mistake_gets_its_cause_and_place() {
    for Mistake { text, column, cause, .. } in mistakes::all() {
        assert_eq!(error(&text), format!("{cause} at line 1, column {column}"), "{text}");
    }
}

#[test]
fn a_place_is_the_same_with_crlf_and_a_byte_order_mark() {
    let text = PLANS.replace(r#""max": 4"#, r#""max": 0"#);
    for saved in [text.clone(), text.replace('\n', "\r\n"), format!("\u{feff}{text}")] {
        assert_eq!(error(saved), "invalid max 0, it must be a whole number from 1 to 1000000 at line 19, column 75");
    }
    assert_eq!(error("\u{feff}{\"x\": 1}"), r#"unknown field "x" in the file at line 1, column 2"#);
}

#[test]
fn a_place_is_right_after_many_rules() {
    let text = file(&(repeated(5000, |n| format!("{{\"name\": \"r{n}\"}}\n")) + r#", {"name": "r7"}"#));
    assert_eq!(error(text), r#"duplicate rule "r7" at line 5001, column 3"#);
}

#[test]
fn text_from_the_file_is_escaped_and_cut_short() {
    let unknown = |name: &str| cause(file(&format!(r#"{{"name": "a", "per": ["{name}"]}}"#)));
    assert_eq!(unknown(r#"a\"\r\n\u001b[2J\u2028\u202e"#), r#"unknown attribute "a\"\r\n\u{1b}[2J\u{2028}\u{202e}""#);
    assert_eq!(unknown(&"é".repeat(2000)), format!(r#"unknown attribute "{}"..."#, "é".repeat(48)));
}
