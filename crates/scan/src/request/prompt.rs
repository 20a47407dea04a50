//! Estimates the tokens in a prompt.

use super::api::Api;
use super::attachment::{ATTACHMENT_TOKENS, File, is_media, is_media_url};
use super::places::Place;
use crate::buffer::Buffer;
use crate::json::{Kind, Trail};
use crate::text::{BYTES_A_TOKEN, tokens_in};

/// A longer number in a list is not a token's id, and its further digits count as text.
const LONGEST_TOKEN_ID: u64 = 7;

pub struct Prompt {
    api: Api,
    trail: Trail<Place>,
    /// The place of the value to come, if it is an object's member.
    member: Option<Place>,
    is_element: bool,
    value: Buffer<32>,
    file: File,
    text_bytes: u64,
    attachments: u64,
}

impl Prompt {
    pub fn new(api: Api) -> Self {
        let (trail, value, file) = Default::default();
        Self { api, trail, member: None, is_element: false, value, file, text_bytes: 0, attachments: 0 }
    }

    pub fn tokens(&self) -> u64 {
        tokens_in(self.text_bytes).saturating_add(self.attachments.saturating_mul(ATTACHMENT_TOKENS))
    }

    pub fn name(&mut self, depth: usize, name: &[u8], length: usize, is_setting: bool) {
        self.member = if is_setting { Some(Place::Setting) } else { self.trail.parent(depth).member(name, self.api) };
        if self.member.is_none() {
            self.text_bytes += length as u64;
            self.member = Some(Place::Text);
        }
    }

    pub fn begin(&mut self, depth: usize, kind: Kind) {
        self.is_element = self.member.is_none();
        let place = match self.member.take() {
            Some(place) => place,
            None if depth == 0 => Place::Body,
            None => self.trail.parent(depth).element(),
        };
        // Brackets in a tool's schema reach the model even when there is nothing between them.
        self.text_bytes += u64::from(place == Place::Text && kind.is_container() && depth > 2);
        self.trail.set(depth, place);
        self.value.clear();
    }

    pub fn text(&mut self, piece: &[u8]) {
        self.value.push(piece);
    }

    pub fn end(&mut self, depth: usize, kind: Kind) {
        let length = self.value.given() as u64;
        match (self.trail.get(depth), kind) {
            (Place::File, Kind::Object) => self.end_file(),
            (_, Kind::Object | Kind::Array) | (Place::Setting, _) => {}
            (_, Kind::String) => self.end_string(self.trail.get(depth), length),
            (_, Kind::Number) if self.is_element => {
                self.text_bytes += BYTES_A_TOKEN + length.saturating_sub(LONGEST_TOKEN_ID);
            }
            // The likes of `temperature` are not part of the prompt.
            _ if depth == 1 => {}
            _ => self.text_bytes += length.max(kind.spelling().len() as u64),
        }
    }

    fn end_string(&mut self, place: Place, length: u64) {
        let start = self.value.start();
        match place {
            Place::MediaData => return self.attachments += 1,
            Place::Link if is_media_url(start) => return self.attachments += 1,
            Place::Link => self.attachments += u64::from(!start.starts_with(b"data:")),
            Place::FileData => return self.file.data_bytes += length,
            Place::FileType if is_media(start) => self.file.is_declared_media = true,
            Place::FileEncoding if start == b"base64" => {}
            Place::FileType | Place::FileEncoding | Place::DoubtfulFileType => self.file.may_be_text = true,
            _ => {}
        }
        self.text_bytes += length;
    }

    fn end_file(&mut self) {
        let file = std::mem::take(&mut self.file);
        if file.is_attachment() {
            self.attachments += 1;
        } else {
            self.text_bytes += file.data_bytes;
        }
    }
}
