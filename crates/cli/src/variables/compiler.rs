//! Finding out where each variable comes from: the configuration, the log, or another variable.

use foldhash::HashMap;
use limit_traffic_config::{Directive, Word, prefix_lengths_in};

use super::geo::Geo;
use super::map::Map;
use super::source::{Source, Variables};
use super::split_clients::SplitClients;
use super::template::{Gap, Part, Resolver, Template};
use crate::conf::{Outline, ScopeKind};
use crate::log::{Format, Piece, pieces};

pub struct Compiler<'a> {
    format: &'a Format,
    /// The directives that give each variable a value, each with the `if` that it stands in.
    definitions: HashMap<String, Vec<(&'a Directive, Option<&'a Directive>)>>,
    known: HashMap<String, Result<usize, Gap>>,
    /// Indices into `sources`.
    slots: HashMap<String, usize>,
    sources: Vec<Source>,
}

impl<'a> Compiler<'a> {
    /// Without `follows_requests`, nothing will run the configuration's `set` and regular expressions.
    pub fn new(outline: &'a Outline, format: &'a Format, follows_requests: bool) -> Self {
        let (definitions, known, slots, sources) = Default::default();
        let mut compiler = Self { format, definitions, known, slots, sources };
        for scope in outline.scopes.iter().take(if follows_requests { usize::MAX } else { 1 }) {
            if let ScopeKind::Location { pattern, .. } = &scope.kind {
                compiler.note_groups(pattern);
            }
            for directive in &scope.directives {
                directive
                    .block
                    .iter()
                    .filter(|_| directive.name.is("map"))
                    .for_each(|line| compiler.note_groups(&line.name));
                compiler.note(directive, None);
                directive
                    .block
                    .iter()
                    .filter(|_| directive.name.is("if"))
                    .for_each(|it| compiler.note(it, Some(directive)));
            }
        }
        compiler
    }

    fn note(&mut self, directive: &'a Directive, condition: Option<&'a Directive>) {
        let name = directive.name.to_string();
        if matches!(&*name, "if" | "rewrite" | "server_name") {
            directive.arguments.iter().for_each(|word| self.note_groups(word));
        }
        let variable = match &*name {
            "map" | "geo" | "split_clients" => directive.arguments.last(),
            // Such are `set`, `auth_request_set`, `js_set`, `set_by_lua` and our own `_field`s.
            _ if name.split('_').any(|word| word == "set" || word == "field") && !name.contains("header") => {
                directive.arguments.first()
            }
            _ => None,
        };
        if let Some(variable) = variable.and_then(Word::lone_variable) {
            let variable = String::from_utf8_lossy(variable).to_ascii_lowercase();
            self.definitions.entry(variable).or_default().push((directive, condition));
        }
    }

    /// The index of a variable. The configuration has the first say, since it may have changed since the log was written.
    pub fn variable(&mut self, name: &str) -> Result<usize, Gap> {
        if let Some(known) = self.known.get(name) {
            return known.clone();
        }
        // From here on it can be named, as in `set $path "$path/"`.
        let (index, format) = (self.slot(name), self.format);
        self.known.insert(name.into(), Ok(index));
        let logged = || format.field(name).map(Source::Field);
        let source = match self.definitions.get(name).cloned() {
            _ if matches!(name, "uri" | "document_uri" | "args" | "query_string") => self.derived(name),
            Some(definitions) => self.defined(name, &definitions).or_else(|gap| logged().ok_or(gap)),
            None => logged().map_or_else(|| self.derived(name), Ok),
        };
        let known = source.map(|source| self.sources[index] = source).map(|()| index);
        self.known.insert(name.into(), known.clone());
        known
    }

    /// Gives a variable one value for all requests, whatever the log has.
    pub fn assume(&mut self, name: &str, value: &str) {
        let index = self.slot(name);
        self.sources[index] = Source::Constant(value.into());
        self.known.insert(name.into(), Ok(index));
    }

    /// Whether the variable takes what `set` gives it. If not, that could not be worked out, and the log has its value.
    pub fn is_assignable(&self, index: usize) -> bool {
        !matches!(self.sources[index], Source::Field(_))
    }

    fn defined(&mut self, name: &str, definitions: &[(&Directive, Option<&Directive>)]) -> Result<Source, Gap> {
        let mut source = Source::Assigned;
        for (directive, condition) in definitions {
            let Directive { name: setter, position, arguments, .. } = directive;
            match &**setter {
                b"map" | b"split_clients" | b"set" if arguments.len() != 2 => return Err(Gap::malformed(directive)),
                b"map" => source = Source::Map(Box::new(Map::new(directive, self)?)),
                b"geo" => source = Source::Geo(Box::new(Geo::new(directive, self)?)),
                b"split_clients" => source = Source::SplitClients(SplitClients::new(directive, self)?),
                b"set" => {
                    let tested = condition.map_or(&[][..], |condition| &condition.arguments);
                    if tested.iter().take(2).any(|word| matches!(&**word, [.., b'-', b'f' | b'd' | b'e' | b'x'])) {
                        return Err(Gap(format!("${name} is set in {position} only after a test of a file")));
                    }
                    // The last word of a condition may be a regular expression, whose `$` is no variable.
                    let subject = tested.iter().find(|word| word.has_variables());
                    subject.into_iter().chain(arguments.get(1)).try_for_each(|word| self.template(word).map(drop))?;
                }
                _ => return Err(Gap(format!("the log lacks ${name}, which \"{setter}\" sets in {position}"))),
            }
        }
        Ok(source)
    }

    fn derived(&mut self, name: &str) -> Result<Source, Gap> {
        let (lacks, format) = (|| Gap(format!("the log lacks ${name}")), self.format);
        let (has_request, has_uri) = (format.known.request.is_some(), format.has_request_uri());
        let has_arguments = has_uri || self.arguments_field().is_some();
        let mut from = |other| self.variable(other).map_err(|_| lacks());
        Ok(match (name, name.split_once('_')) {
            ("request_method", _) if has_request => Source::Method,
            ("server_protocol", _) if has_request => Source::Protocol,
            ("request_uri", _) if has_uri => Source::RequestUri,
            ("uri" | "document_uri", _) if format.has_paths() => Source::Uri,
            ("args" | "query_string", _) if has_arguments => Source::Args,
            ("is_args", _) if has_arguments => Source::IsArgs,
            (_, Some(("arg", argument))) if has_arguments => Source::Argument(argument.into()),
            (_, Some(("cookie", cookie))) => Source::Cookie(from("http_cookie")?, cookie.into()),
            ("server_name", _) => Source::ServerName,
            ("host", _) => Source::Host(from("http_host")?),
            ("binary_remote_addr", _) => Source::BinaryAddress(self.variable("remote_addr")?),
            ("limit_traffic_addr", _) => Source::Network(self.variable("remote_addr")?, None),
            _ => match prefix_lengths_in(name.as_bytes()) {
                Some(lengths) => Source::Network(self.variable("remote_addr")?, Some(lengths)),
                None => return Err(lacks()),
            },
        })
    }

    fn arguments_field(&self) -> Option<usize> {
        self.format.field("args").or(self.format.field("query_string")).filter(|_| !self.format.has_request_uri())
    }

    pub fn finish(self) -> Variables {
        let (is_escaped, has_request_uri) = (self.format.is_escaped, self.format.has_request_uri());
        Variables { is_escaped, has_request_uri, arguments: self.arguments_field(), sources: self.sources }
    }

    /// The named groups of a regular expression may be used before it is compiled.
    fn note_groups(&mut self, pattern: &[u8]) {
        let groups = pattern
            .split(|byte| *byte == b'(')
            .filter_map(|rest| rest.strip_prefix(b"?<").or(rest.strip_prefix(b"?P<")));
        for name in groups.filter_map(|rest| str::from_utf8(rest.split(|byte| *byte == b'>').next()?).ok()) {
            self.definitions.entry(name.to_ascii_lowercase()).or_default();
        }
    }
}

impl Resolver for Compiler<'_> {
    fn template(&mut self, text: &Word) -> Result<Template, Gap> {
        let part = |piece| match piece {
            Piece::Text(text) => Ok(Part::Text(text.into())),
            Piece::Variable(name) => {
                name.parse().map(Part::Capture).or_else(|_| self.variable(&name).map(Part::Variable))
            }
        };
        pieces(text).into_iter().map(part).collect::<Result<_, _>>().map(Template)
    }

    fn slot(&mut self, name: &str) -> usize {
        *self.slots.entry(name.into()).or_insert_with(|| {
            self.sources.push(Source::Assigned);
            self.sources.len() - 1
        })
    }
}
