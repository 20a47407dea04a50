//! Hands a request's body to the reader of its format.

use super::bad_body::BadBody;
use super::form::Form;
use super::llm::{LlmReader, LlmRequest};
use super::output::LlmLimits;
use super::reader::Reader;
use super::sniff::{Format, Sniffer};
use crate::field::Field;
use crate::json::Parser;
use crate::text::{after, is_space};

/// What a scanner needs of a request besides its body.
#[derive(Clone, Copy)]
pub struct RequestHead<'h> {
    /// The `Content-Type` header, or nothing.
    pub content_type: &'h [u8],
    /// The decoded path, without the query.
    pub path: &'h [u8],
}

/// Reads fields, and what an LLM request asks for, from a JSON or urlencoded body.
pub struct RequestScanner<'s, 'a> {
    sniffer: Sniffer,
    format: Option<Format>,
    parser: Parser,
    /// Present if the upstream may read the body as a form.
    form: Option<Form>,
    /// What reading JSON as a form found. Faults of the JSON come first, however it is split.
    form_verdict: Result<(), BadBody>,
    reader: Reader<'s, 'a>,
}

impl<'s, 'a> RequestScanner<'s, 'a> {
    /// A scanner that fills in `fields`, which must be new, and estimates tokens if `llm` is given.
    pub fn new(fields: &'s mut [Field<'a>], llm: Option<LlmLimits>, head: RequestHead<'_>) -> Self {
        // Rack reads a body that has no type as a form.
        let may_be_form = head.content_type.is_empty() || after(head.content_type, "x-www-form-urlencoded").is_some();
        Self {
            sniffer: Sniffer::new(head.content_type),
            format: None,
            parser: Parser::starting_at(0),
            form: may_be_form.then(Form::default),
            form_verdict: Ok(()),
            reader: Reader::new(fields, llm.map(|limits| LlmReader::new(limits, head.path))),
        }
    }

    /// Takes the body's next piece. After an error, every call gives that error again.
    pub fn feed(&mut self, piece: &[u8]) -> Result<(), BadBody> {
        self.reader.verdict?;
        let verdict = self.read(piece);
        self.reader.note(verdict);
        self.reader.verdict
    }

    /// Ends the body. The result has a request exactly if the scanner was given `llm`.
    pub fn finish(mut self) -> Result<Option<LlmRequest>, BadBody> {
        self.reader.verdict?;
        match (self.format, &mut self.form) {
            (Some(Format::Json), _) if !self.parser.is_done() => return Err(BadBody::Unfinished),
            (Some(Format::Other), Some(form)) => form.finish(&mut self.reader)?,
            _ => self.form_verdict?,
        }
        self.reader.llm.as_ref().map(|llm| llm.finish(self.format.or(self.sniffer.finish()))).transpose()
    }

    fn read(&mut self, piece: &[u8]) -> Result<(), BadBody> {
        let mut json = piece;
        if self.format.is_none()
            && let Some((format, rest)) = self.sniffer.feed(piece)?
        {
            (self.format, json) = (Some(format), rest);
            self.parser = Parser::starting_at(self.sniffer.skipped);
        }
        let is_json = self.format == Some(Format::Json);
        if is_json && !self.parser.feed(json, &mut self.reader)?.iter().all(|byte| is_space(*byte)) {
            return Err(BadBody::TrailingText);
        }
        if let (Some(form), Ok(())) = (&mut self.form, self.form_verdict) {
            form.is_json = is_json;
            self.form_verdict = form.feed(piece, &mut self.reader);
        }
        if is_json { Ok(()) } else { self.form_verdict }
    }
}
