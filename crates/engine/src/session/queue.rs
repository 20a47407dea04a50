//! Deciding a conn limit that has a queue or finds its own `max`. Each is a stage by itself, at the end of its phase.

use std::ptr;

use limit_traffic_core::internal::{Decidable, Limit, Position, TurnedAway};
use limit_traffic_core::{Admission, ConcurrencyLimit, Mode};

use super::evaluate::Evaluator;
use super::parameters::{Failed, Parameters};
use super::progress::Progress;
use super::state::{Pause, Session};
use crate::arena::Arena;
use crate::backend::{self, QueueRefusal, Terms};
use crate::check::RequestCheck;
use crate::host::{Attempt, Host, RequestId};
use crate::plan::{Plan, StagePlan};
use crate::turn::{Seeker, Turn};

/// A request at a queued stage, which has just one check.
pub(super) struct Waiter<'r> {
    pub plan: &'r Plan,
    pub stage: &'r StagePlan,
    pub turn: &'r Turn<'r>,
    pub checks: &'r mut [RequestCheck<'r>],
}

impl<'r> Session<'r> {
    #[inline(never)]
    pub(super) fn enter_queue(
        &self,
        host: impl Host<'r>,
        plan: &'r Plan,
        stage: &'r StagePlan,
        previous: Option<&RequestCheck<'r>>,
    ) -> Result<Progress, Failed> {
        let (entry, request) = (&stage.entries[0], host.id());
        let Some((limit, zone)) = entry.queued() else { return Ok(Progress::Continue) };
        let checks = Evaluator::new(host, previous).checks(stage, &self.applied)?;
        let Some((check, max)) = checks.first().and_then(|check| Some((check, check.max()?))) else {
            return Ok(Progress::Continue);
        };
        let (key, mode, arrived) = (check.reservation.key, check.mode(), host.recent());
        let earlier_attempts = host.attempts().filter(|attempt| !matches!(attempt, Attempt::Cached)).count();
        let seeker = Seeker { request, entry, limit, zone, key, mode, arrived, earlier_attempts };
        let Some(turn) = self.begin_turn(host, seeker, max)? else { return Ok(Progress::Continue) };

        // A dry run never waits, and no wait would help a key that is banned or has no slots.
        if mode != Mode::Enforce || check.refuses() || max == 0 {
            return self.decide(host, plan, stage, checks);
        }
        match turn.arrive(&Parameters { host, entry }.arrival(limit, key, max)?) {
            Ok(()) => self.follow_queue(host, Waiter { plan, stage, turn, checks }),
            Err(TurnedAway::QueueFull) => {
                self.turn_away(host, Waiter { plan, stage, turn, checks }, QueueRefusal::Full)
            }
            // It cannot wait, but the backend still keeps the ceiling.
            Err(TurnedAway::NoMemory) => self.decide(host, plan, stage, checks),
        }
    }

    /// `None` if the request need not queue, since it or its parent has a slot for the key.
    fn begin_turn(&self, host: impl Host<'r>, seeker: Seeker<'r>, max: u64) -> Result<Option<&'r Turn<'r>>, Failed> {
        let (request, zone) = (seeker.request, seeker.zone);
        let related = self
            .turns()
            .filter(|turn| ptr::eq(turn.of.zone, zone) && [request, RequestId::MAIN].contains(&turn.of.request));
        let cover = related.clone().find(|turn| turn.covers(&seeker));
        if cover.is_some_and(|turn| turn.of.request == request) {
            return Ok(None);
        }
        let turn = self.add_turn(host.arena().keep(Turn::new(self.latest_turn.get(), seeker, max))?);
        if let Some(parents) = cover {
            turn.borrow_slot(parents);
            return Ok(None);
        }
        // A request that waited while it held a slot of the zone could be waiting for itself.
        for earlier in related.filter(|it| it.of.request == request || it.of.mode != Mode::Enforce) {
            earlier.measure(host.attempts().filter(|_| earlier.of.request == request));
            earlier.give_up_slot();
        }
        Ok(Some(turn))
    }

    /// Takes a request out of its queue. It has been led away from its wait, and will not come back to it.
    pub fn abandon_wait(&self, request: RequestId) {
        self.turns().filter(|turn| turn.of.request == request && !turn.is_decided()).for_each(Turn::end);
    }

    /// Acts on the waiter's position, which may have changed.
    pub(super) fn follow_queue(&self, host: impl Host<'r>, waiter: Waiter<'r>) -> Result<Progress, Failed> {
        let (turn, reservation) = (waiter.turn, &mut waiter.checks[0].reservation);
        turn.end_pause(host.recent());
        if turn.position() != Position::Called {
            return self.wait_in_queue(host, waiter);
        }
        if let Some(max) = turn.estimate().filter(|max| turn.max.replace(*max) != *max) {
            let limit = Limit::Concurrency(ConcurrencyLimit::without_delay(max));
            reservation.terms = host.arena().keep(Terms { limit, ..*reservation.terms })?;
        }
        reservation.ask_again();
        self.decide(host, waiter.plan, waiter.stage, waiter.checks)
    }

    /// Takes a slot from the backend, which has been consulted. If there is none, a waiter goes back to its queue.
    #[inline(never)]
    pub(super) fn take_slot(
        &self,
        host: impl Host<'r>,
        plan: &'r Plan,
        stage: &'r StagePlan,
        checks: &'r mut [RequestCheck<'r>],
    ) -> Result<Progress, Failed> {
        let (turn, check) = (self.turn_at(host.id(), stage).ok_or(Failed)?, &mut checks[0]);
        check.commit(&host);
        check.zone().backend.conclude(&mut check.reservation);
        match check.admission() {
            Admission::Refuse(_) if turn.is_in_queue() => {
                turn.put_back(host.recent());
                return self.wait_in_queue(host, Waiter { plan, stage, turn, checks });
            }
            Admission::Admit(wait) => {
                check.reservation.outcome.ruling = Admission::Admit(wait + turn.waited(host.recent()));
            }
            _ => {}
        }
        self.conclude_turn(host, Waiter { plan, stage, turn, checks })
    }

    /// Gives back what the request's other limits of this kind have charged.
    pub(super) fn refund(&self, request: RequestId, is_of_kind: fn(&Limit) -> bool) {
        let checks = self.decisions().filter(|decision| decision.request == request).flat_map(|it| it.checks);
        for check in checks.filter(|check| is_of_kind(check.limit())) {
            check.zone().backend.refund(&check.reservation);
        }
    }

    /// Refunds the rates and quotas of a request that a queue has refused or failed.
    /// Conn slots are released when it ends, as always.
    pub(super) fn refund_all(&self, request: RequestId) {
        self.refund(request, |limit| !matches!(limit, Limit::Concurrency(_)));
    }

    /// If another worker has just called the waiter, that news is on its way, and ends the wait.
    fn wait_in_queue(&self, host: impl Host<'r>, waiter: Waiter<'r>) -> Result<Progress, Failed> {
        let Waiter { plan, stage, turn, .. } = waiter;
        if turn.position() == Position::Displaced {
            return self.turn_away(host, waiter, QueueRefusal::Full);
        }
        let Some(until) = turn.wait(host.recent()) else {
            turn.of.entry.zone.stats.as_ref().inspect(|stats| stats.count_timeout());
            return self.turn_away(host, waiter, QueueRefusal::TimedOut);
        };
        self.begin_wait(host, plan)?.pause.replace(Pause::Queue { stage, turn, checks: waiter.checks });
        Ok(Progress::Park(until))
    }

    fn turn_away(&self, host: impl Host<'r>, waiter: Waiter<'r>, cause: QueueRefusal) -> Result<Progress, Failed> {
        waiter.checks[0].reservation.refuse(cause, waiter.turn.max.get());
        self.conclude_turn(host, waiter)
    }

    fn conclude_turn(&self, host: impl Host<'r>, waiter: Waiter<'r>) -> Result<Progress, Failed> {
        let Waiter { plan, stage, turn, checks } = waiter;
        let place = host.arena().reserve().inspect_err(|_| backend::abandon(checks))?;
        let progress = self.conclude(place, host, plan, stage, checks);
        let decided = self.decisions().next().and_then(|decision| decision.checks.first());
        decided.inspect(|check| turn.conclude(check, host.recent()));
        if matches!(progress, Progress::Refuse(_)) {
            self.refund_all(host.id());
        }
        Ok(progress)
    }

    fn turn_at(&self, request: RequestId, stage: &StagePlan) -> Option<&'r Turn<'r>> {
        self.turns().find(|turn| turn.of.request == request && ptr::eq(turn.of.entry, &stage.entries[0]))
    }
}
