//! The directives, and what each location does as a result.

mod api;
mod conflicts;
mod directives;
mod error;
mod location;
mod parameters;
mod plan;
mod rules_zone;
mod settings;
mod stores;
mod uses;
mod warnings;
mod zones;

pub use api::ApiOptions;
pub use directives::DIRECTIVES;
pub use error::ConfigError;
pub use location::LocationConf;
pub use parameters::{Value, parse_burst, parse_max};
pub use plan::{Plain, Planned};
pub use uses::{Recipe, Step, Use};
pub use zones::{Shape, ZoneOptions};

use std::cell::Cell;

use crate::nginx::{Conf, Hook, Word};
use crate::store::Store;
use crate::zone::Zone;
use uses::WrittenUse;

/// Which pair of directives a limit comes from, in the order in which refusals count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Req,
    Conn,
    Count,
    Rules,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Req, Self::Conn, Self::Count, Self::Rules];

    pub fn name(self) -> &'static str {
        ["req", "conn", "count", "rules"][self as usize]
    }
}

#[derive(Default)]
pub struct MainConf {
    pub zones: Vec<&'static Zone>,
    pub stores: Vec<&'static Store>,
    has_api: bool,
    /// This process has begun to serve the configuration.
    pub is_started: Cell<bool>,
    /// Every use of a zone, as read. A zone may be declared after it is used.
    written: Vec<WrittenUse>,
    /// The same uses in the same order, once all zones are known.
    uses: Vec<&'static Use>,
}

impl MainConf {
    pub fn zone(&self, name: &[u8]) -> Option<&'static Zone> {
        self.zones.iter().copied().find(|zone| zone.name.0 == name)
    }

    pub fn store(&self, name: Word) -> Option<&'static Store> {
        self.stores.iter().copied().find(|store| store.name == name)
    }

    /// Joins each zone to its store and each use to its zone, at the end of the `http` block.
    pub fn resolve(&mut self, conf: &Conf) -> Result<(), ConfigError> {
        for (zone, name) in self.zones.iter().filter_map(|zone| Some((zone, zone.options.store?))) {
            zone.keep_in(self.store(name).ok_or(ConfigError::Unknown("store", name).at(&zone.position))?);
        }
        self.zones.iter().for_each(|zone| zone.keeps_stats.set(self.has_api));
        self.zones.iter().for_each(|zone| warnings::check_key(conf, zone));
        for written in std::mem::take(&mut self.written) {
            let position = written.position.clone();
            let resolved = written.resolve(self).map_err(|error| error.at(&position))?;
            warnings::check_cost(conf, &resolved, &position);
            self.uses.push(conf.keep(resolved)?);
        }
        Ok(())
    }

    /// The phases that some limit needs. The others cost nothing.
    pub fn hooks(&self) -> impl Iterator<Item = Hook> {
        let needs = |hook: Hook, limit: &Use| match hook {
            Hook::Rewrite => limit.step == Step::Rewrite,
            Hook::Access => matches!(limit.step, Step::Access | Step::AfterWait),
            Hook::PreContent => limit.step == Step::PreContent,
            Hook::Log => limit.needs_log_phase,
        };
        let hooks = [Hook::Rewrite, Hook::Access, Hook::PreContent, Hook::Log];
        hooks.into_iter().filter(move |hook| self.uses.iter().any(|limit| needs(*hook, limit)))
    }
}
