//! Takes the wanted fields, and what an LLM request asks for, from a request's JSON.

use super::bad_body::BadBody;
use super::llm::LlmReader;
use super::names::is_named;
use crate::field::Field;
use crate::json::{Kind, Visitor};

pub struct Reader<'s, 'a> {
    pub fields: &'s mut [Field<'a>],
    pub llm: Option<LlmReader>,
    /// The first cause to refuse the body.
    pub verdict: Result<(), BadBody>,
    /// Whether the value being read is a field's own, and not merely within it.
    is_in_field: bool,
}

impl<'s, 'a> Reader<'s, 'a> {
    pub fn new(fields: &'s mut [Field<'a>], llm: Option<LlmReader>) -> Self {
        Self { fields, llm, verdict: Ok(()), is_in_field: false }
    }

    pub fn note(&mut self, verdict: Result<(), BadBody>) {
        self.verdict = self.verdict.and(verdict);
    }

    /// Adds to the value of each field that the scanner has reached.
    pub fn push_to_fields(&mut self, piece: &[u8]) -> Result<(), BadBody> {
        let mut reached = self.fields.iter_mut().filter(|field| field.is_reached());
        if reached.all(|field| field.push(piece)) { Ok(()) } else { Err(BadBody::FieldTooLong) }
    }

    fn follow(&mut self, depth: usize, name: &[u8], length: usize) -> Result<(), BadBody> {
        for field in self.fields.iter_mut() {
            if let Some(wanted) = field.next_member(depth)
                && is_named(name, wanted)?
                && !field.follow(depth)
            {
                return Err(BadBody::Repeated);
            }
        }
        self.llm.as_mut().map_or(Ok(()), |llm| llm.name(depth, name, length))
    }
}

impl Visitor for Reader<'_, '_> {
    const IS_STRICT: bool = true;

    fn name(&mut self, depth: usize, name: &[u8], length: usize) {
        let verdict = self.follow(depth, name, length);
        self.note(verdict);
    }

    fn begin(&mut self, depth: usize, kind: Kind, at: u64) -> bool {
        self.is_in_field = false;
        for field in self.fields.iter_mut().filter(|field| field.is_at(depth)) {
            if kind.is_container() {
                field.pass_over_value();
            } else {
                self.is_in_field = true;
            }
        }
        if let Some(llm) = &mut self.llm {
            llm.begin(depth, kind, at);
        }
        true
    }

    fn text(&mut self, piece: &[u8]) {
        if self.is_in_field {
            let verdict = self.push_to_fields(piece);
            self.note(verdict);
        }
        if let Some(llm) = &mut self.llm {
            llm.text(piece);
        }
    }

    fn end(&mut self, depth: usize, kind: Kind, at: u64) {
        // Go reads every invalid byte as U+FFFD, so many keys of ours would be one value to it.
        if std::mem::take(&mut self.is_in_field)
            && self.fields.iter().any(|field| field.is_at(depth) && str::from_utf8(field.value()).is_err())
        {
            self.note(Err(BadBody::NotUtf8));
        }
        let verdict = self.llm.as_mut().map_or(Ok(()), |llm| llm.end(depth, kind, at));
        self.note(verdict);
    }
}
