//! Withholding the event that has only usage.

mod common;

use common::*;
use limit_traffic_scan::{MOST_HELD, ResponseScanner};

const TEXT: &str = r#"{"choices":[{"delta":{"content":"hi"}}],"usage":null}"#;
const USAGE: &str = r#"{"id":"a","choices":[],"usage":{"prompt_tokens":2,"completion_tokens":3}}"#;

/// What has been sent after these pieces, what is still held, and the total of the usage.
fn pass(pieces: &[&[u8]]) -> (String, String, Option<u64>) {
    let mut scanner = ResponseScanner::new(&mut [], true, b"text/event-stream");
    let mut sent = Vec::new();
    for piece in pieces {
        let mut chunk = piece.to_vec();
        let kept = scanner.feed_withholding(&mut chunk, |held| sent.extend_from_slice(held));
        sent.extend_from_slice(&chunk[..kept]);
    }
    let held = String::from_utf8(scanner.held().to_vec()).unwrap();
    assert_eq!(scanner.held(), b"");
    (String::from_utf8(sent).unwrap(), held, scanner.usage().map(|usage| usage.total))
}

#[test]
fn only_the_usage_event_goes() {
    for line_end in ["\n", "\r\n", "\r"] {
        let frame = |middle: &str| {
            format!("{}: ping\n{middle}{}", events(&[TEXT]), events(&["[DONE]"])).replace('\n', line_end)
        };
        for event in [events(&[USAGE]), format!("id: 1\n{}", events(&[&USAGE.replace(',', ",\ndata:")]))] {
            assert_eq!(however_split(frame(&event).as_bytes(), pass), (frame(""), String::new(), Some(5)));
        }
    }
}

#[test]
fn everything_else_passes_whole() {
    for body in [
        USAGE.to_owned(),
        events(&[&USAGE.replace("[]", r#"[{"finish_reason":"stop"}]"#)]),
        events(&[&USAGE.replace(r#""id""#, r#""error""#)]),
        events(&[r#"{"choices":[],"prompt_filter_results":[],"usage":null}"#]),
        events(&[&format!("{USAGE} x"), &USAGE[..USAGE.len() - 1]]),
        format!("data: {TEXT}\ndata: {USAGE}\n\n"),
        "<html>\n\n".to_owned(),
    ] {
        let (sent, held, _) = however_split(body.as_bytes(), pass);
        assert_eq!((sent, held), (body, String::new()));
    }
}

#[test]
fn bytes_are_held_no_longer_than_needed() {
    for start in [r#"data: {"id":"a","choices":[{"#, "data: [", ": keep-alive", r#"data: {"id":"a"}"#] {
        assert_eq!(however_split(start.as_bytes(), pass), (start.to_owned(), String::new(), None));
    }
    let start = r#"data: {"id":"a","choices":[]"#;
    assert_eq!(however_split(start.as_bytes(), pass), (String::new(), start.to_owned(), None));
}

#[test]
fn an_event_too_long_to_hold_passes() {
    let event = |length: usize| events(&[&format!("{USAGE:0$}", length - events(&[""]).len())]);
    assert_eq!(however_split(event(MOST_HELD).as_bytes(), pass), (String::new(), String::new(), Some(5)));
    let long = event(MOST_HELD + 1);
    assert_eq!(however_split(long.as_bytes(), pass), (long, String::new(), Some(5)));
}
