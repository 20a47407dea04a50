//! Finding a request's location, in nginx's order.

use std::cmp::Reverse;

use anyhow::{Result, anyhow};

use crate::conf::{Outline, ScopeKind};
use crate::variables::{Compiler, Pattern, Request};

struct Prefix {
    text: Vec<u8>,
    scope: usize,
    /// It has `^~`.
    skips_patterns: bool,
    /// It ends in a slash and passes requests on, so nginx redirects its path without the slash.
    redirects: bool,
}

/// The locations directly within one scope.
#[derive(Default)]
struct Choices {
    exact: Vec<(Vec<u8>, usize)>,
    /// The longest first.
    prefixes: Vec<Prefix>,
    patterns: Vec<(Pattern, usize)>,
}

/// By scope.
pub struct Locations(Vec<Choices>);

enum Search {
    /// A regular expression further out may still match.
    Open(usize),
    Final(usize),
    Redirected,
}

impl Locations {
    pub fn new(outline: &Outline, compiler: &mut Compiler<'_>) -> Result<Self> {
        let mut all: Vec<_> = outline.scopes.iter().map(|_| Choices::default()).collect();
        for (index, scope) in outline.scopes.iter().enumerate() {
            let (ScopeKind::Location { modifier, pattern }, Some(parent)) = (&scope.kind, scope.parent) else {
                continue;
            };
            match *modifier {
                "=" => all[parent].exact.push((pattern.to_vec(), index)),
                "~" | "~*" => {
                    let pattern = Pattern::new(pattern, *modifier == "~*", &scope.position, compiler);
                    all[parent].patterns.push((pattern.map_err(|gap| anyhow!(gap.0))?, index));
                }
                _ => {
                    let redirects =
                        pattern.ends_with(b"/") && scope.directives.iter().any(|it| it.name.ends_with(b"_pass"));
                    all[parent].prefixes.push(Prefix {
                        text: pattern.to_vec(),
                        scope: index,
                        skips_patterns: *modifier == "^~",
                        redirects,
                    });
                }
            }
        }
        all.iter_mut().for_each(|choices| choices.prefixes.sort_by_key(|prefix| Reverse(prefix.text.len())));
        Ok(Self(all))
    }

    /// The scope that the request ends up in, which may be the `server` itself. `None` if nginx redirects it.
    pub fn find(&self, server: usize, request: &mut Request<'_>) -> Option<usize> {
        match self.search(server, request) {
            Search::Open(scope) | Search::Final(scope) => Some(scope),
            Search::Redirected => None,
        }
    }

    fn search(&self, scope: usize, request: &mut Request<'_>) -> Search {
        let (Choices { exact, prefixes, patterns }, uri) = (&self.0[scope], request.bytes(request.uri));
        if let Some((_, scope)) = exact.iter().find(|(path, _)| path == uri) {
            return Search::Final(*scope);
        }
        let prefix = prefixes.iter().find(|prefix| uri.starts_with(&prefix.text));
        let lacks_slash =
            |other: &Prefix| other.redirects && other.text.len() == uri.len() + 1 && other.text.starts_with(uri);
        if prefix.is_none_or(|prefix| prefix.text != uri) && prefixes.iter().any(lacks_slash) {
            return Search::Redirected;
        }
        let found = prefix.map_or(Search::Open(scope), |prefix| self.search(prefix.scope, request));
        if !matches!(found, Search::Open(_)) || prefix.is_some_and(|prefix| prefix.skips_patterns) {
            return found;
        }
        let Some((_, scope)) = patterns.iter().find(|(pattern, _)| request.matches(pattern, request.uri)) else {
            return found;
        };
        match self.search(*scope, request) {
            Search::Open(scope) => Search::Final(scope),
            found => found,
        }
    }
}
