//! Fields of JSON and form requests.

mod common;

use common::*;
use limit_traffic_scan::BadBody::*;
use limit_traffic_scan::{BadBody, DEEPEST, FieldPath, LONGEST_FIELD};

fn field(path: &str, content_type: &str, body: impl AsRef<[u8]>) -> Result<String, BadBody> {
    request_fields(&[path], content_type, body).map(|mut values| values.remove(0))
}

#[test]
fn a_path_is_names_joined_by_dots() {
    for path in ["a", "user.e-mail", "名前", "a.b.c.d.e.f.g.h", &"x".repeat(128)] {
        assert!(FieldPath::parse(path.as_bytes()).is_some(), "{path}");
    }
    for path in ["", ".", "a.", "a..b", "a b", "a[0]", "a\0", "a.b.c.d.e.f.g.h.i", &"x".repeat(129)] {
        assert_eq!(FieldPath::parse(path.as_bytes()), None, "{path}");
    }
}

#[test]
fn what_servers_read_differently_is_refused() {
    for (body, cause) in [
        (r#"{"ask":{"id":1,"id":1}}"#, Repeated),
        (r#"{"ask":{"id":1,"\u0069d":2}}"#, Repeated),
        (r#"{"ask":{"id":[],"id":2}}"#, Repeated),
        (r#"{"ask":{"id":1},"ask":null}"#, Repeated),
        (r#"{"ask":{"id":1,"ID":2}}"#, OtherSpelling),
        (r#"{"Ask":{"id":1}}"#, OtherSpelling),
        (r#"{"aſk":{"id":1}}"#, OtherSpelling),
        (r#"{"as\u212a":{"id":1}}"#, OtherSpelling),
        (r#"{"ask\u0000x":{"id":1}}"#, OtherSpelling),
        (r#"{"ask":{"id":1}}{"ask":{"id":2}}"#, TrailingText),
        (r#"{"ask":{"id":1}"#, Unfinished),
        (r#"{"ask":{"id":1},}"#, Malformed),
        (r#"/**/{"ask":{"id":1}}"#, Malformed),
    ] {
        assert_eq!(field("ask.id", JSON, body), Err(cause), "{body}");
    }
    assert_eq!(field("ask.id", JSON, r#"{"x":{"ask":1,"ask":2},"x":0,"ask":{"id":"a"},"id":3}"#).unwrap(), "a");
}

#[test]
fn json_is_json_whatever_its_type() {
    for content_type in ["", "text/plain", FORM, "multipart/form-data; boundary=x", "application/json; charset=UTF-8"] {
        assert_eq!(field("user", content_type, "\u{feff} \n{\"user\":\"a&b=c\"}\n").unwrap(), "a&b=c");
        assert_eq!(field("user", content_type, "{user}"), Err(Malformed));
    }
    let both = r#"{"user":"a","note":"&us%65r=b&"}"#;
    assert_eq!(field("user", FORM, both), Err(AlsoAForm));
    assert_eq!(field("user", "", both), Err(AlsoAForm));
    assert_eq!(field("user", JSON, both).unwrap(), "a");
}

#[test]
fn json_must_be_utf8() {
    for text in [r#"{"user":"a"}"#, "\u{feff} {\"user\":\"a\"}"] {
        let encodings: [Vec<u8>; 4] = [
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
            text.chars().map(u32::from).flat_map(u32::to_be_bytes).collect(),
        ];
        for body in encodings {
            assert!(matches!(field("user", "text/plain", body), Err(NotUtf8 | Malformed)));
        }
    }
    assert_eq!(field("user", "application/json; charset=utf-7", "{}"), Err(NotUtf8));
    assert_eq!(field("user", JSON, b"{\"user\":\"\xFF\"}"), Err(NotUtf8));
    assert_eq!(field("user", JSON, r#"{"user":"\ud83dx\ude00\ud83d"}"#).unwrap(), "\u{fffd}x\u{fffd}\u{fffd}");
    assert_eq!(field("user", "application/grpc", b"\0\0\0\0{\x0a\x05hello").unwrap(), "");
}

#[test]
fn length_and_nesting_are_limited() {
    let longest = "x".repeat(LONGEST_FIELD);
    assert_eq!(field("a", JSON, format!(r#"{{"a":"{longest}","b":"{longest}x"}}"#)).unwrap(), longest);
    assert_eq!(field("a", JSON, format!(r#"{{"a":"{longest}x"}}"#)), Err(FieldTooLong));
    assert_eq!(field("a", FORM, format!("a={longest}x")), Err(FieldTooLong));
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(field("a", JSON, nested(DEEPEST)).unwrap(), "");
    assert_eq!(field("a", JSON, nested(DEEPEST + 1)), Err(TooDeep));
}

#[test]
fn a_form_is_decoded() {
    let body = "x=1;y&us%65r=a+b%40c%zz=%4&to%5Bcity%5D=Oslo&to.zip=1%";
    assert_eq!(
        request_fields(&["user", "to.city", "to.zip", "z"], FORM, body).unwrap(),
        ["a b@c%zz=%4", "Oslo", "1%", ""]
    );
    assert_eq!(field("user", "text/plain", body).unwrap(), "");
}

#[test]
fn an_ambiguous_form_is_refused() {
    for (body, cause) in [
        ("user=a&user=b", Repeated),
        ("user=a&%75ser", Repeated),
        ("USER=a", OtherSpelling),
        ("user=a&+user=b", OtherSpelling),
        ("user=a&user[]=b", OtherSpelling),
        ("user=a&user[x][y]=b", OtherSpelling),
        ("x=1;user=b", Semicolon),
        ("user=a;x=1", Semicolon),
    ] {
        assert_eq!(field("user", FORM, body), Err(cause), "{body}");
    }
}
