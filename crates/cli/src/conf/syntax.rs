//! From a file's bytes to directives, by nginx's own rules for words, quotes and comments.

use anyhow::{Result, bail};
use limit_traffic_config::{Directive, Position, Word};

/// Far above any real configuration, and far below what would overflow the stack.
const DEEPEST_NESTING: usize = 100;

pub fn parse(file: &Word, text: &[u8]) -> Result<Vec<Directive>> {
    Parser { file, rest: text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text), line: 1 }.block(0)
}

struct Parser<'a> {
    file: &'a Word,
    rest: &'a [u8],
    line: usize,
}

impl Parser<'_> {
    fn position(&self) -> Position {
        Position { file: self.file.clone(), line: self.line }
    }

    fn take(&mut self) -> Option<u8> {
        let byte = *self.rest.split_off_first()?;
        self.line += usize::from(byte == b'\n');
        Some(byte)
    }

    fn skip_line(&mut self) {
        while self.take().is_some_and(|byte| byte != b'\n') {}
    }

    /// The directives up to the end of the block, or at depth 0 of the file.
    fn block(&mut self, depth: usize) -> Result<Vec<Directive>> {
        let (mut directives, mut words) = (Vec::new(), Vec::<Word>::new());
        loop {
            match self.rest.first() {
                Some(b'#') => self.skip_line(),
                Some(byte) if byte.is_ascii_whitespace() => _ = self.take(),
                Some(&end @ (b';' | b'{')) if !words.is_empty() => {
                    let (name, position) = (words.remove(0), self.position());
                    self.take();
                    let block = match end {
                        b';' => Vec::new(),
                        _ if name.ends_with(b"_by_lua_block") => self.skip_lua().map(|()| Vec::new())?,
                        _ if depth == DEEPEST_NESTING => bail!("more than {depth} nested blocks in {position}"),
                        _ => self.block(depth + 1)?,
                    };
                    directives.push(Directive { name, arguments: std::mem::take(&mut words), position, block });
                }
                Some(b'}') if words.is_empty() && depth > 0 => {
                    self.take();
                    return Ok(directives);
                }
                Some(&byte @ (b';' | b'{' | b'}')) => bail!("unexpected \"{}\" in {}", byte as char, self.position()),
                Some(_) => words.push(self.word()?),
                None if words.is_empty() && depth == 0 => return Ok(directives),
                None => {
                    let expected = if words.is_empty() { "}" } else { ";" };
                    bail!("unexpected end of file, expecting \"{expected}\" in {}", self.position())
                }
            }
        }
    }

    fn word(&mut self) -> Result<Word> {
        let (start, mut word) = (self.position(), Vec::new());
        let quote = self.rest.first().copied().filter(|byte| b"\"'".contains(byte)).inspect(|_| _ = self.take());
        loop {
            let ends_bare_word = |byte: &u8| {
                byte.is_ascii_whitespace() || *byte == b';' || (*byte == b'{' && word.last() != Some(&b'$'))
            };
            if quote.is_none() && self.rest.first().is_none_or(ends_bare_word) {
                return Ok(Word::new(word));
            }
            match self.take() {
                None => bail!("the quote that opens in {start} is never closed"),
                byte if byte == quote => return Ok(Word::new(word)),
                Some(b'\\') => match self.take() {
                    Some(byte @ (b'"' | b'\'' | b'\\')) => word.push(byte),
                    Some(b't') => word.push(b'\t'),
                    Some(b'r') => word.push(b'\r'),
                    Some(b'n') => word.push(b'\n'),
                    other => word.extend([b'\\'].into_iter().chain(other)),
                },
                Some(byte) => word.push(byte),
            }
        }
    }

    /// Passes over the Lua code in a block of OpenResty's, whose strings and comments may hold braces.
    fn skip_lua(&mut self) -> Result<()> {
        let (start, mut depth) = (self.position(), 1);
        while depth > 0 {
            let long_text = self.rest.strip_prefix(b"--").unwrap_or(self.rest).strip_prefix(b"[");
            let level = long_text.map_or(0, |rest| rest.iter().take_while(|byte| **byte == b'=').count());
            if long_text.is_some_and(|rest| rest.get(level) == Some(&b'[')) {
                let end = format!("]{}]", "=".repeat(level));
                while !self.rest.starts_with(end.as_bytes()) && self.take().is_some() {}
            }
            match self.rest.first() {
                None => bail!("the block of Lua that opens in {start} is never closed"),
                Some(b'-') if self.rest.starts_with(b"--") => self.skip_line(),
                Some(b'"' | b'\'') => _ = self.word()?,
                Some(byte) => {
                    depth += i32::from(*byte == b'{') - i32::from(*byte == b'}');
                    self.take();
                }
            }
        }
        Ok(())
    }
}
