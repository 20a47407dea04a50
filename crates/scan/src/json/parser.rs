//! The grammar of a document.

use super::number::Number;
use super::search;
use super::skip::{self, Skip};
use super::string::Unescaper;
use super::visitor::{Fault, Kind, LONGEST_NAME, Visitor};
use crate::buffer::Buffer;
use crate::text::is_space;

/// The most objects and arrays that may be open at once in a request.
pub const DEEPEST: usize = 256;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    BeforeValue,
    BeforeFirstElement,
    BeforeFirstName,
    BeforeName,
    BeforeColon,
    AfterValue,
    InName,
    InString,
    InNumber,
    InLiteral,
    Skipping,
    Done,
}

pub struct Parser {
    state: State,
    depth: usize,
    /// Which of the open containers are objects.
    is_object: [bool; DEEPEST],
    /// Whether the visitor wants the string, number or literal that is being read.
    is_wanted: bool,
    offset: u64,
    name: Buffer<LONGEST_NAME>,
    string: Unescaper,
    number: Number,
    /// A literal, and those of its letters that have yet to come.
    literal: (Kind, &'static [u8]),
    skip: Skip,
}

impl Parser {
    pub fn starting_at(offset: u64) -> Self {
        Self {
            state: State::default(),
            depth: 0,
            is_object: [false; DEEPEST],
            is_wanted: false,
            offset,
            name: Buffer::default(),
            string: Unescaper::default(),
            number: Number::Start,
            literal: (Kind::Null, b""),
            skip: Skip::default(),
        }
    }

    /// Gets ready for another document. A fault leaves the parser of no use until then.
    pub fn restart(&mut self) {
        (self.state, self.depth) = Default::default();
        (self.string, self.skip) = Default::default();
    }

    /// How far the parser has read. After a fault, this is within the faulty value.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }

    pub fn is_in_string(&self) -> bool {
        matches!(self.state, State::InName | State::InString) || self.skip.is_in_string()
    }

    /// Reads up to the document's end, and returns the input that follows it.
    pub fn feed<'i, V: Visitor>(&mut self, input: &'i [u8], visitor: &mut V) -> Result<&'i [u8], Fault> {
        let mut rest = input;
        let end = self.offset + input.len() as u64;
        while let [byte, ..] = *rest {
            let at = end - rest.len() as u64;
            self.offset = at;
            let taken = match (self.state, byte) {
                (State::Done, _) => break,
                (State::InName, _) => self.read_name(rest, visitor)?,
                (State::InString, _) => self.read_string(rest, at, visitor)?,
                (State::InNumber, _) => self.read_number(rest, at, visitor)?,
                (State::InLiteral, _) => self.read_literal(rest, at, visitor)?,
                (State::Skipping, _) => self.skip.feed(rest).map_or(rest.len(), |taken| self.after_value(taken)),
                (State::BeforeFirstName | State::BeforeName, b'"') => self.read_members(rest, visitor),
                (State::BeforeColon, b':') => self.enter(State::BeforeValue, 1),
                (State::AfterValue, b',') if self.is_in_object() => self.enter(State::BeforeName, 1),
                (State::AfterValue, b',') => self.enter(State::BeforeValue, 1),
                (State::AfterValue | State::BeforeFirstName, b'}') => self.close(Kind::Object, at, visitor)?,
                (State::AfterValue | State::BeforeFirstElement, b']') => self.close(Kind::Array, at, visitor)?,
                _ if is_space(byte) => 1,
                (State::BeforeValue | State::BeforeFirstElement, _) => self.begin_value(byte, at, visitor)?,
                _ => return Err(Fault::Malformed),
            };
            rest = &rest[taken..];
        }
        self.offset = end - rest.len() as u64;
        Ok(rest)
    }

    // Each step below returns how many bytes it took.

    fn enter(&mut self, state: State, taken: usize) -> usize {
        self.state = state;
        taken
    }

    fn after_value(&mut self, taken: usize) -> usize {
        self.enter(if self.depth == 0 { State::Done } else { State::AfterValue }, taken)
    }

    fn is_in_object(&self) -> bool {
        self.is_object.get(self.depth.wrapping_sub(1)) == Some(&true)
    }

    /// Most members of an event are short and unwanted. Passing over them here spares each four trips through `feed`.
    fn read_members<V: Visitor>(&mut self, input: &[u8], visitor: &mut V) -> usize {
        let mut rest = input;
        loop {
            rest = &rest[self.begin_name(rest, visitor)..];
            let is_unwanted = self.state == State::BeforeValue && visitor.ignores_member();
            let Some(length) = is_unwanted.then(|| skip::whole_scalar(rest)).flatten() else { break };
            visitor.forget_member();
            match &rest[length..] {
                [b',', b'"', ..] => rest = &rest[length + 1..],
                _ => return self.after_value(input.len() - rest.len() + length),
            }
        }
        input.len() - rest.len()
    }

    fn begin_name(&mut self, input: &[u8], visitor: &mut impl Visitor) -> usize {
        // Nearly every name is whole and has no escape, and so needs no copy.
        let text = &input[1..];
        let length = search::plain_text(text);
        if text.get(length) == Some(&b'"') {
            visitor.name(self.depth, &text[..length.min(LONGEST_NAME)], length);
            return match text.get(length + 1) {
                Some(b':') => self.enter(State::BeforeValue, length + 3),
                _ => self.enter(State::BeforeColon, length + 2),
            };
        }
        self.name.clear();
        self.enter(State::InName, 1)
    }

    fn read_name<V: Visitor>(&mut self, input: &[u8], visitor: &mut V) -> Result<usize, Fault> {
        let ended = self.string.feed(input, V::IS_STRICT, |piece| self.name.push(piece))?;
        let Some(taken) = ended else { return Ok(input.len()) };
        visitor.name(self.depth, self.name.start(), self.name.given());
        Ok(self.enter(State::BeforeColon, taken))
    }

    fn begin_value<V: Visitor>(&mut self, byte: u8, at: u64, visitor: &mut V) -> Result<usize, Fault> {
        let kind = Kind::starting_with(byte).ok_or(Fault::Malformed)?;
        self.is_wanted = visitor.begin(self.depth, kind, at) || V::IS_STRICT;
        Ok(match kind {
            Kind::Object | Kind::Array | Kind::String if !self.is_wanted => self.enter(State::Skipping, 0),
            Kind::Object | Kind::Array => {
                *self.is_object.get_mut(self.depth).ok_or(Fault::TooDeep)? = kind == Kind::Object;
                self.depth += 1;
                self.enter(if kind == Kind::Object { State::BeforeFirstName } else { State::BeforeFirstElement }, 1)
            }
            Kind::String => self.enter(State::InString, 1),
            Kind::Number => {
                self.number = Number::Start;
                self.enter(State::InNumber, 0)
            }
            Kind::True | Kind::False | Kind::Null => {
                self.literal = (kind, kind.spelling());
                self.enter(State::InLiteral, 0)
            }
        })
    }

    fn close(&mut self, kind: Kind, at: u64, visitor: &mut impl Visitor) -> Result<usize, Fault> {
        if self.is_in_object() != (kind == Kind::Object) {
            return Err(Fault::Malformed);
        }
        self.depth -= 1;
        visitor.end(self.depth, kind, at + 1);
        Ok(self.after_value(1))
    }

    fn read_string<V: Visitor>(&mut self, input: &[u8], at: u64, visitor: &mut V) -> Result<usize, Fault> {
        let ended = self.string.feed(input, V::IS_STRICT, |piece| visitor.text(piece))?;
        Ok(ended.map_or(input.len(), |taken| self.end_scalar(Kind::String, at, taken, visitor)))
    }

    fn read_number(&mut self, input: &[u8], at: u64, visitor: &mut impl Visitor) -> Result<usize, Fault> {
        let taken = self.number.feed(input);
        if self.is_wanted {
            visitor.text(&input[..taken]);
        }
        match input.get(taken) {
            None => Ok(taken),
            Some(_) if self.number.may_end() => Ok(self.end_scalar(Kind::Number, at, taken, visitor)),
            Some(_) => Err(Fault::Malformed),
        }
    }

    fn read_literal(&mut self, input: &[u8], at: u64, visitor: &mut impl Visitor) -> Result<usize, Fault> {
        let (kind, letters) = self.literal;
        let taken = letters.iter().zip(input).take_while(|(letter, byte)| letter == byte).count();
        if taken < letters.len() {
            self.literal.1 = &letters[taken..];
            return if taken == input.len() { Ok(taken) } else { Err(Fault::Malformed) };
        }
        if self.is_wanted && kind != Kind::Null {
            visitor.text(kind.spelling());
        }
        Ok(self.end_scalar(kind, at, taken, visitor))
    }

    fn end_scalar(&mut self, kind: Kind, at: u64, taken: usize, visitor: &mut impl Visitor) -> usize {
        if self.is_wanted {
            visitor.end(self.depth, kind, at + taken as u64);
        }
        self.after_value(taken)
    }
}
