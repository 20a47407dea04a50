//! Deciding a request in one phase.

use std::ptr;

use limit_traffic_config::Stage;
use limit_traffic_core::internal::decide_together;

use super::evaluate::Evaluator;
use super::parameters::Failed;
use super::progress::Progress;
use super::queue::Waiter;
use super::state::{Pause, Session, State};
use crate::arena::Arena;
use crate::backend;
use crate::check::RequestCheck;
use crate::host::Host;
use crate::plan::{Plan, StagePlan};
use crate::ticket::Ticket;

impl<'r> Session<'r> {
    /// Applies the limits that `plan` has in `phase`, or goes on with them after a wait.
    #[inline(never)]
    pub fn admit(&self, host: impl Host<'r>, plan: &'r Plan, phase: Stage) -> Progress {
        self.admit_stages(host, plan, plan.stages(phase)).unwrap_or_else(|Failed| self.fail(host.id()))
    }

    /// Does as [`admit`](Self::admit) in the access phase, where most requests meet just one limit.
    pub fn admit_access(&self, host: impl Host<'r>, plan: &'r Plan) -> Progress {
        if let [stage] = plan.stages(Stage::Access)
            && let Some(plain) = stage.plain.as_ref().filter(|plain| plain.others.is_empty() && self.is_new())
            && let Some(progress) = self.admit_alone(host, plan, stage, plain)
        {
            return progress;
        }
        self.admit(host, plan, Stage::Access)
    }

    fn admit_stages(&self, host: impl Host<'r>, plan: &'r Plan, stages: &'r [StagePlan]) -> Result<Progress, Failed> {
        self.write_out(host.arena())?;
        if self.latest_wait.get().is_some()
            && let Some(progress) = self.resume(host, plan)?
        {
            return Ok(progress);
        }
        if self.state.get() != State::Open {
            return Ok(Progress::Continue);
        }
        let before = self.latest_decision.get().map(ptr::from_ref);
        for stage in stages {
            // A key that an earlier stage has evaluated in this call is not evaluated again.
            let latest = self.latest_decision.get().filter(|latest| Some(ptr::from_ref(*latest)) != before);
            match self.admit_stage(host, plan, stage, latest.and_then(|latest| latest.checks.last()))? {
                Progress::Continue => {}
                progress => return Ok(progress),
            }
        }
        Ok(Progress::Continue)
    }

    fn admit_stage(
        &self,
        host: impl Host<'r>,
        plan: &'r Plan,
        stage: &'r StagePlan,
        previous: Option<&RequestCheck<'r>>,
    ) -> Result<Progress, Failed> {
        if let Some(plain) = &stage.plain {
            let place = host.arena().reserve()?;
            match self.charge_plain(host, stage, plain, previous)? {
                Some([]) => return Ok(Progress::Continue),
                Some(checks) => return Ok(self.conclude(place, host, plan, stage, checks)),
                None => {}
            }
        }
        // A request comes here again after each wait. Bans and peeks have no bit in `applied`, so its decisions tell
        // whether they are done.
        if (stage.entries[0].is_ban() || stage.peeks)
            && self.decisions().any(|it| ptr::eq(it.stage, stage) && it.request == host.id())
        {
            return Ok(Progress::Continue);
        }
        if stage.is_queued {
            return self.enter_queue(host, plan, stage, previous).inspect_err(|_| self.refund_all(host.id()));
        }
        match Evaluator::new(host, previous).checks(stage, &self.applied)? {
            [] => Ok(Progress::Continue),
            checks => self.decide(host, plan, stage, checks),
        }
    }

    /// Ends the request's wait, if it has one. `None` if it may go on to its next limits.
    #[inline(never)]
    fn resume(&self, host: impl Host<'r>, plan: &'r Plan) -> Result<Option<Progress>, Failed> {
        let Some(wait) = self.wait_of(host.id()) else { return Ok(None) };
        // A request whose client has left comes back early, in the location of its `post_action`.
        let has_left = !ptr::eq(wait.plan, plan);
        if has_left {
            self.abandon_wait(host.id());
        }
        match &*wait.pause.borrow() {
            Pause::Store { inquiry, .. } if has_left || !inquiry.ticket.is_ready() => {
                return Ok(Some(Progress::Continue));
            }
            Pause::Queue { .. } | Pause::Delay(_) if has_left => return Ok(None),
            _ => {}
        }
        let (stage, progress) = match wait.pause.replace(Pause::Over) {
            Pause::Store { stage, checks, inquiry } => {
                if !backend::collect(checks, inquiry) {
                    backend::abandon(checks);
                    return Err(Failed);
                }
                (stage, self.decide(host, plan, stage, checks)?)
            }
            Pause::Queue { stage, turn, checks } => {
                (stage, self.follow_queue(host, Waiter { plan, stage, turn, checks })?)
            }
            Pause::Delay(_) | Pause::Over => return Ok(None),
        };
        // No limit comes after a queue.
        Ok(Some(progress).filter(|progress| stage.is_queued || !matches!(progress, Progress::Continue)))
    }

    pub(super) fn decide(
        &self,
        host: impl Host<'r>,
        plan: &'r Plan,
        stage: &'r StagePlan,
        checks: &'r mut [RequestCheck<'r>],
    ) -> Result<Progress, Failed> {
        let checks = match stage.may_wait {
            true => match self.consult(host, plan, stage, checks)? {
                Consulted::Ready(checks) => checks,
                Consulted::Waiting(ticket) => return Ok(Progress::Suspend(ticket)),
            },
            false => checks,
        };
        if stage.is_queued {
            return self.take_slot(host, plan, stage, checks);
        }
        // Reserved first, so that nothing can fail between a charge and its record.
        let place = host.arena().reserve().inspect_err(|_| backend::abandon(checks))?;
        if stage.peeks {
            checks.iter_mut().for_each(|check| check.reservation.peek(&host));
            self.record(place, stage, host.id(), host.recent(), checks);
            return Ok(Progress::Continue);
        }
        decide_together(checks, &host);
        if stage.may_wait {
            checks.iter_mut().for_each(|check| check.zone().backend.conclude(&mut check.reservation));
        }
        Ok(self.conclude(place, host, plan, stage, checks))
    }

    /// Gets the checks in stores their outcomes, or begins a wait for them.
    fn consult(
        &self,
        host: impl Host<'r>,
        plan: &'r Plan,
        stage: &'r StagePlan,
        checks: &'r mut [RequestCheck<'r>],
    ) -> Result<Consulted<'r>, Failed> {
        let Some(inquiry) = backend::consult(checks, &host) else { return Ok(Consulted::Ready(checks)) };
        let Ok(wait) = self.begin_wait(host, plan) else {
            backend::collect(checks, inquiry);
            backend::abandon(checks);
            return Err(Failed);
        };
        let ticket = inquiry.ticket.clone();
        wait.pause.replace(Pause::Store { stage, checks, inquiry });
        Ok(Consulted::Waiting(ticket))
    }
}

enum Consulted<'r> {
    Ready(&'r mut [RequestCheck<'r>]),
    Waiting(Ticket),
}
