//! Runs the scanners, and checks that a result does not depend on how the input is split.

// Each test file uses its own part of this.
#![allow(dead_code)]

use limit_traffic_scan::*;

pub const LIMITS: LlmLimits = LlmLimits { default_output: 100, max_output: 5000 };
pub const JSON: &str = "application/json";
pub const FORM: &str = "application/x-www-form-urlencoded";
pub const CHAT: &str = "/v1/chat/completions";

/// Gives `scan` the body whole, a byte at a time and, unless it is long, in two at every byte.
pub fn however_split<T: PartialEq + std::fmt::Debug>(body: &[u8], scan: impl Fn(&[&[u8]]) -> T) -> T {
    let whole = scan(&[body]);
    assert_eq!(scan(&body.chunks(1).collect::<Vec<_>>()), whole, "{} by bytes", body.escape_ascii());
    for at in (0..=body.len()).step_by(1 + body.len() / 600) {
        assert_eq!(scan(&[&body[..at], &body[at..]]), whole, "{} split at {at}", body.escape_ascii());
    }
    whole
}

fn with_fields<T>(paths: &[&str], scan: impl for<'a> FnOnce(Vec<Field<'a>>) -> T) -> T {
    let paths: Vec<_> = paths.iter().map(|path| FieldPath::parse(path.as_bytes()).unwrap()).collect();
    let mut rooms = vec![[0; LONGEST_FIELD]; paths.len()];
    scan(paths.iter().zip(&mut rooms).map(|(path, room)| Field::new(path, room)).collect())
}

fn values(fields: &[Field]) -> Vec<String> {
    fields.iter().map(|field| String::from_utf8_lossy(field.value()).into_owned()).collect()
}

pub fn request_fields(paths: &[&str], content_type: &str, body: impl AsRef<[u8]>) -> Result<Vec<String>, BadBody> {
    however_split(body.as_ref(), |pieces| {
        with_fields(paths, |mut fields| {
            let head = RequestHead { content_type: content_type.as_bytes(), path: b"/" };
            let mut scanner = RequestScanner::new(&mut fields, None, head);
            pieces.iter().try_for_each(|piece| scanner.feed(piece))?;
            assert_eq!(scanner.finish()?, None);
            Ok(values(&fields))
        })
    })
}

pub fn typed_llm_request(path: &str, content_type: &str, body: &str) -> Result<LlmRequest, BadBody> {
    however_split(body.as_bytes(), |pieces| {
        let head = RequestHead { content_type: content_type.as_bytes(), path: path.as_bytes() };
        let mut scanner = RequestScanner::new(&mut [], Some(LIMITS), head);
        pieces.iter().try_for_each(|piece| scanner.feed(piece))?;
        scanner.finish().map(Option::unwrap)
    })
}

pub fn llm_request(path: &str, body: &str) -> LlmRequest {
    typed_llm_request(path, JSON, body).unwrap()
}

#[derive(Debug, PartialEq)]
pub struct Reply {
    pub fields: Vec<String>,
    pub usage: Option<Usage>,
    pub is_stream: bool,
    pub text_tokens: u64,
}

pub fn typed_reply(paths: &[&str], content_type: &str, body: impl AsRef<[u8]>) -> Reply {
    however_split(body.as_ref(), |pieces| {
        with_fields(paths, |fields| {
            let mut fields = fields;
            let mut scanner = ResponseScanner::new(&mut fields, true, content_type.as_bytes());
            pieces.iter().for_each(|piece| scanner.feed(piece));
            scanner.finish();
            let (usage, is_stream, text_tokens) = (scanner.usage(), scanner.is_stream(), scanner.text_tokens());
            Reply { fields: values(scanner.fields()), usage, is_stream, text_tokens }
        })
    })
}

/// Scans a reply whose type says nothing of its format.
pub fn reply(paths: &[&str], body: impl AsRef<[u8]>) -> Reply {
    typed_reply(paths, "text/plain", body)
}

pub fn events(data: &[&str]) -> String {
    data.iter().map(|data| format!("data: {data}\n\n")).collect()
}
