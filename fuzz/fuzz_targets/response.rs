#![no_main]

use limit_traffic_scan::*;

const PATHS: [&str; 3] = ["model", "usage", "usage.total_tokens"];
const TYPES: [&str; 3] = ["application/json", "text/event-stream", "application/x-ndjson"];

#[derive(Debug, PartialEq)]
struct Found {
    values: Vec<Vec<u8>>,
    usage: Option<Usage>,
    is_stream: bool,
    text_tokens: u64,
}

/// What the scanner finds, and the bytes that go on.
fn scan(body: &[u8], piece: usize, withholds: bool) -> (Found, Vec<u8>) {
    let paths = PATHS.map(|path| FieldPath::parse(path.as_bytes()).unwrap());
    let mut rooms = [[0; LONGEST_FIELD]; PATHS.len()];
    let mut fields: Vec<_> = paths.iter().zip(&mut rooms).map(|(path, room)| Field::new(path, room)).collect();
    let mut scanner = ResponseScanner::new(&mut fields, true, TYPES[body.len() % 3].as_bytes());
    let mut sent = Vec::new();
    for chunk in body.to_vec().chunks_mut(piece) {
        if withholds {
            let kept = scanner.feed_withholding(chunk, |held| sent.extend_from_slice(held));
            sent.extend_from_slice(&chunk[..kept]);
        } else {
            scanner.feed(chunk);
        }
    }
    scanner.finish();
    sent.extend_from_slice(scanner.held());
    let values = scanner.fields().iter().map(|field| field.value().to_vec()).collect();
    (Found { values, usage: scanner.usage(), is_stream: scanner.is_stream(), text_tokens: scanner.text_tokens() }, sent)
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let whole = scan(body, usize::MAX, true);
    assert_eq!(scan(body, 1 + body.len() % 7, true), whole);
    let (found, sent) = whole;
    assert_eq!(scan(body, 1 + body.len() % 50, false).0, found);
    assert!(found.usage.is_none_or(|usage| usage.cached <= usage.input));

    let mut rest = body.iter();
    assert!(sent.iter().all(|byte| rest.any(|own| own == byte)));
    // An escape can spell the name too.
    let may_name_usage = body.windows(7).any(|name| name == b"\"usage\"") || body.contains(&b'\\');
    assert!(sent == body || (found.is_stream && may_name_usage));
});
