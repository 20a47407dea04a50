//! The change that makes an OpenAI-style stream report its usage.

use crate::json::Kind;

/// A change to a request's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edit {
    /// The offset in the body.
    pub at: u64,
    /// How many bytes go, from that offset.
    pub removed: u64,
    /// What takes their place. Spaces may follow it.
    pub inserted: &'static [u8],
}

/// A value, and where it is in the body.
#[derive(Clone, Copy)]
pub struct Span {
    pub kind: Kind,
    pub start: u64,
    pub end: u64,
}

/// What the body has of `stream_options`.
#[derive(Default)]
pub struct StreamOptions {
    pub value: Option<Span>,
    pub has_members: bool,
    pub include_usage: Option<Span>,
}

impl StreamOptions {
    /// The edit for a body whose object has members and ends at `body_end`, unless it asks already.
    pub fn edit(&self, body_end: u64) -> Option<Edit> {
        let insert = |at, inserted| Some(Edit { at, removed: 0, inserted });
        let replace = |old: Span, inserted| Some(Edit { at: old.start, removed: old.end - old.start, inserted });
        match (self.value, self.include_usage) {
            (None, _) => insert(body_end.checked_sub(1)?, br#","stream_options":{"include_usage":true}"#),
            // Servers differ on `1` and `"true"`, so only `true` counts as asking.
            (_, Some(Span { kind: Kind::True, .. })) => None,
            (_, Some(include_usage)) => replace(include_usage, b"true"),
            (Some(options), None) if self.has_members => insert(options.start + 1, br#""include_usage":true,"#),
            (Some(options), None) => replace(options, br#"{"include_usage":true}"#),
        }
    }
}
