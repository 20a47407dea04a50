//! Hands a reply's body to the reader of its format.

use super::documents::Documents;
use super::events::{Events, Fate};
use super::reader::Reader;
use super::usage::Usage;
use super::withhold::Withholder;
use crate::field::Field;
use crate::json::Parser;
use crate::text::{BYTE_ORDER_MARK, after, is_space};

/// Reads fields and usage from a reply in JSON, NDJSON or server-sent events.
pub struct ResponseScanner<'a> {
    body: Body<'a>,
    withholder: Withholder,
}

enum Format {
    /// Only white space or a byte-order mark has come.
    Unknown,
    Json(Documents),
    Events(Events),
    Unreadable,
}

struct Body<'a> {
    format: Format,
    is_declared_events: bool,
    is_declared_lines: bool,
    has_ended: bool,
    parser: Parser,
    reader: Reader<'a>,
}

impl<'a> ResponseScanner<'a> {
    /// A scanner that fills in `fields`, which must be new. The content decides the format, and
    /// `content_type` matters only where the content leaves doubt.
    pub fn new(fields: &'a mut [Field<'a>], reads_usage: bool, content_type: &[u8]) -> Self {
        let body = Body {
            format: Format::Unknown,
            is_declared_events: after(content_type, "text/event-stream").is_some(),
            is_declared_lines: after(content_type, "ndjson").or(after(content_type, "jsonl")).is_some(),
            has_ended: false,
            parser: Parser::starting_at(0),
            reader: Reader::new(fields, reads_usage),
        };
        Self { body, withholder: Withholder::default() }
    }

    /// Takes the body's next piece.
    pub fn feed(&mut self, mut piece: &[u8]) {
        while !piece.is_empty() {
            piece = &piece[self.body.step(piece).0..];
        }
    }

    /// Like [`feed`](Self::feed), but removes each event that has only usage, and returns how many
    /// of `chunk`'s first bytes go on. An unfinished event that may prove to be one is held. If it
    /// proves not to be, `release` gets its held bytes, which must be sent before the chunk.
    ///
    /// A reply must be fed all by this or all by `feed`. This reads usage even if `new` was told not to.
    pub fn feed_withholding(&mut self, chunk: &mut [u8], release: impl FnOnce(&[u8])) -> usize {
        self.body.reader.is_metering = true;
        self.withholder.filter(chunk, release, |input| self.body.step(input))
    }

    /// Gives up the bytes that are held, to be sent at the body's end.
    pub fn held(&mut self) -> &[u8] {
        self.withholder.give_up()
    }

    /// Ends the body, so that later bytes pass unread. The results are up to date without this.
    pub fn finish(&mut self) {
        self.body.has_ended = true;
    }

    /// The fields, each with the last whole value that it had. One that was too long is empty.
    pub fn fields(&self) -> &[Field<'a>] {
        self.body.reader.fields
    }

    /// What the whole documents and events so far have reported.
    pub fn usage(&self) -> Option<Usage> {
        self.body.reader.meter.usage(self.is_stream())
    }

    /// Whether the reply is a stream that can be read, so that [`text_tokens`](Self::text_tokens)
    /// tells what has been sent. Until the content shows that, the type is believed.
    pub fn is_stream(&self) -> bool {
        let body = &self.body;
        match &body.format {
            Format::Unknown => body.is_declared_events || body.is_declared_lines,
            Format::Json(documents) => documents.is_stream(&body.reader),
            Format::Events(events) => events.has_known_line || (body.is_declared_events && !events.starts_otherwise),
            Format::Unreadable => false,
        }
    }

    /// The generated text so far, with reasoning and tools' arguments, at four bytes a token.
    pub fn text_tokens(&self) -> u64 {
        self.body.reader.meter.text_tokens()
    }
}

impl Body<'_> {
    /// Reads some of the input. Returns how many bytes it took, and their fate.
    fn step(&mut self, input: &[u8]) -> (usize, Fate) {
        match (&mut self.format, input.first()) {
            _ if self.has_ended => {}
            (Format::Unreadable, _) | (_, None) => {}
            (Format::Unknown, Some(byte)) if is_space(*byte) || BYTE_ORDER_MARK.contains(byte) => {
                return (1, Fate::Pass);
            }
            (Format::Unknown, Some(byte)) => {
                self.format = match byte {
                    b'{' | b'[' => Format::Json(Documents::new(self.is_declared_lines)),
                    _ => Format::Events(Events::default()),
                };
                return (0, Fate::Undecided);
            }
            (Format::Json(documents), _) => documents.feed(input, &mut self.parser, &mut self.reader),
            (Format::Events(events), _) => {
                let step = events.step(input, &mut self.parser, &mut self.reader);
                if events.starts_otherwise && !self.is_declared_events {
                    self.format = Format::Unreadable;
                }
                return step;
            }
        }
        (input.len(), Fate::Pass)
    }
}
