//! Reads an LLM request: its model, and what it may cost.

use super::api::{Api, Endpoint, Reply};
use super::attachment::ATTACHMENT_TOKENS;
use super::bad_body::BadBody;
use super::edit::{Edit, Span, StreamOptions};
use super::output::{LlmLimits, Output};
use super::prompt::Prompt;
use super::settings::{SeenSettings, Setting};
use super::sniff::Format;
use crate::buffer::Buffer;
use crate::field::LONGEST_FIELD;
use crate::json::Kind;
use crate::text::number;

/// What an LLM request asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LlmRequest {
    /// The estimate of the prompt, with its attachments.
    pub prompt_tokens: u64,
    /// The most output that it asks for.
    pub output_tokens: u64,
    /// Whether it asks for a stream.
    pub is_streamed: bool,
    /// For an OpenAI-style chat or completions stream that does not ask for usage, how to ask.
    pub usage_edit: Option<Edit>,
    model: Buffer<LONGEST_FIELD>,
}

impl LlmRequest {
    /// The model from the path, for Gemini and Bedrock, or else from the body. It may be empty.
    pub fn model(&self) -> &[u8] {
        self.model.start()
    }
}

/// Settings are members of the body, or of its members.
const SETTING_LEVELS: usize = 3;

pub struct LlmReader {
    limits: LlmLimits,
    endpoint: Endpoint,
    model: Buffer<LONGEST_FIELD>,
    is_model_from_path: bool,
    seen: SeenSettings,
    /// The setting that is open at each depth, and the offset of its value.
    open: [(Setting, u64); SETTING_LEVELS],
    /// What the value that comes next, or is being read, sets.
    current: Setting,
    value: Buffer<LONGEST_FIELD>,
    stream: Option<bool>,
    stream_options: StreamOptions,
    body_end: u64,
    output: Output,
    prompt: Prompt,
}

impl LlmReader {
    pub fn new(limits: LlmLimits, path: &[u8]) -> Self {
        let (endpoint, path_model) = Endpoint::at(path);
        let mut model = Buffer::default();
        model.push(path_model.unwrap_or_default());
        Self {
            limits,
            endpoint,
            model,
            is_model_from_path: path_model.is_some(),
            seen: SeenSettings::default(),
            open: Default::default(),
            current: Setting::Body,
            value: Buffer::default(),
            stream: None,
            stream_options: StreamOptions::default(),
            body_end: 0,
            output: Output::default(),
            prompt: Prompt::new(endpoint.api),
        }
    }

    fn parent(&self, depth: usize) -> Setting {
        self.open.get(depth.wrapping_sub(1)).map_or(Setting::None, |(setting, _)| *setting)
    }

    pub fn name(&mut self, depth: usize, name: &[u8], length: usize) -> Result<(), BadBody> {
        let parent = self.parent(depth);
        self.stream_options.has_members |= parent == Setting::StreamOptions;
        self.current = self.seen.add(parent, name)?;
        self.prompt.name(depth, name, length, !matches!(self.current, Setting::None | Setting::Prompt));
        Ok(())
    }

    pub fn begin(&mut self, depth: usize, kind: Kind, at: u64) {
        // Numbers in a list are the tokens of one prompt.
        if self.parent(depth) == Setting::Prompt && kind != Kind::Number {
            self.output.add_prompt();
        }
        if self.current == Setting::Prompt && kind != Kind::Array {
            self.current = Setting::None;
        }
        if let Some(open) = self.open.get_mut(depth) {
            *open = (self.current, at);
        }
        if kind.is_container() {
            self.current = Setting::None;
        }
        self.value.clear();
        self.prompt.begin(depth, kind);
    }

    pub fn text(&mut self, piece: &[u8]) {
        if self.current != Setting::None {
            self.value.push(piece);
        }
        self.prompt.text(piece);
    }

    pub fn end(&mut self, depth: usize, kind: Kind, end: u64) -> Result<(), BadBody> {
        self.prompt.end(depth, kind);
        self.current = Setting::None;
        let Some(&(setting, start)) = self.open.get(depth) else { return Ok(()) };
        let text = if kind.is_container() { b"" } else { self.value.whole().ok_or(BadBody::FieldTooLong)? };
        match setting {
            Setting::Body => self.body_end = end,
            Setting::StreamOptions => self.stream_options.value = Some(Span { kind, start, end }),
            Setting::IncludeUsage => self.stream_options.include_usage = Some(Span { kind, start, end }),
            _ if kind == Kind::Null => {}
            Setting::Model if str::from_utf8(text).is_err() => return Err(BadBody::NotUtf8),
            Setting::Model if !self.is_model_from_path => self.model.push(text),
            Setting::Stream => self.stream = Some(is_true(text)),
            Setting::Limit(apis) => {
                let api = self.endpoint.api;
                self.output.add_limit(text, api == Api::Unknown || apis.contains(&api));
            }
            Setting::Minimum => self.output.add_limit(text, false),
            Setting::Choices => self.output.add_choices(text),
            _ => {}
        }
        Ok(())
    }

    /// Adds to the model that a form names.
    pub fn push_model(&mut self, piece: &[u8]) {
        if !self.is_model_from_path {
            self.model.push(piece);
        }
    }

    /// `format` is none if the body is empty.
    pub fn finish(&self, format: Option<Format>) -> Result<LlmRequest, BadBody> {
        self.model.whole().ok_or(BadBody::FieldTooLong)?;
        let prompt_tokens = if format == Some(Format::Other) { ATTACHMENT_TOKENS } else { self.prompt.tokens() };
        let has_output = format.is_some() && self.endpoint.reply != Reply::NoOutput;
        let output_tokens = if has_output { self.output.tokens(self.limits) } else { 0 };
        let is_streamed = match self.endpoint.reply {
            Reply::ByBody { is_streamed } => self.stream.unwrap_or(is_streamed),
            reply => reply == Reply::Streamed,
        };
        let must_ask = is_streamed && self.endpoint.api == Api::Completions;
        let usage_edit = self.stream_options.edit(self.body_end).filter(|_| must_ask);
        Ok(LlmRequest { prompt_tokens, output_tokens, is_streamed, usage_edit, model: self.model })
    }
}

/// Python's servers take many words and numbers for a boolean, so only the false ones are listed.
fn is_true(text: &[u8]) -> bool {
    let is_false = ["", "false", "f", "no", "n", "off"].iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    !is_false && number(text) != Some(0.0)
}
