//! Splits a reply that starts as JSON into its documents: one, or one on each line.

use super::reader::Reader;
use crate::json::Parser;
use crate::text::is_space;

#[derive(Clone, Copy, Default, PartialEq)]
enum Layout {
    /// The first line has not ended.
    #[default]
    Unknown,
    /// A document went on past the first line, so it is not one of many lines.
    Free,
    Lines,
}

#[derive(Default)]
pub struct Documents {
    layout: Layout,
    is_declared_lines: bool,
    first_line_bytes: u64,
    /// Whether the rest of the line is passed over.
    is_spoiled: bool,
    is_at_line_start: bool,
    has_several: bool,
}

impl Documents {
    pub fn new(is_declared_lines: bool) -> Self {
        Self { is_declared_lines, ..Self::default() }
    }

    pub fn is_stream(&self, reader: &Reader) -> bool {
        let is_gemini_list = reader.is_list && reader.meter.has_seen_choices;
        self.has_several || reader.meter.expects_more || is_gemini_list
    }

    pub fn feed(&mut self, mut input: &[u8], parser: &mut Parser, reader: &mut Reader) {
        while !input.is_empty() {
            // Indented embeddings have a line for each number, which is too many to visit.
            if self.layout == Layout::Free && !self.is_spoiled && !parser.is_done() {
                let before = parser.offset();
                self.is_spoiled = parser.feed(input, reader).is_err();
                input = &input[(parser.offset() - before) as usize..];
                continue;
            }
            let line_end = memchr::memchr(b'\n', input);
            let (line, rest) = input.split_at(line_end.map_or(input.len(), |at| at + 1));
            self.read(line.strip_suffix(b"\n").unwrap_or(line), parser, reader);
            if line_end.is_some() {
                self.end_line(parser, reader);
            }
            input = rest;
        }
    }

    fn read(&mut self, mut text: &[u8], parser: &mut Parser, reader: &mut Reader) {
        self.first_line_bytes += text.len() as u64;
        while let (Some(&first), false) = (text.first(), self.is_spoiled) {
            if std::mem::take(&mut self.is_at_line_start) {
                // An indented line is a part of a broken document, and must not pass for a whole one.
                self.is_spoiled = first != b'{';
                self.has_several |= first == b'{';
                parser.restart();
            } else if parser.is_done() {
                self.is_at_line_start = !is_space(first);
                text = &text[usize::from(is_space(first))..];
            } else if let Ok(rest) = parser.feed(text, reader) {
                text = rest;
            } else {
                self.is_spoiled = true;
            }
        }
    }

    fn end_line(&mut self, parser: &mut Parser, reader: &mut Reader) {
        let cannot_go_on = self.is_spoiled || parser.is_done() || parser.is_in_string();
        // A line with a lone bracket starts an indented document, whatever the reply's type says.
        let is_record = self.is_declared_lines && self.first_line_bytes > b"{\r".len() as u64 && !reader.is_list;
        if cannot_go_on || (self.layout == Layout::Unknown && is_record) {
            self.layout = Layout::Lines;
        }
        if self.layout == Layout::Lines {
            (self.is_spoiled, self.is_at_line_start) = (false, true);
        } else {
            self.layout = Layout::Free;
            self.is_spoiled = parser.feed(b"\n", reader).is_err();
        }
    }
}
