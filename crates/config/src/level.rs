//! What a level inherits, and the limits that a location ends up with.

use std::collections::HashSet;

use limit_traffic_core::Mode;

use crate::bodies::BodySettings;
use crate::settings::Settings;
use crate::{
    ApiOptions, Config, ConfigError, Headers, LimitDirective, Location, LocationLimit, LogLevel, RefusalForm, Stage,
    StageSet, Word, ZoneKind,
};

const DEFAULT_STATUS: u16 = 503;
/// With a `limit_traffic_response`, which has no stock behaviour to keep.
const DEFAULT_STATUS_OF_FORMS: u16 = 429;
const DEFAULT_ADDRESS_PREFIX: [u8; 2] = [32, 64];

/// What is written in `http`, a server, a location or an `if`.
#[derive(Default)]
pub struct Level {
    pub(crate) settings: Settings,
    pub(crate) bodies: BodySettings,
    pub(crate) api: Option<ApiOptions>,
    /// The kinds whose limits it does not inherit.
    pub(crate) is_off: [bool; ZoneKind::ALL.len()],
    /// Indices into the configuration's limits: this level's own, and once it has inherited all that apply.
    limits: Vec<usize>,
    /// The kind, the zone's name and the phase of each of this level's own limits.
    own: HashSet<(ZoneKind, Word, Stage)>,
    /// Once it has inherited: 0 in `http`, 1 in a server, and more in a location.
    depth: usize,
}

impl Level {
    /// Adds a limit, unless one here already applies that zone in that phase.
    pub(crate) fn add_limit(&mut self, index: usize, kind: ZoneKind, zone: &Word, stage: Stage) -> bool {
        let is_new = self.own.insert((kind, zone.clone(), stage.phase()));
        self.limits.extend(is_new.then_some(index));
        is_new
    }

    /// Takes over what `parent` has, which must itself have inherited already. Call it once.
    ///
    /// An inner block is an `if` or a `limit_except`.
    pub fn inherit(&mut self, parent: &Self, config: &Config, is_inner_block: bool) {
        if parent.api.is_some() && is_inner_block {
            self.api.clone_from(&parent.api);
        } else if self.api.is_some() {
            // The operator must get through when everyone else is refused.
            self.is_off.fill(true);
        }
        self.settings.inherit(&parent.settings);

        self.bodies.inherit(&parent.bodies);
        self.depth = parent.depth + 1;

        // Limits on connections and limits on requests never take each other's place.
        let family = |kind, stage| (kind, stage == Stage::Accept);
        let own_families: HashSet<_> = self.own.iter().map(|(kind, _, stage)| family(*kind, *stage)).collect();
        let is_inherited = |limit: &LimitDirective| {
            let (kind, zone, phase) = (limit.kind, &config.zones[limit.zone].name, limit.stage.phase());
            let is_replaced = match self.settings.merges {
                // A zone that is applied again would be charged twice, so the nearer limit takes its place.
                Some(true) => self.own.contains(&(kind, zone.clone(), phase)),
                _ => own_families.contains(&family(kind, phase)),
            };
            let ends_at_server = phase == Stage::Accept && self.depth > 1;
            !is_replaced && !self.is_off[kind as usize] && !ends_at_server
        };
        let inherited = parent.limits.iter().filter(|index| is_inherited(&config.limits[**index]));
        self.limits = inherited.chain(&self.limits).copied().collect();
        self.limits.sort_by_key(|index| config.limits[*index].kind);
    }

    /// Checks a server that is not the default one of any listening address, and so never sees a new connection.
    pub fn check_other_server(&self, config: &Config) -> Result<(), ConfigError> {
        let misplaced = self.own_limits(config).find(|limit| limit.stage == Stage::Accept);
        misplaced.map_or(Ok(()), |limit| Err(ConfigError::AcceptInOtherServer.at(&limit.position)))
    }

    fn own_limits<'c>(&self, config: &'c Config) -> impl Iterator<Item = &'c LimitDirective> {
        let name = |limit: &LimitDirective| config.zones[limit.zone].name.clone();
        let limits = self.limits.iter().map(|index| &*config.limits[*index]);
        limits.filter(move |limit| self.own.contains(&(limit.kind, name(limit), limit.stage.phase())))
    }

    /// Whether the host should hand this level's requests to the API.
    pub fn serves_api(&self) -> bool {
        self.api.is_some()
    }

    /// The limits and settings of this level, once it has inherited.
    pub fn location(&self, config: &Config) -> Result<Location, ConfigError> {
        self.check_queues(config)?;
        // A server's limit may be meant for just those of its locations that read bodies.
        for limit in self.own_limits(config).filter(|_| self.depth > 1) {
            self.bodies.check_own(limit, &config.zones[limit.zone])?;
        }
        let has_after_wait = self.limits.iter().any(|index| config.limits[*index].stage == Stage::AfterWait);
        let limits = self.limits.iter().map(|index| self.limit(*index, config, has_after_wait));
        Ok(Location {
            limits: limits.collect(),
            headers: self.settings.headers.unwrap_or(Headers { retry_after: true, ..Headers::default() }),
            refusal_form: self.refusal_form(),
            // The API has no use for a body, and its replies are no upstream's.
            bodies: self.bodies.config()?.filter(|_| self.api.is_none()),
            address_prefix: self.settings.address_prefix.unwrap_or(DEFAULT_ADDRESS_PREFIX),
            api: self.api.clone(),
        })
    }

    fn refusal_form(&self) -> RefusalForm {
        self.settings.refusal_form.unwrap_or_default()
    }

    /// A request would hold a slot of the first queue, unused, for as long as it waits in the second.
    fn check_queues(&self, config: &Config) -> Result<(), ConfigError> {
        let queues = self.limits.iter().map(|index| &config.limits[*index]).filter(|limit| limit.has_queue());
        let name = |limit: &LimitDirective| config.zones[limit.zone].name.clone();
        for (count, limit) in queues.clone().enumerate() {
            if let Some(earlier) = queues.clone().take(count).find(|earlier| earlier.stage == limit.stage) {
                return Err(ConfigError::TwoQueues(name(limit), name(earlier)).at(&limit.position));
            }
        }
        Ok(())
    }

    fn limit(&self, index: usize, config: &Config, has_after_wait: bool) -> LocationLimit {
        let limit = &config.limits[index];
        // A banned key is treated as the zone's own limits treat it.
        let kind = config.zones[limit.zone].spec.kind();
        // A queue and a ban hold on whatever way a request comes, so no other limit takes their place. Nor does a
        // peek take the place of another.
        let always_applies = limit.queued().is_some() || limit.kind == ZoneKind::Ban || limit.peeks;
        let bit = |stage| if always_applies { StageSet::default() } else { StageSet::of(stage, kind) };
        let mut ends = bit(limit.stage) | bit(limit.stage.phase());
        // The two spellings of conn are one kind, but within a location both apply.
        if limit.stage == Stage::Access && !has_after_wait {
            ends = ends | bit(Stage::AfterWait);
        }
        let default_status =
            if self.refusal_form() == RefusalForm::Default { DEFAULT_STATUS } else { DEFAULT_STATUS_OF_FORMS };
        LocationLimit {
            directive: index,
            status: limit.status.or(self.settings.status.get(kind)).unwrap_or(default_status),
            log_level: self.settings.log_level.get(kind).unwrap_or(LogLevel::Error),
            log_interval: self.settings.log_interval.unwrap_or_default(),
            mode: match (limit.dry_run.constant() == Some(true), self.settings.dry_run.get(kind)) {
                _ if limit.peeks => Mode::Peek,
                (true, _) => Mode::Trial,
                (false, Some(true)) => Mode::Rehearse,
                (false, _) => Mode::Enforce,
            },
            stage_bit: bit(limit.stage),
            ends,
        }
    }
}
