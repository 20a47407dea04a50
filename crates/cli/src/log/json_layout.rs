//! Lines that are JSON objects, with their members in any order.
//!
//! A JSON parser would refuse many real ones: nginx writes bytes that are not UTF-8 as they are, and without
//! `escape=json` it has escapes such as `\x22`.

use super::escape::find_closing_quote;
use super::span::Span;
use super::text_layout::TextLayout;

/// What other programs call nginx's variables. Any other name is taken as a variable's own.
const OTHER_NAMES: [(&str, &[&str]); 9] = [
    ("time_iso8601", &["time", "timestamp", "@timestamp", "ts"]),
    ("remote_addr", &["remote_ip", "client_ip", "clientip", "ip"]),
    ("request_method", &["method"]),
    ("request_uri", &["url", "path"]),
    ("host", &["vhost"]),
    ("status", &["response"]),
    ("body_bytes_sent", &["bytes"]),
    ("http_referer", &["referer", "referrer", "http_referrer"]),
    ("http_user_agent", &["user_agent", "agent", "useragent"]),
];

/// A value, after the names of the objects that it lies in and its own.
type Path = Vec<Vec<u8>>;

pub struct JsonLayout(Vec<(Path, TextLayout)>);

impl JsonLayout {
    /// From a `log_format`'s text. `None` unless that is an object.
    pub fn new(text: &[u8], fields: &mut Vec<String>) -> Option<Self> {
        let mut members = Vec::new();
        scan(text, |path, value| members.push((owned(text, path), value)))?;
        let layout = |(path, value): (Path, Span)| (path, TextLayout::new(value.of(text), fields, false, false));
        Some(Self(members.into_iter().filter(|(_, value)| value.of(text).contains(&b'$')).map(layout).collect()))
    }

    /// The text of the `log_format` that a line has, going by the names of its members.
    pub fn format_of(line: &[u8]) -> Option<String> {
        let mut members = Vec::new();
        scan(line, |path, _| {
            let [name] = path else { return };
            let name = String::from_utf8_lossy(name.of(line));
            let other = OTHER_NAMES.iter().find(|(_, names)| names.contains(&&*name));
            members.push(format!(
                "\"{name}\":\"${{{}}}\"",
                other.map_or(name.replace(|it: char| !it.is_ascii_alphanumeric(), "_"), |it| it.0.into())
            ));
        })?;
        Some(format!("{{{}}}", members.join(",")))
    }

    /// Notes in `fields` where each value lies. A member that is missing is empty.
    pub fn split(&self, line: &[u8], fields: &mut [Span]) -> Option<()> {
        fields.fill(Span::default());
        // The member after the last one is nearly always the next.
        let mut next = 0;
        scan(line, |path, value| {
            let is_wanted =
                |index: &usize| path.iter().map(|it| it.of(line)).eq(self.0[*index].0.iter().map(Vec::as_slice));
            if let Some(index) = (next..self.0.len()).chain(0..next).find(is_wanted) {
                self.0[index].1.split(line, value, fields);
                next = index + 1;
            }
        })
    }
}

fn owned(text: &[u8], path: &[Span]) -> Path {
    path.iter().map(|name| name.of(text).into()).collect()
}

/// Tells `found` of each value that is no object or list, and of its path. `None` unless the text is one whole object.
fn scan(text: &[u8], mut found: impl FnMut(&[Span], Span)) -> Option<()> {
    let (mut path, mut depth, mut at) = ([Span::default(); 16], 0, 0);
    text.trim_ascii_start().starts_with(b"{").then_some(())?;
    loop {
        let start = at;
        at += 1;
        let value = match *text.get(start)? {
            b'{' | b'[' => {
                *path.get_mut(depth)? = Span::default();
                depth += 1;
                continue;
            }
            b'}' | b']' if depth == 1 => return text[at..].trim_ascii().is_empty().then_some(()),
            b'}' | b']' => {
                depth -= 1;
                continue;
            }
            b' ' | b'\t' | b'\n' | b'\r' | b',' | b':' => continue,
            b'"' => {
                at = find_closing_quote(text, at)? + 1;
                Span::new(start + 1, at - 1)
            }
            _ => {
                let closers: &[u8] = if text[start..].starts_with(b"${") { b", " } else { b",}] " };
                at = start
                    + text[start..]
                        .iter()
                        .position(|byte| closers.contains(byte))
                        .unwrap_or(text.len() - 1 - start)
                        .max(1);
                if &text[start..at] == b"null" { Span::default() } else { Span::new(start, at) }
            }
        };
        match text[at..].trim_ascii_start().starts_with(b":") {
            true => path[depth - 1] = value,
            false => found(&path[..depth], value),
        }
    }
}
