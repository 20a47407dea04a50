#![no_main]

use limit_traffic_scan::*;
use serde::de::IgnoredAny;
use serde_json::Value;

const PATHS: [&str; 3] = ["model", "user", "user.id"];
const FORM: &str = "application/x-www-form-urlencoded";
const URIS: [&str; 3] = ["/v1/chat/completions", "/other", "/v1/models/m:generateContent"];
const LIMITS: LlmLimits = LlmLimits { default_output: 100, max_output: 5000 };

fn scan(body: &[u8], piece: usize, head: RequestHead) -> Result<(Vec<Vec<u8>>, LlmRequest), BadBody> {
    let paths = PATHS.map(|path| FieldPath::parse(path.as_bytes()).unwrap());
    let mut rooms = [[0; LONGEST_FIELD]; PATHS.len()];
    let mut fields: Vec<_> = paths.iter().zip(&mut rooms).map(|(path, room)| Field::new(path, room)).collect();
    let mut scanner = RequestScanner::new(&mut fields, Some(LIMITS), head);
    body.chunks(piece).try_for_each(|piece| scanner.feed(piece))?;
    let request = scanner.finish()?.unwrap();
    Ok((fields.iter().map(|field| field.value().to_vec()).collect(), request))
}

fn check_json(body: &[u8], values: &[Vec<u8>]) {
    serde_json::from_slice::<IgnoredAny>(body).unwrap();
    let Ok(document) = serde_json::from_slice::<Value>(body) else { return };
    for (path, found) in PATHS.iter().zip(values) {
        match path.split('.').fold(&document, |value, name| &value[name]) {
            Value::String(text) => assert_eq!(found, text.as_bytes()),
            Value::Null | Value::Array(_) | Value::Object(_) => assert_eq!(found, b""),
            other => assert_eq!(&serde_json::from_slice::<Value>(found).unwrap(), other),
        }
    }
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let content_type = if body.len().is_multiple_of(2) { FORM } else { "application/json" };
    let head = RequestHead { content_type: content_type.as_bytes(), path: URIS[body.len() % 3].as_bytes() };
    let whole = scan(body, usize::MAX, head);
    assert_eq!(scan(body, 1 + body.len() % 7, head), whole);

    let Ok((values, request)) = whole else {
        let is_valid = serde_json::from_slice::<IgnoredAny>(body).is_ok();
        assert!(!(is_valid && matches!(whole, Err(BadBody::Malformed | BadBody::Unfinished | BadBody::TrailingText))));
        return;
    };
    assert!(request.output_tokens <= LIMITS.max_output);
    if matches!(body.first(), Some(b'{' | b'[')) {
        check_json(body, &values);
    }
    if content_type == FORM && body.contains(&b'=') && !body.contains(&b'{') {
        for (name, value) in form_urlencoded::parse(body).filter(|(_, value)| !value.is_empty()) {
            if let Some(index) = PATHS.iter().position(|path| *path == name) {
                assert_eq!(String::from_utf8_lossy(&values[index]), value);
            }
        }
    }
    if let Some(edit) = request.usage_edit {
        let edited = [&body[..edit.at as usize], edit.inserted, &body[(edit.at + edit.removed) as usize..]].concat();
        let (edited_values, edited_request) = scan(&edited, usize::MAX, head).unwrap();
        assert_eq!((edited_values, edited_request.usage_edit, edited_request.is_streamed), (values, None, true));
    }
});
