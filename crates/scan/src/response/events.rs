//! Splits a stream of server-sent events, and tells which of them have only usage.

use super::reader::Reader;
use crate::buffer::Buffer;
use crate::json::Parser;
use crate::text::is_space;

/// The longest event that can be withheld.
pub const MOST_HELD: usize = 4096;

/// What is to become of some bytes, and of the undecided ones before them.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fate {
    Undecided,
    #[default]
    Pass,
    Withhold,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Line {
    #[default]
    Name,
    Data,
    Comment,
    Other,
}

/// The event being read.
#[derive(Default)]
struct Event {
    length: usize,
    has_data: bool,
    is_spoiled: bool,
    must_pass: bool,
}

#[derive(Default)]
pub struct Events {
    line: Line,
    name: Buffer<5>,
    event: Event,
    /// If the last byte was a carriage return, its fate, which a line feed after it shares.
    after_return: Option<Fate>,
    /// Whether a line has started as the format prescribes.
    pub has_known_line: bool,
    /// Whether a line that did not came first.
    pub starts_otherwise: bool,
}

impl Events {
    /// Reads at most one line. Returns how many bytes it took, and their fate.
    pub fn step(&mut self, input: &[u8], parser: &mut Parser, reader: &mut Reader) -> (usize, Fate) {
        if let (Some(fate), Some(b'\n')) = (self.after_return.take(), input.first()) {
            return (1, if fate == Fate::Undecided { self.grow(1) } else { fate });
        }
        let line_end = memchr::memchr2(b'\n', b'\r', input);
        let mut text = &input[..line_end.unwrap_or(input.len())];
        while let (Line::Name, Some((&byte, rest))) = (self.line, text.split_first()) {
            self.read_name(byte, parser, reader);
            text = rest;
        }
        if self.line == Line::Data {
            self.read_data(text, parser, reader);
        }
        let Some(at) = line_end else { return (input.len(), self.grow(input.len())) };
        let fate = self.end_line(at + 1, parser, reader);
        self.after_return = (input[at] == b'\r').then_some(fate);
        (at + 1, fate)
    }

    fn grow(&mut self, bytes: usize) -> Fate {
        // A comment between events keeps the connection alive, and so must not wait.
        if self.line == Line::Comment && self.event.length == 0 {
            return Fate::Pass;
        }
        self.event.length = self.event.length.saturating_add(bytes);
        self.event.must_pass |= self.event.length > MOST_HELD;
        if self.event.must_pass { Fate::Pass } else { Fate::Undecided }
    }

    fn read_name(&mut self, byte: u8, parser: &mut Parser, reader: &mut Reader) {
        if byte != b':' {
            self.name.push(&[byte]);
            let is_start_of = |known: &&[u8]| self.name.whole().is_some_and(|name| known.starts_with(name));
            if ![&b"data"[..], b"event", b"id", b"retry"].iter().any(is_start_of) {
                self.meet_unknown_line();
            }
            return;
        }
        self.line = match self.name.start() {
            b"data" => Line::Data,
            b"" => Line::Comment,
            b"event" | b"id" | b"retry" => Line::Other,
            _ => return self.meet_unknown_line(),
        };
        self.has_known_line = true;
        if self.line != Line::Data {
            return;
        }
        // Some servers leave out the blank line between events.
        if !self.event.has_data || self.event.is_spoiled || parser.is_done() {
            self.event.must_pass |= self.event.has_data;
            (self.event.has_data, self.event.is_spoiled) = (true, false);
            parser.restart();
            reader.is_list = false;
            reader.meter.forget_event();
        } else {
            self.read_data(b"\n", parser, reader);
        }
    }

    fn meet_unknown_line(&mut self) {
        self.line = Line::Other;
        self.event.must_pass = true;
        self.starts_otherwise |= !self.has_known_line;
    }

    fn read_data(&mut self, text: &[u8], parser: &mut Parser, reader: &mut Reader) {
        if !self.event.is_spoiled {
            self.event.is_spoiled = !parser.feed(text, reader).is_ok_and(|rest| rest.iter().all(|b| is_space(*b)));
            let lacks_usage = parser.is_done() && !reader.meter.has_usage_object();
            self.event.must_pass |=
                self.event.is_spoiled || reader.is_list || lacks_usage || !reader.meter.may_be_usage_only();
        }
    }

    fn end_line(&mut self, bytes: usize, parser: &Parser, reader: &Reader) -> Fate {
        let is_blank = self.line == Line::Name && self.name.given() == 0;
        if self.line == Line::Name && !is_blank {
            self.meet_unknown_line();
        }
        let fate = self.grow(bytes);
        self.line = Line::Name;
        self.name.clear();
        if !is_blank {
            return fate;
        }
        let has_usage = std::mem::take(&mut self.event).has_data && parser.is_done() && reader.meter.has_usage_object();
        if fate == Fate::Undecided && has_usage { Fate::Withhold } else { Fate::Pass }
    }
}
