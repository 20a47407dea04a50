//! One limit, applied to one request.

use std::fmt;

use limit_traffic_config::Word;
use limit_traffic_core::internal::{Decidable, Limit};
use limit_traffic_core::{Admission, Clock, Mode, Outcome};

use crate::backend::{Backend, KeyId, Reservation, Reserved};
use crate::plan::PlanEntry;
use crate::zone::Zone;

/// What a check keeps of its rule, which may be gone before the request ends.
#[derive(Clone, Copy)]
pub struct MatchedRule<'r> {
    pub name: &'r [u8],
    /// The rule's key, which bans and statistics go by. A limit with a `counter` counts under another.
    pub id: KeyId,
    /// The version of the rules, and the rule's index in it.
    pub version: u64,
    pub index: usize,
    /// Which of the rule's limits it is, and how many there are.
    pub limit: usize,
    pub limits: usize,
    pub status: Option<u16>,
    pub has_own_cost: bool,
    /// What the directive says that the request costs.
    pub request_cost: u64,
    pub stats_row: Option<usize>,
    /// Whether the rule's cost is counted with this limit: its first that is no dry run, or else its first.
    pub counts_cost: bool,
}

pub struct RequestCheck<'r> {
    pub reservation: Reservation<'r>,
    pub entry: &'r PlanEntry,
    /// The key's text.
    pub text: &'r [u8],
    pub rule: Option<&'r MatchedRule<'r>>,
}

impl<'r> RequestCheck<'r> {
    pub fn zone(&self) -> &'r Zone {
        &self.entry.zone
    }

    pub fn limit(&self) -> &'r Limit {
        &self.reservation.terms.limit
    }

    /// The key that has the check's [`text`](Self::text).
    pub fn id(&self) -> KeyId {
        self.rule.map_or_else(|| self.reservation.id(), |rule| rule.id)
    }

    pub fn outcome(&self) -> &Outcome {
        &self.reservation.outcome
    }

    /// `zone` or `zone/rule`, as log lines and variables give it.
    pub fn name(&self) -> LimitName<'r> {
        LimitName { zone: &self.zone().config.name, rule: self.rule.map(|rule| rule.name), limit: None }
    }

    /// Its name in the `RateLimit` fields.
    pub fn policy_name(&self) -> LimitName<'r> {
        LimitName { limit: self.rule.filter(|rule| rule.limits > 1).map(|rule| rule.limit + 1), ..self.name() }
    }

    /// False for `limit_traffic_ban`, and for a rule that only keeps statistics.
    pub fn has_limit(&self) -> bool {
        !self.entry.is_ban() && self.rule.is_none_or(|rule| rule.limits > 0)
    }

    pub fn refusal_status(&self) -> u16 {
        self.rule.and_then(|rule| rule.status).unwrap_or(self.entry.settings.status)
    }

    /// What the directive says that the request costs. A rule's limit may charge something else.
    pub fn request_cost(&self) -> u64 {
        self.rule.map_or(self.reservation.terms.cost, |rule| rule.request_cost)
    }

    /// The units that it was charged, before any settling.
    pub fn charged(&self) -> u64 {
        if self.is_granted() && !self.reservation.is_refunded() { self.reservation.terms.cost } else { 0 }
    }

    /// `None` unless it is a conn limit.
    pub fn max(&self) -> Option<u64> {
        if let Limit::Concurrency(limit) = self.limit() { self.has_limit().then_some(limit.max()) } else { None }
    }
}

impl Decidable for RequestCheck<'_> {
    fn mode(&self) -> Mode {
        self.reservation.mode()
    }

    fn look(&mut self, clock: &dyn Clock) {
        self.reservation.look(clock);
    }

    fn commit(&mut self, clock: &dyn Clock) {
        self.reservation.commit(clock);
    }

    fn revoke(&mut self, clock: &dyn Clock) {
        self.reservation.revoke(clock);
    }

    fn admission(&self) -> Admission {
        self.reservation.admission()
    }

    fn refuses(&self) -> bool {
        self.reservation.refuses()
    }

    fn is_granted(&self) -> bool {
        self.reservation.is_granted()
    }
}

impl<'r> Reserved<'r> for RequestCheck<'r> {
    fn parts(&mut self) -> (&'r Backend, &mut Reservation<'r>) {
        (&self.zone().backend, &mut self.reservation)
    }
}

#[derive(Clone, Copy)]
pub struct LimitName<'r> {
    pub zone: &'r Word,
    pub rule: Option<&'r [u8]>,
    pub limit: Option<usize>,
}

impl fmt::Display for LimitName<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.zone.fmt(out)?;
        self.rule.iter().try_for_each(|rule| write!(out, "/{}", rule.escape_ascii()))?;
        self.limit.iter().try_for_each(|limit| write!(out, "/{limit}"))
    }
}
