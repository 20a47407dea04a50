//! Tells an attachment from text that is sent as one.

use crate::text::starts_with;

/// The fixed price of an image, a sound, a video or a PDF: about that of one large image.
pub const ATTACHMENT_TOKENS: u64 = 1600;

/// Whether a model takes data of this media type or format as something other than text.
pub fn is_media(declared: &[u8]) -> bool {
    let is_kind = ["image/", "audio/", "video/", "application/pdf"].iter().any(|kind| starts_with(declared, kind));
    let is_text = ["image/svg", "video/text"].iter().any(|kind| starts_with(declared, kind));
    (is_kind && !is_text) || declared == b"pdf"
}

/// Whether a URL that starts so carries media within itself.
pub fn is_media_url(start: &[u8]) -> bool {
    start.strip_prefix(b"data:").is_some_and(is_media)
}

/// An object with data and its type, which may come in either order.
#[derive(Default)]
pub struct File {
    pub data_bytes: u64,
    pub is_declared_media: bool,
    /// One declaration of text outweighs any other, whichever of them the server reads.
    pub may_be_text: bool,
}

impl File {
    pub fn is_attachment(&self) -> bool {
        self.data_bytes > 0 && self.is_declared_media && !self.may_be_text
    }
}
