//! Compares a name in the body with a wanted one.

use super::bad_body::BadBody;

/// Whether `name` is `wanted`. A name that only some servers take for it is an error: reading it
/// would be wrong for the others.
pub fn is_named(name: &[u8], wanted: &str) -> Result<bool, BadBody> {
    if name == wanted.as_bytes() {
        Ok(true)
    } else if resembles(name, wanted) {
        Err(BadBody::OtherSpelling)
    } else {
        Ok(false)
    }
}

/// Whether any server may take `name` for `wanted`. Go folds letter case, by Unicode's rules, and
/// parsers in C end a name at a zero byte.
pub fn resembles(name: &[u8], wanted: &str) -> bool {
    if let (Some(first), Some(wanted_first)) = (name.first(), wanted.as_bytes().first())
        && (first | wanted_first).is_ascii()
        && !first.eq_ignore_ascii_case(wanted_first)
    {
        return false;
    }
    let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
    str::from_utf8(name).is_ok_and(|name| name.chars().map(fold).eq(wanted.chars().map(fold)))
}

/// Going through the upper case brings `ſ` to `s`, and the Kelvin sign to `k`.
fn fold(letter: char) -> char {
    letter.to_uppercase().flat_map(char::to_lowercase).next().unwrap_or(letter)
}
