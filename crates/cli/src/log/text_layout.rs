//! Lines that are a `log_format`'s text, with a value in the place of each variable.

use memchr::memchr;

use super::escape::find_closing_quote;
use super::span::Span;

/// `$time_local` has a space in it.
const LOCAL_TIME_LENGTH: usize = "28/Sep/1970:12:00:00 +0600".len();

/// A part of text with variables.
pub enum Piece<'a> {
    Text(&'a [u8]),
    /// The name is in lower case. That of a capture is one digit.
    Variable(String),
}

/// Splits text at its `$name` and `${name}`.
pub fn pieces(mut text: &[u8]) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let inside = text.strip_prefix(b"${").or(text.strip_prefix(b"$")).unwrap_or_default();
        let length = match text {
            [b'$', b'1'..=b'9', ..] => 1,
            _ => inside.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count(),
        };
        if length == 0 {
            let (literal, rest) = text.split_at(memchr(b'$', &text[1..]).map_or(text.len(), |at| at + 1));
            pieces.push(Piece::Text(literal));
            text = rest;
        } else {
            let (name, rest) = inside.split_at(length);
            pieces.push(Piece::Variable(String::from_utf8_lossy(name).to_ascii_lowercase()));
            text = rest.strip_prefix(b"}").filter(|_| text.starts_with(b"${")).unwrap_or(rest);
        }
    }
    pieces
}

struct Part {
    field: usize,
    /// The text after its value, which is empty at the end of the line or before a path.
    end: Vec<u8>,
    least_length: usize,
}

pub struct TextLayout {
    start: Vec<u8>,
    parts: Vec<Part>,
    is_escaped: bool,
    /// Whether a line may go on after the layout's end.
    is_open_ended: bool,
}

impl TextLayout {
    /// Adds the names of its variables to `fields`.
    pub fn new(text: &[u8], fields: &mut Vec<String>, is_escaped: bool, is_open_ended: bool) -> Self {
        let mut layout = Self { start: Vec::new(), parts: Vec::new(), is_escaped, is_open_ended };
        for piece in pieces(text) {
            match (piece, layout.parts.last_mut()) {
                (Piece::Text(text), None) => layout.start.extend_from_slice(text),
                (Piece::Text(text), Some(part)) => part.end.extend_from_slice(text),
                // Values with nothing between them are one field, which no variable names. Only a path shows where it begins.
                (Piece::Variable(name), Some(part)) if part.end.is_empty() && !begins_with_slash(&name) => {
                    fields[part.field] += &format!("${name}");
                }
                (Piece::Variable(name), _) => {
                    let least_length = if name == "time_local" { LOCAL_TIME_LENGTH } else { 0 };
                    layout.parts.push(Part { field: fields.len(), end: Vec::new(), least_length });
                    fields.push(name);
                }
            }
        }
        layout
    }

    /// Notes in `fields` where each value lies in `line[within]`. `None` if the text has another layout.
    pub fn split(&self, line: &[u8], within: Span, fields: &mut [Span]) -> Option<()> {
        let (text, mut at) = (within.of(line), self.start.len());
        begins_with(text, &self.start).then_some(())?;
        for (index, part) in self.parts.iter().enumerate() {
            let rest = &text[at..];
            let length = match &part.end[..] {
                [] if index + 1 < self.parts.len() => memchr(b'/', rest)?,
                [] if self.is_open_ended => memchr(b' ', rest).unwrap_or(rest.len()),
                [] => rest.len(),
                end => self.find_end(rest, part.least_length, end)?,
            };
            fields[part.field] = within.part(at, at + length);
            at += length + part.end.len();
        }
        (at == text.len() || (self.is_open_ended && text[at].is_ascii_whitespace())).then_some(())
    }

    fn find_end(&self, text: &[u8], mut at: usize, end: &[u8]) -> Option<usize> {
        loop {
            at = match end[0] {
                b'"' if self.is_escaped => find_closing_quote(text, at)?,
                // Values outside quotes are too short for `memchr` to pay.
                first => at + text.get(at..)?.iter().position(|byte| *byte == first)?,
            };
            // A variable with a value for each upstream or proxy has ", " or " : " between them.
            let is_in_list = end[0] == b' '
                && (text[..at].ends_with(b",") || text[at..].starts_with(b" : ") || text[..at].ends_with(b" :"));
            if begins_with(&text[at..], end) && !is_in_list {
                return Some(at);
            }
            at += 1;
        }
    }
}

/// `starts_with` calls `memcmp`, which for a few bytes, and above all for none, takes far longer than this.
fn begins_with(text: &[u8], start: &[u8]) -> bool {
    text.len() >= start.len() && text.iter().zip(start).all(|(one, other)| one == other)
}

fn begins_with_slash(variable: &str) -> bool {
    matches!(variable, "request_uri" | "uri")
}
