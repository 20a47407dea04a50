//! What follows a decision: its record, its report, and the wait or refusal that it calls for.

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::ptr;

use limit_traffic_core::internal::Decidable;
use limit_traffic_core::{Mode, Nanos, Verdict};

use super::bans;
use super::parameters::Failed;
use super::progress::Progress;
use super::state::{Pause, Session, Wait};
use crate::arena::Arena;
use crate::check::RequestCheck;
use crate::decision::Decision;
use crate::host::{Host, RequestId};
use crate::plan::{Plan, StagePlan};
use crate::report;

/// The status of a request whose limit could not be worked out.
const FAILED: u16 = 500;

impl<'r> Session<'r> {
    /// Records the decided `checks` in `place`, and acts on their verdict.
    #[inline]
    pub(super) fn conclude(
        &self,
        place: &'r mut MaybeUninit<Decision<'r>>,
        host: impl Host<'r>,
        plan: &'r Plan,
        stage: &'r StagePlan,
        checks: &'r mut [RequestCheck<'r>],
    ) -> Progress {
        if stage.reports_passes || !checks.iter().all(|check| check.admission().passes()) {
            return self.carry_out(place, host, plan, stage, checks);
        }
        self.record(place, stage, host.id(), host.recent(), checks);
        Progress::Continue
    }

    #[inline(never)]
    fn carry_out(
        &self,
        place: &'r mut MaybeUninit<Decision<'r>>,
        host: impl Host<'r>,
        plan: &'r Plan,
        stage: &'r StagePlan,
        checks: &'r mut [RequestCheck<'r>],
    ) -> Progress {
        let (verdict, request) = (announce(host, stage, checks), host.id());
        let decision = self.record(place, stage, request, host.recent(), checks);
        match verdict {
            Verdict::Pass => Progress::Continue,
            // A queue's wait is over by the time that it is decided.
            Verdict::Delay { .. } if stage.is_queued => Progress::Continue,
            Verdict::Delay { wait, .. } => {
                self.delay(host, plan, decision, wait).unwrap_or_else(|_| self.fail(request))
            }
            Verdict::Refuse { by, .. } => {
                self.close(request);
                Progress::Refuse(decision.checks[by].refusal_status())
            }
        }
    }

    #[cold]
    pub(super) fn fail(&self, request: RequestId) -> Progress {
        self.close(request);
        Progress::Refuse(FAILED)
    }

    fn delay(
        &self,
        host: impl Host<'r>,
        plan: &'r Plan,
        decision: &'r Decision<'r>,
        wait: Nanos,
    ) -> Result<Progress, Failed> {
        self.begin_wait(host, plan)?.pause.replace(Pause::Delay(decision));
        Ok(Progress::Sleep(host.now() + wait))
    }

    pub(super) fn begin_wait(&self, host: impl Host<'r>, plan: &'r Plan) -> Result<&'r Wait<'r>, Failed> {
        // A waiter may ask a store many times, and must not take more memory each time.
        let is_spare = |wait: &&Wait<'_>| wait.request == host.id() && ptr::eq(wait.plan, plan) && wait.is_over();
        if let Some(wait) = self.all_waits().find(is_spare) {
            return Ok(wait);
        }
        let wait = Wait { earlier: self.latest_wait.get(), request: host.id(), plan, pause: RefCell::new(Pause::Over) };
        let wait = &*host.arena().keep(wait)?;
        self.latest_wait.set(Some(wait));
        self.holds_anything.set(true);
        Ok(wait)
    }
}

/// Logs and counts a decision, and starts the bans that its refusals earn.
fn announce<'r>(host: impl Host<'r>, stage: &StagePlan, checks: &mut [RequestCheck<'r>]) -> Verdict {
    let verdict = Verdict::of(checks, Mode::Enforce);
    report::log_decision(host, checks, verdict);
    if stage.may_ban && matches!(verdict, Verdict::Refuse { .. }) {
        bans::count_refusals(host, checks);
    }
    if stage.reports_passes {
        report::count_decision(checks);
    }
    verdict
}
