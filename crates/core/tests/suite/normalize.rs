//! One spelling for a name.

use limit_traffic_core::internal::{fold, trimmed};
use proptest::prelude::*;

use crate::support::seeded;

fn normalized(text: &[u8]) -> Vec<u8> {
    let mut folded = Vec::new();
    fold(text, &mut folded).unwrap();
    trimmed(&folded).into()
}

#[test]
fn names_have_the_form_that_stored_keys_rely_on() {
    let cases: [(&[u8], &[u8]); 8] = [
        (b"KIM%40Example.org", b"kim@example.org"),
        (b"%20\tkim+a b%E2%80%83%0A", b"kim+a b"),
        (b"J%C3%9CRGEN", "jürgen".as_bytes()),
        ("ΟΔΟΣ οδος".as_bytes(), "οδοσ οδοσ".as_bytes()),
        (b"%2541 100%", b"%41 100%"),
        (b" A\xff\xe2\x82B\xf0\x9f ", b"a\xff\xe2\x82b\xf0\x9f"),
        (b"A \xc3", b"a \xc3"),
        (b" %20 ", b""),
    ];
    cases.into_iter().for_each(|(text, expected)| assert_eq!(normalized(text), expected, "{}", text.escape_ascii()));
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn escaped_text_reads_like_the_standard_library_would(text in "\\PC{0,20}") {
        let escaped: String = text.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let expected = text.trim().to_lowercase().replace('ς', "σ");
        prop_assert_eq!(normalized(escaped.as_bytes()), expected.as_bytes());
    }

    #[test]
    fn no_byte_that_is_not_text_is_lost(bytes in proptest::collection::vec(0x80..=0xffu8, 0..12)) {
        let invalid = |text: &[u8]| text.utf8_chunks().flat_map(|chunk| chunk.invalid().to_vec()).collect::<Vec<_>>();
        prop_assert_eq!(invalid(&normalized(&bytes)), invalid(&bytes));
    }
}
