//! What a level inherits, and the limits that a location ends up with.

use limit_traffic_core::Mode;

use super::settings::{Settings, set};
use super::{ApiOptions, ConfigError, Kind, MainConf, Step, Use};
use crate::nginx::{Conf, Level, Word};

/// A use, with the settings of the location where it applies.
pub struct Planned {
    pub limit: &'static Use,
    pub status: u16,
    pub log_level: Level,
    pub mode: Mode,
}

#[derive(Default)]
pub struct LocationConf {
    pub settings: Settings,
    pub api: Option<ApiOptions>,
    pub keeps_stats: bool,
    /// Indices into the main configuration's uses: this level's own, and once merged all that apply.
    pub(super) uses: Vec<usize>,
    switched_off: [Option<()>; Kind::ALL.len()],
    plans: [Vec<Planned>; Step::ALL.len()],
}

impl LocationConf {
    /// The limits of one decision, in the order in which their refusals count.
    #[inline]
    pub fn plan(&self, step: Step) -> &[Planned] {
        &self.plans[step as usize]
    }

    pub(super) fn switch_off(&mut self, directive: Word, kind: Kind) -> Result<(), ConfigError> {
        set(directive, &mut self.switched_off[kind as usize], ())
    }

    pub fn merge(&mut self, conf: &Conf, main: &MainConf, parent: &Self) -> Result<(), ConfigError> {
        if parent.api.is_some() && conf.is_inner_block() {
            self.api = parent.api;
            conf.serve_api();
        } else if self.api.is_some() {
            // The operator must get through when everyone else is refused.
            self.switched_off.fill(Some(()));
        }
        self.keeps_stats = main.has_api;
        self.settings.inherit(&parent.settings);
        let inherited = parent.uses.iter().filter(|index| self.inherits(main, main.uses[**index]));
        self.uses = inherited.chain(&self.uses).copied().collect();
        self.uses.sort_by_key(|index| main.uses[*index].kind);

        for limit in self.uses.iter().map(|index| main.uses[*index]) {
            let Settings { status, log_level, dry_run, .. } = &self.settings;
            self.plans[limit.step as usize].push(Planned {
                limit,
                status: limit.status.or(status.get(limit.kind)).unwrap_or(503),
                log_level: log_level.get(limit.kind).unwrap_or(Level::Error),
                mode: match (limit.dry_run, dry_run.get(limit.kind)) {
                    (true, _) => Mode::Trial,
                    (false, Some(true)) => Mode::Rehearse,
                    (false, _) => Mode::Enforce,
                },
            });
        }
        Ok(())
    }

    fn inherits(&self, main: &MainConf, limit: &Use) -> bool {
        // A zone that is used again would be charged twice, so the nearer use takes its place.
        let replaces = |own: &Use| match self.settings.merges {
            Some(true) => own.zone.name == limit.zone.name && own.step.phase() == limit.step.phase(),
            _ => own.kind == limit.kind,
        };
        self.switched_off[limit.kind as usize].is_none() && !self.uses.iter().any(|index| replaces(main.uses[*index]))
    }
}
