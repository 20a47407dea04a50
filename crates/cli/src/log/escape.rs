//! The escapes that nginx, Apache and JSON put in a log.

use memchr::{memchr, memchr2};

/// Appends what was there before it was logged.
pub fn unescape_into(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at + 1..];
        let hex = |digits: usize| u32::from_str_radix(str::from_utf8(text.get(1..=digits)?).ok()?, 16).ok();
        let simple =
            |letter: &u8| b"\"\\/bfnrt".iter().position(|it| it == letter).map(|it| b"\"\\/\x08\x0c\n\r\t"[it]);
        let length = match text.first() {
            Some(b'x') => hex(2).map(|byte| out.push(byte as u8)).map(|()| 3),
            Some(b'u') => {
                hex(4).and_then(char::from_u32).map(|it| out.extend(it.encode_utf8(&mut [0; 4]).bytes())).map(|()| 5)
            }
            letter => letter.and_then(simple).map(|byte| out.push(byte)).map(|()| 1),
        };
        match length {
            Some(length) => text = &text[length..],
            None => out.push(b'\\'),
        }
    }
    out.extend_from_slice(text);
}

/// Where the first quote that has no backslash before it is, from `start` on.
pub fn find_closing_quote(text: &[u8], mut start: usize) -> Option<usize> {
    loop {
        start += memchr2(b'"', b'\\', text.get(start..)?)?;
        if text[start] == b'"' {
            return Some(start);
        }
        start += 2;
    }
}
