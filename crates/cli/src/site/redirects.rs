//! Internal redirects, which depend on files and on replies that a log does not show.

use limit_traffic_config::{Config, Directive, Location, ZoneKind};

use crate::conf::{Outline, ScopeKind};

/// A note for each server in which a redirect could bring a request to a limit that it has not met.
pub fn notes_on_redirects(outline: &Outline, config: &Config, locations: &[Location]) -> Vec<String> {
    let kinds = |scope: usize| locations[scope].limits.iter().map(|limit| config.limits[limit.directive].kind);
    let note = |(server, _)| {
        let mut scopes = outline.inside(server);
        scopes.find_map(|(from, scope)| {
            let directive = scope.directives.iter().find(|it| may_redirect(it))?;
            // Each kind applies to a request only once.
            let is_new = |kind: ZoneKind| kinds(from).all(|met| met != kind);
            let may_be_target = |kind: &ScopeKind| match (kind, directive.arguments.last()) {
                (ScopeKind::Location { modifier: "~" | "~*", .. }, Some(target)) => !target.starts_with(b"@"),
                (ScopeKind::Location { pattern, .. }, Some(target)) => target.starts_with(pattern),
                _ => false,
            };
            let (_, target) = outline.inside(server).find(|(to, it)| may_be_target(&it.kind) && kinds(*to).any(is_new))?;
            Some(format!(
                "The \"{}\" in {} is not followed. It may send more requests to limits such as those of the location in {}.",
                directive.name, directive.position, target.position
            ))
        })
    };
    outline.children(0).filter_map(note).collect()
}

fn may_redirect(directive: &Directive) -> bool {
    let is_status = directive.arguments.last().is_some_and(|last| last.starts_with(b"="));
    !is_status && ["try_files", "index", "error_page"].iter().any(|name| directive.name.is(name))
}
