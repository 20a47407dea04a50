//! Unescapes a string.

use super::search;
use super::visitor::Fault;

#[derive(Clone, Copy, Default)]
enum Escape {
    #[default]
    None,
    Begun,
    Hex {
        digits: u8,
        unit: u16,
    },
}

/// Turns half of a surrogate pair into U+FFFD, as Go does: clients that cut text by UTF-16 units
/// send such halves.
#[derive(Clone, Copy, Default)]
pub struct Unescaper {
    escape: Escape,
    high_surrogate: Option<u16>,
}

impl Unescaper {
    /// Takes what follows the opening quote. Returns how many bytes it took, if the string ended.
    pub fn feed(&mut self, input: &[u8], is_strict: bool, mut out: impl FnMut(&[u8])) -> Result<Option<usize>, Fault> {
        let mut rest = input;
        loop {
            if let (Escape::None, None) = (self.escape, self.high_surrogate) {
                rest = read_simple_text(rest, &mut out);
            }
            let Some((&byte, tail)) = rest.split_first() else { return Ok(None) };
            rest = tail;
            self.escape = match (self.escape, byte) {
                (Escape::None, b'\\') => Escape::Begun,
                (Escape::None, b'"') => {
                    self.drop_surrogate(&mut out);
                    return Ok(Some(input.len() - rest.len()));
                }
                (Escape::None, ..b' ') if is_strict || byte == b'\n' => return Err(Fault::Malformed),
                (Escape::None, _) => self.put(byte, &mut out),
                (Escape::Begun, b'u') => Escape::Hex { digits: 0, unit: 0 },
                (Escape::Begun, _) => self.put(unescape(byte).ok_or(Fault::Malformed)?, &mut out),
                (Escape::Hex { digits, unit }, _) => {
                    let unit = unit << 4 | char::from(byte).to_digit(16).ok_or(Fault::Malformed)? as u16;
                    if digits < 3 { Escape::Hex { digits: digits + 1, unit } } else { self.put_unit(unit, &mut out) }
                }
            };
        }
    }

    fn put(&mut self, byte: u8, out: &mut impl FnMut(&[u8])) -> Escape {
        self.drop_surrogate(out);
        out(&[byte]);
        Escape::None
    }

    fn put_unit(&mut self, unit: u16, out: &mut impl FnMut(&[u8])) -> Escape {
        if let (Some(high), 0xDC00..=0xDFFF) = (self.high_surrogate, unit) {
            self.high_surrogate = None;
            put_code(0x10000 + (u32::from(high & 0x3FF) << 10 | u32::from(unit & 0x3FF)), out);
        } else {
            self.drop_surrogate(out);
            match unit {
                0xD800..=0xDBFF => self.high_surrogate = Some(unit),
                _ => put_code(unit.into(), out),
            }
        }
        Escape::None
    }

    #[inline]
    fn drop_surrogate(&mut self, out: &mut impl FnMut(&[u8])) {
        if let Some(high) = self.high_surrogate.take() {
            put_code(high.into(), out);
        }
    }
}

/// Reads plain text and whole escapes of one letter, which need no state, and returns the rest.
#[inline]
fn read_simple_text<'i>(mut input: &'i [u8], out: &mut impl FnMut(&[u8])) -> &'i [u8] {
    loop {
        let (plain, rest) = input.split_at(search::plain_text(input));
        out(plain);
        let [b'\\', letter, tail @ ..] = rest else { return rest };
        let Some(byte) = unescape(*letter) else { return rest };
        out(&[byte]);
        input = tail;
    }
}

fn put_code(code: u32, out: &mut impl FnMut(&[u8])) {
    out(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut [0; 4]).as_bytes());
}

fn unescape(letter: u8) -> Option<u8> {
    Some(match letter {
        b'"' | b'\\' | b'/' => letter,
        b'b' => 0x08,
        b'f' => 0x0C,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        _ => return None,
    })
}
