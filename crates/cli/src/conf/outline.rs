//! The blocks of a configuration that a request goes through: `http`, its servers and their locations.

use std::path::{Path, PathBuf};

use anyhow::Result;
use limit_traffic_config::{Directive, Position, Word};

use super::files;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    Http,
    Server,
    /// The modifier, such as `=` or `~*`, may be empty.
    Location {
        modifier: &'static str,
        pattern: Word,
    },
}

pub struct Scope {
    pub kind: ScopeKind,
    /// An index into the outline's scopes, in which a parent comes before its children.
    pub parent: Option<usize>,
    pub position: Position,
    /// Its own, without its servers and locations.
    pub directives: Vec<Directive>,
}

impl Scope {
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Directive> {
        self.directives.iter().filter(move |directive| directive.name.is(name))
    }
}

pub struct Outline {
    /// `http` is the first, and there is at least one server.
    pub scopes: Vec<Scope>,
    /// The directives of the `stream` block.
    pub stream: Vec<Directive>,
    /// What the names of files are relative to.
    pub directory: PathBuf,
    /// What could not be read.
    pub notes: Vec<String>,
}

impl Outline {
    /// A file without an `http` block is taken for the inside of one.
    pub fn load(path: &Path) -> Result<Self> {
        let files::Loaded { directives, directory, notes } = files::load(path)?;
        let inside = |name| directives.iter().filter(move |it| it.name.is(name)).flat_map(|it| it.block.clone());
        let (stream, has_http) = (inside("stream").collect(), directives.iter().any(|it| it.name.is("http")));
        let http = if has_http { inside("http").collect() } else { directives };
        Ok(Self { stream, directory, notes, ..Self::of(http, Word::new(path.as_os_str().as_encoded_bytes())) })
    }

    /// One without any directive.
    pub fn empty() -> Self {
        Self::of(Vec::new(), Word::new(""))
    }

    fn of(mut http: Vec<Directive>, file: Word) -> Self {
        let position = Position { file, line: 1 };
        let locations: Vec<_> = http.extract_if(.., |directive| directive.name.is("location")).collect();
        // Limits can be tried without a server around them.
        if !locations.is_empty() || !http.iter().any(|directive| directive.name.is("server")) {
            let (name, position) = (Word::new("server"), position.clone());
            http.push(Directive { name, arguments: Vec::new(), position, block: locations });
        }
        let mut outline = Self { scopes: Vec::new(), stream: Vec::new(), directory: PathBuf::new(), notes: Vec::new() };
        outline.add(ScopeKind::Http, None, position, http);
        outline
    }

    fn add(&mut self, kind: ScopeKind, parent: Option<usize>, position: Position, block: Vec<Directive>) {
        let inner = if kind == ScopeKind::Http { "server" } else { "location" };
        let (children, directives): (Vec<_>, _) = block.into_iter().partition(|directive| directive.name.is(inner));
        let index = self.scopes.len();
        self.scopes.push(Scope { kind, parent, position, directives });
        for Directive { arguments, position, block, .. } in children {
            let kind = if inner == "server" { ScopeKind::Server } else { location_kind(&arguments) };
            self.add(kind, Some(index), position, block);
        }
    }

    pub fn http(&self) -> &Scope {
        &self.scopes[0]
    }

    /// Whether `text` has `$binary_remote_addr`, itself or by way of `map` and `set`.
    pub fn may_give_binary_address(&self, text: &Word) -> bool {
        let all = self.scopes.iter().flat_map(|scope| &scope.directives);
        let all = all.flat_map(|directive| [directive].into_iter().chain(&directive.block));
        let mut values: Vec<(&Word, &Word)> = Vec::new();
        for directive in all {
            match (&*directive.name, &directive.arguments[..]) {
                (b"set", [name, value]) => values.push((name, value)),
                (b"map", [_, name]) => {
                    values.extend(directive.block.iter().flat_map(|it| &it.arguments).map(|it| (name, it)))
                }
                _ => {}
            }
        }
        let mut sources = vec![text];
        while let Some(source) = sources.pop() {
            if source.has_variable("binary_remote_addr") {
                return true;
            }
            let is_used = |name: &Word| source.has_variable(name.to_string().trim_start_matches('$'));
            sources.extend(values.extract_if(.., |(name, _)| is_used(name)).map(|(_, value)| value));
        }
        false
    }

    /// The scopes directly within the one with this index.
    pub fn children(&self, parent: usize) -> impl Iterator<Item = (usize, &Scope)> {
        self.inside(parent).filter(move |(_, scope)| scope.parent == Some(parent))
    }

    /// The scope with this index, and all within it at any depth.
    pub fn inside(&self, outer: usize) -> impl Iterator<Item = (usize, &Scope)> {
        let rest = self.scopes.iter().enumerate().skip(outer);
        rest.take_while(move |(index, scope)| *index == outer || scope.parent >= Some(outer))
    }
}

/// nginx needs no space after a modifier.
fn location_kind(arguments: &[Word]) -> ScopeKind {
    let first = arguments.first().map_or(&[][..], |word| word);
    let modifier = ["=", "^~", "~*", "~"].into_iter().find(|it| first.starts_with(it.as_bytes())).unwrap_or("");
    ScopeKind::Location { modifier, pattern: arguments.get(1).cloned().unwrap_or(Word::new(&first[modifier.len()..])) }
}
