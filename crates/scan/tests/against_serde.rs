//! Compares the scanners with `serde_json`, on random documents split at every byte.

mod common;

use common::*;
use fastrand::Rng;
use limit_traffic_scan::BadBody;
use serde_json::Value;

const PATHS: [&str; 5] = ["a", "b", "a.b", "a.é.a", "b.a"];
const SCALARS: [&str; 10] = ["null", "true", "false", "0", "-12", "3.5", "-0.25", "1e2", "2.5E-3", "7e+1"];
const TEXT: [&str; 14] = [
    "x",
    "é",
    "😀",
    "{",
    "]",
    ",",
    r#"\""#,
    r"\\",
    r"\/",
    r"\n\t\r\b\f",
    r"\u0000",
    r"\u20aC",
    r"\ud83d\ude00",
    "longer than one block",
];

fn space(rng: &mut Rng) -> &'static str {
    rng.choice(["", "", "", " ", "\n", "\r\n\t"]).unwrap()
}

fn object(rng: &mut Rng, depth: u32) -> String {
    let mut names = [["a", r"\u0061"], ["b", r"\u0062"], ["é", r"\u00e9"], ["ab", ""]];
    rng.shuffle(&mut names);
    let members: Vec<_> = (names[..rng.usize(..=4)].iter())
        .map(|name| format!("{}\"{}\"{}:{}", space(rng), name[rng.usize(..2)], space(rng), value(rng, depth + 1)))
        .collect();
    format!("{{{}{}}}", members.join(","), space(rng))
}

fn value(rng: &mut Rng, depth: u32) -> String {
    let value = match rng.u32(..if depth < 3 { 5 } else { 2 }) {
        0 => rng.choice(SCALARS).unwrap().to_owned(),
        1 => format!("\"{}\"", (0..rng.u32(..4)).map(|_| rng.choice(TEXT).unwrap()).collect::<String>()),
        2 => format!("[{}]", (0..rng.u32(..3)).map(|_| value(rng, depth + 1)).collect::<Vec<_>>().join(",")),
        _ => object(rng, depth),
    };
    format!("{}{value}{}", space(rng), space(rng))
}

fn assert_agree(found: &[String], document: &Value) {
    for (path, found) in PATHS.iter().zip(found) {
        match path.split('.').fold(document, |value, name| &value[name]) {
            Value::String(text) => assert_eq!(found, text, "{path} of {document}"),
            Value::Null | Value::Array(_) | Value::Object(_) => assert_eq!(found, "", "{path} of {document}"),
            other => assert_eq!(&serde_json::from_str::<Value>(found).unwrap(), other, "{path} of {document}"),
        }
    }
}

#[test]
fn fields_of_valid_documents_agree() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..400 {
        let body = object(&mut rng, 0);
        let document = serde_json::from_str(&body).unwrap();
        assert_agree(&request_fields(&PATHS, JSON, &body).unwrap(), &document);
        assert_agree(&reply(&PATHS, &body).fields, &document);
        let event = format!("data: {}\n\n", body.replace('\n', "\ndata: "));
        assert_agree(&reply(&PATHS, event).fields, &document);
    }
}

#[test]
fn a_damaged_request_is_refused_exactly_if_serde_refuses_it() {
    let mut rng = Rng::with_seed(2);
    let mut refusals = 0;
    for _ in 0..2000 {
        let mut body = object(&mut rng, 1).into_bytes();
        let (at, byte) = (rng.usize(1..body.len()), *rng.choice(b"{}[]\",:\\ \n0-+.eutx").unwrap());
        match rng.u32(..4) {
            0 => body.truncate(at),
            1 => body[at] = byte,
            2 => body.insert(at, byte),
            _ => _ = body.remove(at),
        }
        // This checks the grammar alone, and so lets half of a surrogate pair pass, as we do.
        let is_valid = serde_json::from_slice::<serde::de::IgnoredAny>(&body).is_ok();
        let verdict = request_fields(&[], JSON, &body);
        assert_eq!(verdict.is_ok(), is_valid, "{}", body.escape_ascii());
        assert!(matches!(verdict, Ok(_) | Err(BadBody::Malformed | BadBody::Unfinished | BadBody::TrailingText)));
        refusals += u32::from(!is_valid);
        // A reply is never refused, but what it gives must not depend on how it is split.
        reply(&PATHS, &body);
    }
    assert!((500..1900).contains(&refusals), "{refusals}");
}
