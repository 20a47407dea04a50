//! Evaluating variables for one line.

use std::io::Write;
use std::net::IpAddr;

use limit_traffic_engine::Network;
use memchr::memchr;

use super::map::Map;
use super::pattern::Pattern;
use super::source::{Source, Variables};
use super::template::{Part, Template};
use crate::log::{Line, Span, is_normal, normalize, unescape_into};

/// Memory that one line after another uses.
#[derive(Default)]
pub struct Scratch {
    /// All values, one after the other.
    text: Vec<u8>,
    /// By variable.
    cache: Vec<Option<Span>>,
    captures: Vec<Span>,
    parts: Vec<Span>,
}

/// Values are spans of text that it keeps, which [`bytes`](Self::bytes) gives.
pub struct Request<'a> {
    variables: &'a Variables,
    line: &'a Line<'a>,
    scratch: &'a mut Scratch,
    request_uri: Span,
    pub uri: Span,
    pub arguments: Span,
    pub server_name: &'a [u8],
    /// The location's `limit_traffic_addr_prefix`.
    pub address_prefix: [u8; 2],
}

impl<'a> Request<'a> {
    /// `None` if nginx would have refused its path.
    pub fn new(variables: &'a Variables, line: &'a Line<'a>, scratch: &'a mut Scratch) -> Option<Self> {
        scratch.text.clear();
        scratch.captures.clear();
        scratch.cache.clear();
        scratch.cache.resize(variables.sources.len(), None);
        let (request_uri, uri, arguments) = Default::default();
        let mut request =
            Self { variables, line, scratch, request_uri, uri, arguments, server_name: b"", address_prefix: [32, 64] };
        let target = request.keep_logged(line.target.of(line.text));
        (request.request_uri, request.uri) = (target, target);
        if variables.has_request_uri {
            let path = request.split_arguments(target);
            request.uri =
                if is_normal(request.bytes(path)) { path } else { request.keep(&normalize(request.bytes(path))?) };
        } else if let Some(field) = variables.arguments {
            request.arguments = request.keep_logged(line.field(field));
        }
        Some(request)
    }

    /// Takes what follows a `?` in `target` as the arguments, and returns the rest.
    pub fn split_arguments(&mut self, target: Span) -> Span {
        let Some(mark) = memchr(b'?', self.bytes(target)) else { return target };
        self.arguments = target.part(mark + 1, target.range().len());
        target.part(0, mark)
    }

    pub fn bytes(&self, value: Span) -> &[u8] {
        value.of(&self.scratch.text)
    }

    fn write(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Span {
        let start = self.scratch.text.len();
        write(&mut self.scratch.text);
        Span::new(start, self.scratch.text.len())
    }

    pub fn keep(&mut self, bytes: &[u8]) -> Span {
        self.write(|text| text.extend_from_slice(bytes))
    }

    fn keep_logged(&mut self, bytes: &[u8]) -> Span {
        if self.variables.is_escaped { self.write(|text| unescape_into(bytes, text)) } else { self.keep(bytes) }
    }

    pub fn join(&mut self, values: &[Span]) -> Span {
        self.write(|text| values.iter().for_each(|value| text.extend_from_within(value.range())))
    }

    /// In lower case, as names are looked up.
    pub fn lowercase(&mut self, value: Span) -> Span {
        let copy = self.join(&[value]);
        self.scratch.text[copy.range()].make_ascii_lowercase();
        copy
    }

    pub fn set(&mut self, variable: usize, value: Span) {
        match self.variables.sources[variable] {
            Source::Args => self.arguments = value,
            _ => self.scratch.cache[variable] = Some(value),
        }
    }

    pub fn evaluate(&mut self, template: &Template) -> Span {
        if let [part] = &template.0[..] {
            return self.part(part);
        }
        // A part may itself be made of parts, so all are evaluated before they are joined.
        let first = self.scratch.parts.len();
        for part in &template.0 {
            let value = self.part(part);
            self.scratch.parts.push(value);
        }
        let Scratch { text, parts, .. } = self.scratch;
        let start = text.len();
        parts.drain(first..).for_each(|value| text.extend_from_within(value.range()));
        Span::new(start, text.len())
    }

    fn part(&mut self, part: &Part) -> Span {
        match part {
            Part::Text(text) => self.keep(text),
            Part::Variable(variable) => self.value(*variable),
            Part::Capture(group) => self.scratch.captures.get(*group).copied().unwrap_or_default(),
        }
    }

    pub fn value(&mut self, variable: usize) -> Span {
        if let Some(value) = self.scratch.cache[variable] {
            return value;
        }
        // A `map` that depends on itself is empty there, as in nginx.
        self.scratch.cache[variable] = Some(Span::default());
        let source = &self.variables.sources[variable];
        let value = self.work_out(source);
        let may_change = match source {
            Source::Map(map) => map.is_volatile,
            _ => matches!(
                source,
                Source::Uri
                    | Source::Args
                    | Source::IsArgs
                    | Source::Argument(_)
                    | Source::Network(..)
                    | Source::ServerName
            ),
        };
        self.scratch.cache[variable] = Some(value).filter(|_| !may_change);
        value
    }

    fn work_out(&mut self, source: &Source) -> Span {
        let line = self.line;
        match source {
            Source::Field(field) => self.keep_logged(line.field(*field)),
            Source::Assigned => Span::default(),
            Source::Constant(value) => self.keep(value),
            Source::Method => self.keep(line.method.of(line.text)),
            Source::Protocol => self.keep(line.protocol.of(line.text)),
            Source::RequestUri => self.request_uri,
            Source::Uri => self.uri,
            Source::Args => self.arguments,
            Source::IsArgs => self.keep(if self.arguments.is_empty() { b"" } else { b"?" }),
            Source::Argument(name) => self.member(self.arguments, b'&', name),
            Source::ServerName => self.keep(self.server_name),
            Source::Cookie(header, name) => {
                let header = self.value(*header);
                self.member(header, b';', name)
            }
            Source::Host(header) => {
                let header = self.value(*header);
                self.host_in(header)
            }
            Source::BinaryAddress(text) => match self.address(*text) {
                Ok(IpAddr::V4(address)) => self.keep(&address.octets()),
                Ok(IpAddr::V6(address)) => self.keep(&address.octets()),
                Err(text) => text,
            },
            Source::Network(text, lengths) => match (self.address(*text), lengths.unwrap_or(self.address_prefix)) {
                (Ok(IpAddr::V4(_)), [32, _]) | (Err(_), _) => self.value(*text),
                (Ok(address), lengths) => self.write(|text| _ = write!(text, "{}", Network::of(address, lengths))),
            },
            Source::Map(map) => self.map(map),
            Source::Geo(geo) => {
                let source = self.evaluate(&geo.source);
                self.keep(geo.value_of(parse_address(self.bytes(source))))
            }
            Source::SplitClients(split) => {
                let source = self.evaluate(&split.source);
                self.keep(split.value_of(self.bytes(source)))
            }
        }
    }

    /// The variable's text, if that is no address: Apache may log a host's name.
    fn address(&mut self, variable: usize) -> Result<IpAddr, Span> {
        let text = self.value(variable);
        parse_address(self.bytes(text)).ok_or(text)
    }

    /// `$host` for a `Host` header: in lower case, and without a port or a final dot.
    pub fn host_in(&mut self, header: Span) -> Span {
        let text = self.bytes(header);
        let port = text.iter().rposition(|byte| *byte == b':' || *byte == b']').filter(|at| text[*at] == b':');
        let name = &text[..port.unwrap_or(text.len())];
        self.lowercase(header.part(0, name.strip_suffix(b".").unwrap_or(name).len()))
    }

    /// The value of the first `name=value` in a query or a `Cookie` header.
    fn member(&self, list: Span, separator: u8, name: &str) -> Span {
        let mut start = 0;
        for member in self.bytes(list).split(|byte| *byte == separator) {
            let (end, pair) = (start + member.len(), member.trim_ascii_start());
            if pair.get(name.len()) == Some(&b'=') && pair[..name.len()].eq_ignore_ascii_case(name.as_bytes()) {
                return list.part(end - pair.len() + name.len() + 1, end);
            }
            start = end + 1;
        }
        Span::default()
    }

    fn map(&mut self, map: &Map) -> Span {
        let mut source = self.evaluate(&map.source);
        if map.has_hostnames && self.bytes(source).ends_with(b".") {
            source = source.part(0, source.range().len() - 1);
        }
        let name = self.lowercase(source);
        let found = map.names.find(self.bytes(name)).or_else(|| {
            let mut patterns = map.patterns.iter().filter(|_| !source.is_empty());
            patterns.find(|(pattern, _)| self.matches(pattern, source)).map(|(_, value)| *value)
        });
        self.evaluate(&map.values[found.unwrap_or(0)])
    }

    /// If it matches, its groups become the captures.
    pub fn matches(&mut self, pattern: &Pattern, subject: Span) -> bool {
        if !pattern.is_match(self.bytes(subject)) {
            return false;
        }
        if pattern.regex.captures_len() > 1 {
            let mut groups = pattern.regex.capture_locations();
            let _ = pattern.regex.captures_read(&mut groups, self.bytes(subject));
            let span = |group| groups.get(group).map_or(Span::default(), |(start, end)| subject.part(start, end));
            self.scratch.captures.clear();
            self.scratch.captures.extend((0..groups.len()).map(span));
            pattern.named.iter().for_each(|(group, variable)| self.set(*variable, span(*group)));
        }
        true
    }
}

fn parse_address(text: &[u8]) -> Option<IpAddr> {
    str::from_utf8(text).ok()?.parse().ok()
}
