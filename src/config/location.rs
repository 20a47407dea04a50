//! What a level inherits, and the limits that a location ends up with.

use limit_traffic_core::Mode;

use super::settings::{Settings, set};
use super::{ApiOptions, ConfigError, Kind, MainConf, Planned, Recipe, Step, Use};
use crate::nginx::{Conf, Word};

#[derive(Default)]
pub struct LocationConf {
    pub settings: Settings,
    pub api: Option<ApiOptions>,
    pub keeps_stats: bool,
    pub has_store: bool,
    pub has_dry_run: bool,
    /// Some limit takes its true cost, or its unit delay, from the finished request.
    pub settles: bool,
    /// Also a request that passes gets headers.
    pub shows_figures: bool,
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

        let uses: Vec<_> = self.uses.iter().map(|index| main.uses[*index]).collect();
        for limit in &uses {
            let planned = Planned::new(limit, &uses, &self.settings);
            limit.zone.address_prefixes.borrow_mut().insert(self.settings.address_prefix());
            self.has_store |= limit.zone.store().is_some();
            self.has_dry_run |= planned.mode != Mode::Enforce || limit.kind == Kind::Rules;
            self.settles |=
                limit.settle.is_some() || matches!(limit.recipe, Recipe::Concurrency { .. } | Recipe::Rules);
            self.plans[limit.step as usize].push(planned);
        }
        let headers = self.settings.headers();
        self.shows_figures = headers.x_ratelimit || headers.draft.is_some();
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
