//! A location's limits, with all that can be worked out before a request.

use std::cell::Cell;
use std::rc::Rc;

use limit_traffic_config::{
    AddressForm, Expression, Headers, LimitDirective, LimitSpec, Location, LocationLimit, QueuedLimit, Stage, StageSet,
    ZoneKind,
};
use limit_traffic_core::{Mode, Nanos};

use crate::backend::{PlainLimit, Terms};
use crate::zone::{Zone, ZoneQueues};

/// A limit's directive, with what this worker has learnt about it.
pub(crate) struct Directive {
    pub config: Rc<LimitDirective>,
    /// The wait of a conn limit with a burst, which follows the latency of its requests.
    pub unit_delay: Cell<Nanos>,
    /// When an invalid `settle` may next be logged.
    pub next_settle_error: Cell<Nanos>,
}

impl Directive {
    pub fn new(config: Rc<LimitDirective>) -> Self {
        let unit_delay =
            if let LimitSpec::Concurrency { unit_delay, .. } = config.spec { unit_delay } else { Nanos::ZERO };
        Self { config, unit_delay: Cell::new(unit_delay), next_settle_error: Cell::default() }
    }
}

/// One directive, as one location applies it.
pub(crate) struct PlanEntry {
    pub zone: Rc<Zone>,
    pub directive: Rc<Directive>,
    pub settings: LocationLimit,
    /// `None` in a rules zone.
    pub key: Option<Expression>,
    /// Only if the key is one address, so that bans of networks apply.
    pub address_form: Option<AddressForm>,
    /// Entries with the same number have the same key, which is evaluated and hashed once.
    pub key_group: usize,
    /// The terms, if they are the same for every request.
    pub terms: Option<Terms>,
}

/// The limits of one decision, in the order in which their refusals count.
pub(crate) struct StagePlan {
    pub entries: Box<[PlanEntry]>,
    pub plain: Option<PlainStage>,
    pub headers: Headers,
    /// Some of `headers` are sent even if the request is not refused.
    pub has_headers: bool,
    /// Some backend may have to be waited for.
    pub may_wait: bool,
    /// Even a decision that passes may have something to log or to count.
    pub reports_passes: bool,
    /// Some limit takes its true cost, or its unit delay, from the finished request.
    pub settles: bool,
    /// Some zone has `ban=`.
    pub may_ban: bool,
    /// Some limit may hold a conn slot until the request ends.
    pub holds_slots: bool,
    /// It is one limit with `queue=` or `max=auto`, whose slot belongs to a turn.
    pub is_queued: bool,
    /// Its limits all have `peek`.
    pub peeks: bool,
}

/// A stage whose limits are all plain, and have one key.
pub(crate) struct PlainStage {
    pub key: Expression,
    pub key_group: usize,
    pub first: PlainLimit,
    pub others: Box<[PlainLimit]>,
    /// A pass needs nothing done later: no header, statistic, settling or release.
    pub needs_no_follow_up: bool,
    /// The unions of the entries' fields of these names.
    pub stage_bits: StageSet,
    pub ends: StageSet,
}

/// What a location does in each phase.
#[derive(Default)]
pub struct Plan {
    phases: [Box<[StagePlan]>; Stage::ALL.len()],
    /// They apply to the response.
    pub(crate) bandwidths: Box<[PlanEntry]>,
}

impl Plan {
    /// `resolve` finds a limit's zone and directive.
    pub(crate) fn new(location: &Location, resolve: impl Fn(&LocationLimit) -> (Rc<Zone>, Rc<Directive>)) -> Self {
        let mut entries: Vec<PlanEntry> = Vec::new();
        for settings in &location.limits {
            let (zone, directive) = resolve(settings);
            zone.address_prefixes.borrow_mut().insert(location.address_prefix);
            entries.push(PlanEntry::new(zone, directive, *settings, &entries));
        }
        let mut phases: [Vec<StagePlan>; Stage::ALL.len()] = Default::default();
        let bandwidths = entries.extract_if(.., |entry| entry.directive.config.kind == ZoneKind::Bandwidth).collect();
        let mut queued: Vec<_> = entries.extract_if(.., |entry| entry.queued().is_some()).collect();
        // Bans come first and by themselves, so that no other zone hears of a banned client. Peeks follow the other
        // limits, and so see what those have charged.
        for (is_ban, peeks) in [(true, false), (false, false), (false, true)] {
            for stage in Stage::ALL {
                let belongs = |entry: &mut PlanEntry| {
                    entry.directive.config.stage == stage && entry.is_ban() == is_ban && entry.peeks() == peeks
                };
                let entries: Box<[_]> = entries.extract_if(.., belongs).collect();
                if !entries.is_empty() {
                    phases[stage.phase() as usize].push(StagePlan::new(entries, location.headers));
                }
            }
        }
        // Limits with `queue=` or `max=auto` come last, and of these the one with `queue=` comes first. So no request
        // holds one of their slots while it waits for another limit.
        queued.sort_by_key(|entry| !entry.directive.config.has_queue());
        for entry in queued {
            phases[entry.directive.config.stage as usize].push(StagePlan::new([entry].into(), location.headers));
        }
        Self { phases: phases.map(Vec::into_boxed_slice), bandwidths }
    }

    /// Whether any limit applies in the phase. If none does, a request needs no session.
    pub fn has_limits(&self, phase: Stage) -> bool {
        !self.stages(phase).is_empty()
    }

    /// Whether its responses are paced.
    pub fn has_bandwidths(&self) -> bool {
        !self.bandwidths.is_empty()
    }

    /// Whether all its limits take the fast path.
    pub fn is_plain(&self) -> bool {
        self.phases.iter().flatten().all(|stage| stage.plain.is_some())
    }

    pub(crate) fn stages(&self, phase: Stage) -> &[StagePlan] {
        &self.phases[phase as usize]
    }
}

impl PlanEntry {
    fn new(zone: Rc<Zone>, directive: Rc<Directive>, settings: LocationLimit, earlier: &[Self]) -> Self {
        let key = zone.config.spec.key().cloned();
        let id = |key: &Option<Expression>| key.as_ref().map(|key| key.id);
        let has_same_key = |other: &Self| {
            id(&other.key) == id(&key)
                && other.zone.config.normalizes == zone.config.normalizes
                && other.zone.backend.identifies_like(&zone.backend)
        };
        let key_group = earlier.iter().position(has_same_key).unwrap_or(earlier.len());
        let cost = if directive.config.peeks { Some(0) } else { directive.config.cost.constant() };
        let terms = match (&directive.config.spec, cost) {
            _ if directive.config.dry_run.constant().is_none() => None,
            (LimitSpec::Constant(limit), Some(cost)) => Some(Terms { limit: *limit, cost, mode: settings.mode }),
            (LimitSpec::Ban, _) => Some(Terms::without_limit(settings.mode)),
            _ => None,
        };
        Self { address_form: zone.config.spec.address_form(), zone, directive, settings, key, key_group, terms }
    }

    /// Whether it is a `limit_traffic_ban`, which makes a check only for a key that is banned.
    pub fn is_ban(&self) -> bool {
        self.directive.config.kind == ZoneKind::Ban
    }

    pub fn peeks(&self) -> bool {
        self.directive.config.peeks
    }

    /// The limit and its zone's queues, if it has `queue=` or `max=auto`.
    pub fn queued(&self) -> Option<(&QueuedLimit, &ZoneQueues)> {
        self.directive.config.queued().zip(self.zone.queues.as_ref())
    }
}

impl PlainStage {
    fn new(stage: &StagePlan) -> Option<Self> {
        let (first, others) = stage.entries.split_first()?;
        let plain = |entry: &PlanEntry| {
            let is_usual = entry.key_group == first.key_group && !entry.zone.config.normalizes && !entry.is_ban();
            PlainLimit::new(&entry.zone.backend, entry.terms.filter(|_| is_usual)?)
        };
        let union = |of: fn(&LocationLimit) -> StageSet| {
            stage.entries.iter().fold(StageSet::default(), |all, entry| all | of(&entry.settings))
        };
        Some(Self {
            key: first.key.clone()?,
            key_group: first.key_group,
            first: plain(first)?,
            others: others.iter().map(plain).collect::<Option<_>>()?,
            needs_no_follow_up: !(stage.has_headers || stage.reports_passes || stage.settles || stage.holds_slots),
            stage_bits: union(|settings| settings.stage_bit),
            ends: union(|settings| settings.ends),
        })
    }
}

impl StagePlan {
    fn new(entries: Box<[PlanEntry]>, headers: Headers) -> Self {
        let any =
            |holds: fn(&PlanEntry, &LimitDirective) -> bool| entries.iter().any(|it| holds(it, &it.directive.config));
        let stage = Self {
            plain: None,
            has_headers: headers.x_ratelimit || headers.draft.is_some(),
            headers,
            may_wait: any(|entry, _| entry.zone.backend.may_answer_later() && !entry.is_ban()),
            // A rule's limit may be a dry run by itself.
            reports_passes: any(|entry, directive| {
                let may_be_dry = entry.settings.mode != Mode::Enforce || directive.dry_run.constant().is_none();
                may_be_dry || directive.kind == ZoneKind::Rules || entry.zone.stats.is_some()
            }),
            settles: any(|_, directive| {
                let adapts = matches!(directive.spec, LimitSpec::Concurrency { .. } | LimitSpec::Rules);
                directive.settle.is_some() || (adapts && !directive.peeks)
            }),
            may_ban: any(|entry, _| entry.zone.config.ban.is_some()),
            holds_slots: any(|entry, _| {
                entry.zone.config.spec.has_slots() && entry.queued().is_none() && !entry.is_ban() && !entry.peeks()
            }),
            is_queued: any(|entry, _| entry.queued().is_some()),
            peeks: any(|entry, _| entry.peeks()),
            entries,
        };
        Self { plain: PlainStage::new(&stage), ..stage }
    }
}
