//! The exact paths at which each API takes attachments.

use super::api::Api;
use super::names::resembles;

/// What a value in an LLM request is.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Place {
    /// Anything unknown may reach the model, names included.
    #[default]
    Text,
    Body,
    /// A value that never reaches the model.
    Setting,
    Messages,
    Message,
    Parts,
    Part,
    /// An object that holds a further list of parts.
    ToolResult,
    /// A list of images in base64.
    Images,
    /// A URL, or an object that has one. A `data:` URL declares its own media type.
    Link,
    /// An object whose data can only be an image, audio or video.
    Media,
    /// Base64 that can only be an image, audio or video.
    MediaData,
    /// An object that declares the type of its data, which may be text.
    File,
    FileSource,
    FileData,
    /// A file's media type or format.
    FileType,
    /// A name that some servers take for that of a file's type.
    DoubtfulFileType,
    /// How Anthropic is to read a file's data.
    FileEncoding,
}

const FILE_TYPES: [&str; 4] = ["media_type", "mimeType", "mime_type", "format"];

impl Place {
    /// The place of this list's elements.
    pub fn element(self) -> Place {
        match self {
            Place::Messages => Place::Message,
            Place::Parts => Place::Part,
            Place::Images => Place::MediaData,
            _ => Place::Text,
        }
    }

    /// The place of this object's member, if its name is part of the format and not of the prompt.
    pub fn member(self, name: &[u8], api: Api) -> Option<Place> {
        use Api::{Anthropic, Completions, Converse, Gemini, Ollama, Responses};
        use Place::*;
        Some(match (self, name) {
            (Body, b"messages") => Messages,
            (Body, b"input") if api.may_be(Responses) => Messages,
            (Body, b"contents") if api.may_be(Gemini) => Messages,
            (Body, b"systemInstruction" | b"system_instruction" | b"content") if api.may_be(Gemini) => Message,
            (Body | Message, b"images") if api.may_be(Ollama) => Images,
            (Body, _) | (Message, b"role" | b"type") | (Part, b"type" | b"text") => Text,
            (Message, b"content") => Parts,
            (Message, b"output") if api.may_be(Responses) => Parts,
            (Message, b"parts") if api.may_be(Gemini) => Parts,

            (Part, b"image_url") if api.may_be(Completions) || api.may_be(Responses) => Link,
            (Part, b"file" | b"audio_url" | b"video_url") if api.may_be(Completions) => Link,
            (Part, b"input_audio") if api.may_be(Completions) || api.may_be(Responses) => Media,
            (Part, b"file_data" | b"file_url" | b"file_id") if api.may_be(Responses) => Link,
            (Part, b"source") if api.may_be(Anthropic) => File,
            (Part, b"content") if api.may_be(Anthropic) => Parts,
            (Part, b"inlineData" | b"inline_data") if api.may_be(Gemini) => File,
            (Part, b"fileData" | b"file_data") if api.may_be(Gemini) => Link,
            (Part, b"functionResponse" | b"function_response") if api.may_be(Gemini) => ToolResult,
            (Part, b"image" | b"video" | b"audio") if api.may_be(Converse) => Media,
            (Part, b"document") if api.may_be(Converse) => File,
            (Part, b"toolResult") if api.may_be(Converse) => ToolResult,
            (ToolResult, b"parts" | b"content") => Parts,

            (Link, b"url" | b"file_data" | b"file_id" | b"fileUri" | b"file_uri") => Link,
            (Media, b"source" | b"s3Location") => Media,
            (Media, b"data" | b"bytes") => MediaData,
            (File, b"source") => FileSource,
            (File, b"data") | (FileSource, b"bytes") => FileData,
            (File | Media, b"url" | b"uri" | b"file_id") => Link,
            (File, b"type") => FileEncoding,
            (File, _) if FILE_TYPES.iter().any(|known| known.as_bytes() == name) => FileType,
            (File, _) if FILE_TYPES.iter().chain(&["type"]).any(|known| resembles(name, known)) => DoubtfulFileType,
            _ => return None,
        })
    }
}
