//! A configuration while it is being read.

use crate::read::{self, Declarations};
use crate::{Config, ConfigError, Directive, Level, Loader, warnings};

/// Collects the directives of one configuration.
#[derive(Default)]
pub struct Builder {
    declared: Declarations,
}

impl Builder {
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
    pub fn finish(self, loader: &mut dyn Loader) -> Result<Config, ConfigError> {
        let Declarations { zones, stores, limits, has_api, has_log_interval, has_llm, fields, .. } = self.declared;
        for zone in zones.all() {
            if let Some(name) = zone.store.as_ref().filter(|name| !stores.contains(name)) {
                return Err(ConfigError::Unknown("store", name.clone()).at(&zone.position));
            }
        }
        for zone in zones.all() {
            warnings::check_key(zone, loader);
        }
        let mut resolved = Vec::with_capacity(limits.len());
        for written in limits {
            let position = written.position().clone();
            let limit = written.resolve(&zones, loader).map_err(|error| error.at(&position))?;
            fields.check(&limit, &zones.all()[limit.zone]).map_err(|error| error.at(&position))?;
            warnings::check_cost(&limit, &zones.all()[limit.zone], &position, loader);
            resolved.push(limit.into());
        }
        let reads_bodies = has_llm || !fields.of_requests.is_empty() || !fields.of_responses.is_empty();
        let (zones, stores) = (zones.into_vec(), stores.into_vec());
        Ok(Config { zones, stores, limits: resolved, has_api, has_log_interval, reads_bodies, has_llm })
    }
}
