//! One spelling for a name that a client can write in many ways.

use std::io::{self, Write};

use percent_encoding::percent_decode;

/// Writes `text` percent-decoded, and with its letters in lower case. Bytes that are not UTF-8 stay as they are.
///
/// The result is the part of the output that [`trimmed`] leaves. Stored keys depend on this form.
pub fn fold(text: &[u8], out: &mut impl Write) -> io::Result<()> {
    // A character has at most four bytes, so it can be put together without a buffer for the whole text.
    let (mut pending, mut length) = ([0; 4], 0);
    for byte in percent_decode(text) {
        (pending[length], length) = (byte, length + 1);
        while length > 0 {
            let used = match str::from_utf8(&pending[..length]) {
                Ok(letter) => write_lower_case(letter, out).map(|()| length)?,
                Err(error) => match error.error_len() {
                    Some(invalid) => out.write_all(&pending[..invalid]).map(|()| invalid)?,
                    None => break,
                },
            };
            pending.copy_within(used.., 0);
            length -= used;
        }
    }
    out.write_all(&pending[..length])
}

fn write_lower_case(text: &str, out: &mut impl Write) -> io::Result<()> {
    // Greek has two small sigmas for one capital, and a word's end decides between them.
    let mut letters = text.chars().flat_map(char::to_lowercase).map(|letter| if letter == 'ς' { 'σ' } else { letter });
    letters.try_for_each(|letter| out.write_all(letter.encode_utf8(&mut [0; 4]).as_bytes()))
}

/// `text` without the white space at its ends, as Unicode defines that.
pub fn trimmed(text: &[u8]) -> &[u8] {
    let first = text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let text = &text[first.len() - first.trim_start().len()..];
    let last = text.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty()).map_or("", |chunk| chunk.valid());
    &text[..text.len() - (last.len() - last.trim_end().len())]
}
