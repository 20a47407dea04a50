//! Tells from a body's first bytes whether it is JSON.

use super::bad_body::BadBody;
use crate::text::{BYTE_ORDER_MARK, after, is_space, starts_with};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Other,
}

#[derive(Default)]
pub struct Sniffer {
    is_declared_json: bool,
    has_other_charset: bool,
    /// How many bytes came before the one that decides.
    pub skipped: u64,
    mark_bytes: usize,
    /// Whether there were bytes that start UTF-16 or UTF-32.
    is_wide: bool,
    has_wide_bracket: bool,
}

impl Sniffer {
    pub fn new(content_type: &[u8]) -> Self {
        // Some servers decode by the charset, and in UTF-7 one text has many spellings.
        let is_other = |charset: &[u8]| {
            let charset = charset.strip_prefix(b"\"").unwrap_or(charset);
            !["utf-8", "utf8", "us-ascii", "iso-8859-1"].iter().any(|known| starts_with(charset, known))
        };
        let mut charsets = content_type.split(|byte| *byte == b';').filter_map(|part| after(part, "charset="));
        let is_declared_json = after(content_type, "json").is_some();
        Self { is_declared_json, has_other_charset: charsets.any(is_other), ..Self::default() }
    }

    /// Once a byte decides the format, returns it and the input from that byte on.
    pub fn feed<'i>(&mut self, input: &'i [u8]) -> Result<Option<(Format, &'i [u8])>, BadBody> {
        for (at, byte) in input.iter().enumerate() {
            match self.take(*byte)? {
                Some(format) if self.has_other_charset && (format == Format::Json || self.is_declared_json) => {
                    return Err(BadBody::NotUtf8);
                }
                Some(format) => return Ok(Some((format, &input[at..]))),
                None => self.skipped += 1,
            }
        }
        Ok(None)
    }

    /// The format of a body that ended undecided: none if it was blank.
    pub fn finish(&self) -> Option<Format> {
        self.is_wide.then_some(Format::Other)
    }

    fn take(&mut self, byte: u8) -> Result<Option<Format>, BadBody> {
        if self.skipped == self.mark_bytes as u64 && BYTE_ORDER_MARK.get(self.mark_bytes) == Some(&byte) {
            self.mark_bytes += 1;
            return Ok(None);
        }
        match byte {
            _ if (1..BYTE_ORDER_MARK.len()).contains(&self.mark_bytes) => return Ok(Some(Format::Other)),
            _ if is_space(byte) => {}
            0x00 | 0xFE | 0xFF => self.is_wide = true,
            // Binary formats start with zeros too, so one bracket is not enough to refuse them.
            b'"' | b'{' | b'[' | b'}' | b']' if self.has_wide_bracket => return Err(BadBody::NotUtf8),
            b'{' | b'[' if self.is_wide => self.has_wide_bracket = true,
            b'{' | b'[' => return Ok(Some(Format::Json)),
            // Some parsers skip a comment, and would read the JSON behind it.
            b'/' if self.is_declared_json => return Err(BadBody::Malformed),
            _ => return Ok(Some(Format::Other)),
        }
        Ok(None)
    }
}
