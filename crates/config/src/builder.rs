//! A configuration while it is being read.

use crate::read::{self, Declarations};
use crate::{Block, Config, ConfigError, Directive, Level, Loader, Reviewer, Stage, ZoneKind, warnings};

/// Collects the directives of one configuration.
#[derive(Default)]
pub struct Builder {
    declared: Declarations,
}

/// The points in a request's or a session's life at which a block's directives have something to do.
#[derive(Default)]
pub struct Needs {
    /// The phases in which some limit is decided.
    pub phases: Vec<Stage>,
    /// Some response is paced.
    pub pacing: bool,
    /// Some body is read.
    pub bodies: bool,
    /// There may be a slot to release, a cost to settle or a call to count at the end.
    pub log: bool,
}

impl Builder {
    /// A host must know this at the end of the block, when another may have yet to declare the zones.
    pub fn needs(&self, block: Block) -> Needs {
        let Declarations { limits, fields, has_llm, .. } = &self.declared;
        let (is_http, has_fields) =
            (block == Block::Http, !fields.of_requests.is_empty() || !fields.of_responses.is_empty());
        let mut needs =
            Needs { bodies: is_http && (*has_llm || has_fields), log: is_http && *has_llm, ..Needs::default() };
        for limit in limits.iter().filter(|limit| limit.block == block && limit.stage != Stage::Accept) {
            match limit.kind {
                ZoneKind::Bandwidth => needs.pacing = true,
                _ if needs.phases.contains(&limit.stage.phase()) => {}
                _ => needs.phases.push(limit.stage.phase()),
            }
            needs.log |= matches!(limit.kind, ZoneKind::Conn | ZoneKind::Rules) || limit.settle.is_some();
        }
        needs
    }

    /// Reads a directive that stands at `level`.
    ///
    /// An error has its position, except for a bare [`ConfigError::Logged`], to which there is nothing to add.
    pub fn read(
        &mut self,
        directive: &Directive,
        level: &mut Level,
        loader: &mut dyn Loader,
    ) -> Result<(), ConfigError> {
        read::directive(directive, &mut self.declared, level, loader).map_err(|error| match error {
            ConfigError::Logged => error,
            _ => error.at(&directive.position),
        })
    }

    /// Joins each zone to its store and each limit to its zone, which may have been written in any order.
    pub fn finish(self, reviewer: &mut dyn Reviewer) -> Result<Config, ConfigError> {
        let Declarations { zones, stores, limits, has_api, has_log_interval, has_llm, fields, .. } = self.declared;
        for zone in zones.all() {
            if let Some(name) = zone.store.as_ref().filter(|name| !stores.contains(name)) {
                return Err(ConfigError::Unknown("store", name.clone()).at(&zone.position));
            }
        }
        for zone in zones.all() {
            warnings::check_key(zone, reviewer);
        }
        let mut resolved = Vec::with_capacity(limits.len());
        for written in limits {
            let position = written.position().clone();
            let limit = written.resolve(&zones, reviewer).map_err(|error| error.at(&position))?;
            fields.check(&limit, &zones.all()[limit.zone]).map_err(|error| error.at(&position))?;
            warnings::check_cost(&limit, &zones.all()[limit.zone], &position, reviewer);
            resolved.push(limit.into());
        }
        let (zones, stores) = (zones.into_vec(), stores.into_vec());
        Ok(Config { zones, stores, limits: resolved, has_api, has_log_interval, has_llm })
    }
}
