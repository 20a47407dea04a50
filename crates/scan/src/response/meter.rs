//! Follows a reply's usage and generated text from event to event.

use super::places::Place;
use super::usage::{Figures, Usage};
use crate::buffer::Buffer;
use crate::json::{Kind, Trail};
use crate::text::{number, tokens_in};

/// What the event being read has shown. Its figures count only once it is whole.
#[derive(Default)]
struct Event {
    figures: Figures,
    has_early_usage: bool,
    has_usage_object: bool,
    has_choice: bool,
    has_notice: bool,
    has_finish: bool,
    has_delta: bool,
    text_bytes: u64,
    reasoning_bytes: [u64; 2],
    /// How much of that is in choices' whole messages, and how much preceded the last of them.
    message_bytes: u64,
    bytes_before_message: u64,
}

impl Event {
    fn all_bytes(&self) -> u64 {
        self.text_bytes + self.reasoning_bytes[0].max(self.reasoning_bytes[1])
    }

    fn generated_bytes(&self) -> u64 {
        self.all_bytes() - if self.has_delta { self.message_bytes } else { 0 }
    }
}

#[derive(Default)]
pub struct Meter {
    trail: Trail<Place>,
    /// The place of the value to come, if it is an object's member.
    member: Option<Place>,
    /// The place of the value being read.
    place: Place,
    count: Buffer<32>,
    event: Event,
    figures: Figures,
    earlier_bytes: u64,
    /// Whether no text has come since the figures.
    is_current: bool,
    is_final: bool,
    has_finished: bool,
    pub has_seen_choices: bool,
    /// Whether an event has said that it is not the last, as Ollama's do.
    pub expects_more: bool,
}

impl Meter {
    pub fn usage(&self, is_stream: bool) -> Option<Usage> {
        self.figures.usage(self.is_final || !is_stream)
    }

    pub fn text_tokens(&self) -> u64 {
        tokens_in(self.earlier_bytes + self.event.generated_bytes())
    }

    /// Whether the event has, so far, nothing that a client needs.
    pub fn may_be_usage_only(&self) -> bool {
        !self.event.has_choice && !self.event.has_notice && self.event.generated_bytes() == 0
    }

    pub fn has_usage_object(&self) -> bool {
        self.event.has_usage_object
    }

    pub fn forget_event(&mut self) {
        self.earlier_bytes += std::mem::take(&mut self.event).generated_bytes();
        self.member = None;
    }

    pub fn name(&mut self, depth: usize, name: &[u8], length: usize) {
        let parent = self.trail.parent(depth);
        if parent == Place::Arguments {
            self.event.text_bytes += length as u64;
        }
        self.member = Some(parent.member(name));
    }

    pub fn ignores_member(&self) -> bool {
        self.member == Some(Place::Other)
    }

    pub fn forget_member(&mut self) {
        self.member = None;
    }

    /// Returns whether the value is wanted.
    pub fn begin(&mut self, depth: usize, kind: Kind) -> bool {
        let parent = self.trail.parent(depth);
        let place = self.member.take().unwrap_or(if depth == 0 { Place::Event } else { parent.element() });
        self.place = match (place, kind) {
            (_, Kind::Null) => Place::Other,
            (Place::Response, Kind::String) => Place::Generated,
            (Place::Count(_), Kind::Object | Kind::Array) => Place::Other,
            _ => place,
        };
        self.trail.set(depth, self.place);
        match self.place {
            Place::Usage if parent == Place::Message => self.event.has_early_usage = true,
            Place::Usage => self.event.has_usage_object |= depth == 1 && kind == Kind::Object,
            Place::Choices => self.has_seen_choices = true,
            Place::Choice => self.event.has_choice = true,
            Place::ChoiceDelta => self.event.has_delta = true,
            Place::ChoiceMessage => self.event.bytes_before_message = self.event.all_bytes(),
            Place::Notice => self.event.has_notice = true,
            Place::Finish if kind == Kind::False => self.expects_more = true,
            Place::Count(_) => self.count.clear(),
            _ => {}
        }
        !matches!(self.trail.get(depth), Place::Other | Place::Notice)
    }

    pub fn text(&mut self, piece: &[u8]) {
        let length = piece.len() as u64;
        match self.place {
            Place::Generated | Place::Arguments => self.event.text_bytes += length,
            Place::Reasoning => self.event.reasoning_bytes[0] += length,
            Place::ReasoningContent => self.event.reasoning_bytes[1] += length,
            Place::Count(_) => self.count.push(piece),
            _ => {}
        }
    }

    pub fn end(&mut self, depth: usize, kind: Kind) {
        match self.trail.get(depth) {
            Place::Count(figure) => {
                if let Some(tokens) = self.count.whole().and_then(number).filter(|tokens| *tokens >= 0.0) {
                    self.event.figures.set(figure, tokens.ceil() as u64);
                }
            }
            Place::Finish => self.event.has_finish |= matches!(kind, Kind::String | Kind::True),
            Place::ChoiceMessage => {
                self.event.message_bytes += self.event.all_bytes() - self.event.bytes_before_message
            }
            Place::Event => self.end_event(),
            _ => {}
        }
    }

    fn end_event(&mut self) {
        let event = &self.event;
        let has_text = event.generated_bytes() > 0;
        self.has_finished = event.has_finish || (self.has_finished && !has_text);
        if !event.figures.is_empty() {
            self.figures.update(&event.figures);
            self.is_current = !event.has_early_usage;
            self.is_final = self.is_current && (self.has_finished || !(has_text || event.has_choice));
        } else if has_text {
            (self.is_current, self.is_final) = (false, false);
        } else {
            self.is_final |= self.is_current && self.has_finished;
        }
    }
}
