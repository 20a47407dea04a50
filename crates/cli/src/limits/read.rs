//! Giving the directives to the module's builder: ours, and stock's under our names.

use std::rc::Rc;

use anyhow::{Result, anyhow, bail};
use limit_traffic_config::{Block, Builder, Config, ConfigError, Directive, Level, Location, Word};

use super::loader::{Place, Warnings};
use crate::conf::{Outline, ScopeKind};

/// A replay keeps all counts in its own memory. `sync` is that of NGINX Plus.
const LEFT_OUT: [&str; 4] = ["store=", "lease=", "state_file=", "sync"];

pub struct Limits {
    pub config: Rc<Config>,
    /// What each scope of the outline ends up with.
    pub locations: Vec<Location>,
    /// The scope that each of the configuration's limits stands in.
    pub scopes: Vec<usize>,
    /// The limits in `stream`.
    pub of_stream: Vec<Directive>,
    pub notes: Vec<String>,
}

impl Limits {
    pub fn read(outline: &Outline) -> Result<Self> {
        let conditions = outline.scopes.iter().flat_map(|scope| scope.named("if"));
        if let Some(Directive { name, position, .. }) =
            conditions.flat_map(|it| &it.block).find(|it| ours(it).is_some())
        {
            bail!("\"{name}\" directive is not allowed here in {position}");
        }
        Self::build(outline).map_err(|error| anyhow!("{error}"))
    }

    fn build(outline: &Outline) -> Result<Self, ConfigError> {
        let (mut builder, mut expressions, directory) = (Builder::default(), 0, &*outline.directory);
        let in_stream = outline.stream.iter().chain(outline.stream.iter().flat_map(|server| &server.block));
        let (zones, others): (Vec<_>, Vec<_>) = in_stream.filter_map(ours).partition(|it| it.name.ends_with(b"_zone"));
        // A limit in `http` may name one of these.
        let mut place =
            Place { block: Block::Stream, scope: &ScopeKind::Http, directory, expressions: &mut expressions };
        zones.iter().try_for_each(|zone| builder.read(zone, &mut Level::default(), &mut place))?;

        let (mut levels, mut scopes) = (Vec::new(), Vec::new());
        for (index, scope) in outline.scopes.iter().enumerate() {
            let mut place = Place { block: Block::Http, scope: &scope.kind, directory, expressions: &mut expressions };
            let mut level = Level::default();
            for directive in scope.directives.iter().filter_map(ours) {
                builder.read(&directive, &mut level, &mut place)?;
                scopes.extend(applies_zone(&directive).then_some(index));
            }
            levels.push(level);
        }
        let mut warnings = Warnings(notes_on_spelling(outline));
        // The report has figures of its own.
        let config = Config { has_api: false, ..builder.finish(&mut warnings)? };

        let mut locations = Vec::new();
        for (index, scope) in outline.scopes.iter().enumerate() {
            if let (Some(parent), (outer, [level, ..])) = (scope.parent, levels.split_at_mut(index)) {
                level.inherit(&outer[parent], &config, false);
            }
            locations.push(levels[index].location(&config)?);
        }
        let of_stream = others.into_iter().filter(applies_zone).collect();
        Ok(Self { config: Rc::new(config), locations, scopes, of_stream, notes: warnings.0 })
    }
}

/// The directive as the module is to read it. `None` if it is not about limits.
fn ours(directive: &Directive) -> Option<Directive> {
    let name = match directive.name.strip_prefix(b"limit_")? {
        b"traffic_store" => return None,
        rest if rest.starts_with(b"traffic_") => directive.name.clone(),
        rest if rest.starts_with(b"req") || rest.starts_with(b"conn") => Word::new([b"limit_traffic_", rest].concat()),
        _ => return None,
    };
    let is_kept = |word: &&Word| {
        !name.ends_with(b"_zone")
            || !LEFT_OUT.iter().any(|it| word.is(it) || (it.ends_with('=') && word.starts_with(it.as_bytes())))
    };
    Some(Directive {
        arguments: directive.arguments.iter().filter(is_kept).cloned().collect(),
        name,
        ..directive.clone()
    })
}

fn applies_zone(directive: &Directive) -> bool {
    let kind = directive.name.strip_prefix(b"limit_traffic_").unwrap_or_default();
    let is_off = matches!(&directive.arguments[..], [word] if word.is("off"));
    !is_off && limit_traffic_config::ZoneKind::ALL.iter().any(|it| it.name().as_bytes() == kind)
}

fn notes_on_spelling(outline: &Outline) -> Vec<String> {
    let has = |name: &str| outline.scopes.iter().any(|scope| scope.named(name).next().is_some());
    let mixed = ["req", "conn"]
        .into_iter()
        .filter(|kind| has(&format!("limit_{kind}")) && has(&format!("limit_traffic_{kind}")));
    let note = |kind| {
        format!("Both limit_{kind} and limit_traffic_{kind} are used. They are replayed as if all were the second.")
    };
    mixed.map(note).collect()
}
