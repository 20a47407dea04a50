//! Small operations on text that requests and replies share.

pub const BYTES_A_TOKEN: u64 = 4;
pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The tokens that so much text is taken to hold.
pub fn tokens_in(bytes: u64) -> u64 {
    bytes.div_ceil(BYTES_A_TOKEN)
}

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// Reads a decimal number, which may have a sign, a fraction and an exponent.
pub fn number(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok().filter(|number: &f64| !number.is_nan())
}

/// What follows the first `part` in `text`, in any letter case. `part` must not be empty.
pub fn after<'t>(text: &'t [u8], part: &str) -> Option<&'t [u8]> {
    let at = text.windows(part.len()).position(|window| window.eq_ignore_ascii_case(part.as_bytes()))?;
    text.get(at + part.len()..)
}

/// Whether `text` starts with `start`, in any letter case.
pub fn starts_with(text: &[u8], start: &str) -> bool {
    text.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start.as_bytes()))
}

/// What precedes `end`, if `text` ends with it in any letter case.
pub fn without_end<'t>(text: &'t [u8], end: &str) -> Option<&'t [u8]> {
    let (head, tail) = text.split_at(text.len().checked_sub(end.len())?);
    tail.eq_ignore_ascii_case(end.as_bytes()).then_some(head)
}
