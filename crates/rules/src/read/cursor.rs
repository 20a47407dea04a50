//! A place in JSON text. serde_json reads the strings and numbers; the brackets and commas between them are
//! walked here, since it cannot tell where a value stood.

use std::str;

use serde_json::{Deserializer, Value};

use super::token::Token;
use crate::bounds::{MAX_RULE_BYTES, MAX_STRING_BYTES};
use crate::error::{Cause, Fault, Shown};

/// The longest string with each of its bytes written as `\u0000`, and its quotes.
const MAX_TOKEN_BYTES: usize = 6 * MAX_STRING_BYTES + 2;

pub struct Cursor<'t> {
    text: &'t [u8],
    offset: usize,
    rule_start: Option<usize>,
    /// The bytes of that rule which do not count toward its size.
    exempt: usize,
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        Self { text, offset: 0, rule_start: None, exempt: 0 }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Moves to the next byte that is not white space.
    pub fn peek(&mut self) -> Option<u8> {
        self.offset += self.rest().iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n')).count();
        self.rest().first().copied()
    }

    fn rest(&self) -> &'t [u8] {
        &self.text[self.offset..]
    }

    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.offset += usize::from(is_next);
        is_next
    }

    pub fn take_null(&mut self) -> Result<bool, Fault> {
        Ok(self.peek() == Some(b'n') && self.token()?.value.is_null())
    }

    /// Runs `read` under the bound on a rule's size.
    pub fn within_rule<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        self.peek();
        (self.rule_start, self.exempt) = (Some(self.offset), 0);
        let rule = read(self)?;
        self.check_rule_size()?;
        self.rule_start = None;
        Ok(rule)
    }

    /// Runs `read`, whose bytes only the file's size bounds.
    pub fn beyond_rule_size<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        let (rule_start, start) = (self.rule_start.take(), self.offset);
        let part = read(self)?;
        (self.rule_start, self.exempt) = (rule_start, self.exempt + self.offset - start);
        Ok(part)
    }

    fn check_rule_size(&self) -> Result<(), Fault> {
        match self.rule_start.filter(|start| self.offset - start - self.exempt > MAX_RULE_BYTES) {
            Some(start) => Err(Cause::TooMany(MAX_RULE_BYTES, "bytes in a rule").at(start)),
            None => Ok(()),
        }
    }

    /// The next value. A list or an object is left unread and given as an empty one, for the caller to refuse.
    pub fn token(&mut self) -> Result<Token, Fault> {
        let value = match self.peek() {
            Some(b'[') => Value::Array(Vec::new()),
            Some(b'{') => Value::Object(Default::default()),
            Some(b'"' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n') => return self.scalar(),
            _ => return Err(self.unexpected("a value")),
        };
        Ok(Token { value, at: self.offset })
    }

    fn scalar(&mut self) -> Result<Token, Fault> {
        self.check_rule_size()?;
        let (at, rest) = (self.offset, self.rest());
        let window = &rest[..rest.len().min(MAX_TOKEN_BYTES + 1)];
        let too_long = || Cause::TooMany(MAX_STRING_BYTES, "bytes in a value").at(at);
        let mut values = Deserializer::from_slice(window).into_iter::<Value>();
        match values.next() {
            Some(Ok(Value::String(text))) if text.len() > MAX_STRING_BYTES => Err(too_long()),
            // No file ends with a scalar, and a number there may have lost digits.
            Some(Ok(value)) if values.byte_offset() < window.len() => {
                self.offset += values.byte_offset();
                Ok(Token { value, at })
            }
            Some(Err(error)) if !error.is_eof() => Err(explain(&error, window, at)),
            _ if window.len() < rest.len() => Err(too_long()),
            _ => Err(Cause::Unfinished.at(self.text.len())),
        }
    }

    pub fn unexpected(&self, expecting: &'static str) -> Fault {
        let rest = self.rest();
        let next = rest[..rest.len().min(4)].utf8_chunks().next().map(|chunk| chunk.valid().chars().next());
        let cause = match next {
            None => Cause::Unfinished,
            Some(None) => Cause::NotUtf8,
            _ if rest.starts_with(b"//") || rest.starts_with(b"/*") => Cause::Comment,
            Some(Some(character)) => Cause::Unexpected(Shown::text(character.encode_utf8(&mut [0; 4])), expecting),
        };
        cause.at(self.offset)
    }

    /// Enters a list. Errors call it `what`.
    pub fn list(&mut self, what: &'static str) -> Result<Members, Fault> {
        self.open(*b"[]", what, "a list")
    }

    /// Enters an object. Errors call it `what`.
    pub fn object(&mut self, what: &'static str) -> Result<Members, Fault> {
        self.open(*b"{}", what, "an object")
    }

    fn open(&mut self, [open, close]: [u8; 2], what: &'static str, form: &'static str) -> Result<Members, Fault> {
        if self.take(open) {
            Ok(Members { at: self.offset - 1, close, has_begun: false })
        } else {
            Err(self.token()?.invalid(what, form))
        }
    }
}

/// `rest` starts with the value, at offset `at`.
fn explain(error: &serde_json::Error, rest: &[u8], at: usize) -> Fault {
    let line = rest.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or(rest);
    let is_unclosed = line.starts_with(b"\"") && (error.line() > 1 || error.column() > line.len());
    match str::from_utf8(line) {
        Err(bad) if bad.error_len().is_some() => Cause::NotUtf8.at(at + bad.valid_up_to()),
        _ if is_unclosed => Cause::Syntax("no closing quote on its line".into()).at(at),
        _ => Cause::Syntax(error.to_string().split(" at line ").take(1).collect()).at(at),
    }
}

/// An open list or object.
pub struct Members {
    /// The offset of its opening bracket.
    pub at: usize,
    close: u8,
    has_begun: bool,
}

impl Members {
    /// Moves to the next member, or else past the closing bracket.
    pub fn has_next(&mut self, cursor: &mut Cursor<'_>) -> Result<bool, Fault> {
        if cursor.take(self.close) {
            return Ok(false);
        }
        if self.has_begun {
            let comma = cursor.offset;
            if !cursor.take(b',') {
                return Err(cursor.unexpected(if self.close == b']' { r#""," or "]""# } else { r#""," or "}""# }));
            }
            if cursor.peek() == Some(self.close) {
                return Err(Cause::TrailingComma.at(comma));
            }
        }
        self.has_begun = true;
        Ok(true)
    }

    /// Reads an object's next key, and moves to its value.
    pub fn next_key(&mut self, cursor: &mut Cursor<'_>) -> Result<Option<Token>, Fault> {
        if !self.has_next(cursor)? {
            return Ok(None);
        }
        if cursor.peek() != Some(b'"') {
            return Err(cursor.unexpected("a name in double quotes"));
        }
        let key = cursor.scalar()?;
        if !cursor.take(b':') {
            return Err(cursor.unexpected("\":\""));
        }
        Ok(Some(key))
    }

    /// Limits an object's keys to those `known`, each once. Errors call it `owner`.
    pub fn with_fields(self, owner: &'static str, known: &'static [&'static str]) -> Fields {
        Fields { members: self, owner, known, seen: 0 }
    }
}

/// An open object whose keys the format fixes.
pub struct Fields {
    members: Members,
    owner: &'static str,
    known: &'static [&'static str],
    /// A bit for each of `known`.
    seen: u32,
}

impl Fields {
    /// Reads the next key, and moves to its value.
    pub fn next(&mut self, cursor: &mut Cursor<'_>) -> Result<Option<&'static str>, Fault> {
        let Some(key) = self.members.next_key(cursor)? else { return Ok(None) };
        let Some(index) = self.known.iter().position(|known| key.value == *known) else {
            return Err(Cause::UnknownField(key.shown(), self.owner).at(key.at));
        };
        if self.seen & 1 << index != 0 {
            return Err(Cause::Duplicate("field", key.shown()).at(key.at));
        }
        self.seen |= 1 << index;
        Ok(Some(self.known[index]))
    }

    pub fn at(&self) -> usize {
        self.members.at
    }

    pub fn has_seen(&self, field: &str) -> bool {
        self.known.iter().position(|known| *known == field).is_some_and(|index| self.seen & 1 << index != 0)
    }

    pub fn missing(&self, field: &'static str) -> Fault {
        Cause::Missing(self.owner, field).at(self.at())
    }
}
