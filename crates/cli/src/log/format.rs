//! A log's format: which variables it has, and where.

use super::json_layout::JsonLayout;
use super::span::Span;
use super::text_layout::TextLayout;

/// Apache has a user's identity where nginx has a dash.
const COMMON: &str = r#"$remote_addr $remote_ident $remote_user [$time_local] "$request" $status $body_bytes_sent"#;

enum Layout {
    Text(TextLayout),
    Json(JsonLayout),
}

pub struct Format {
    /// What reports call it.
    pub name: String,
    /// The variable of each field.
    pub fields: Vec<String>,
    /// False with `escape=none`.
    pub is_escaped: bool,
    pub known: KnownFields,
    layout: Layout,
}

/// The fields that every line is read for.
pub struct KnownFields {
    pub time: Option<usize>,
    pub request_time: Option<usize>,
    pub delay: Option<usize>,
    pub request: Option<usize>,
    pub method: Option<usize>,
    /// `$request_uri`, or else `$uri`, which is decoded already.
    pub target: Option<usize>,
    pub agent: Option<usize>,
}

impl Format {
    /// From the text of a `log_format`.
    pub fn new(name: &str, text: &[u8], is_escaped: bool) -> Self {
        let mut fields = Vec::new();
        let layout = match JsonLayout::new(text, &mut fields) {
            Some(layout) => Layout::Json(layout),
            None => Layout::Text(TextLayout::new(text, &mut fields, is_escaped, false)),
        };
        Self::with(name, fields, is_escaped, layout)
    }

    /// `combined`, Apache's `vhost_combined`, and `common`. Many formats are one of these with more at the end, which is
    /// passed over.
    pub fn built_in() -> [Self; 3] {
        let combined = format!(r#"{COMMON} "$http_referer" "$http_user_agent""#);
        [("combined", &*combined), ("vhost_combined", &format!("$http_host {combined}")), ("common", COMMON)].map(
            |(name, text)| {
                let mut fields = Vec::new();
                let layout = Layout::Text(TextLayout::new(text.as_bytes(), &mut fields, true, true));
                Self::with(name, fields, true, layout)
            },
        )
    }

    fn with(name: &str, fields: Vec<String>, is_escaped: bool, layout: Layout) -> Self {
        let first_of = |names: &[&str]| names.iter().find_map(|name| fields.iter().position(|field| field == name));
        let known = KnownFields {
            time: first_of(&["msec", "time_iso8601", "time_local"]),
            request_time: first_of(&["request_time"]),
            delay: first_of(&["limit_traffic_delay"]),
            request: first_of(&["request"]),
            method: first_of(&["request_method"]),
            target: first_of(&["request_uri", "uri", "document_uri"]),
            agent: first_of(&["http_user_agent"]),
        };
        Self { name: name.into(), fields, is_escaped, known, layout }
    }

    pub fn field(&self, variable: &str) -> Option<usize> {
        self.fields.iter().position(|field| field == variable)
    }

    pub fn has_paths(&self) -> bool {
        self.known.request.or(self.known.target).is_some()
    }

    /// Whether its paths are as they were sent, with their escapes and their query.
    pub fn has_request_uri(&self) -> bool {
        self.known.request.is_some() || self.known.target.is_some_and(|field| self.fields[field] == "request_uri")
    }

    /// Notes in `fields` where each value lies in the line. `None` if the line has another format.
    pub fn split(&self, line: &[u8], fields: &mut [Span]) -> Option<()> {
        match &self.layout {
            Layout::Text(layout) => layout.split(line, Span::new(0, line.len()), fields),
            Layout::Json(layout) => layout.split(line, fields),
        }
    }
}
