//! What is kept about a request, from its first limit until its memory is freed.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::{iter, slice};

use limit_traffic_config::StageSet;
use limit_traffic_core::Nanos;

use crate::arena::{Arena, NoMemory};
use crate::backend::Inquiry;
use crate::bodies::Bodies;
use crate::check::RequestCheck;
use crate::decision::{Decision, LoneDecision};
use crate::host::RequestId;
use crate::pacer::Pacer;
use crate::plan::{Plan, StagePlan};
use crate::report::Report;
use crate::turn::Turn;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum State {
    /// Limits apply.
    #[default]
    Open,
    /// The client's request has been refused or has failed. No limit applies to its error page.
    Refused,
    /// Its slots have been released.
    Finished,
}

/// What a request or subrequest is paused for. Each waits on its own.
pub(super) enum Pause<'r> {
    /// Nothing is decided until the stores have answered.
    Store {
        stage: &'r StagePlan,
        checks: &'r mut [RequestCheck<'r>],
        inquiry: Inquiry,
    },
    /// Nothing is decided until the queue has called the request, or turned it away.
    Queue {
        stage: &'r StagePlan,
        turn: &'r Turn<'r>,
        checks: &'r mut [RequestCheck<'r>],
    },
    Delay(&'r Decision<'r>),
    Over,
}

pub(super) struct Wait<'r> {
    pub earlier: Option<&'r Wait<'r>>,
    pub request: RequestId,
    /// The plan of the location in which it waits.
    pub plan: &'r Plan,
    pub pause: RefCell<Pause<'r>>,
}

impl Wait<'_> {
    pub fn is_over(&self) -> bool {
        matches!(*self.pause.borrow(), Pause::Over)
    }
}

/// A client's request, with its redirects and subrequests. It lives in their memory and is never
/// dropped, so [`release`](Self::release) must be called before that is freed.
#[derive(Default)]
pub struct Session<'r> {
    pub(super) state: Cell<State>,
    /// The stages and kinds of limit that have applied, and so are skipped after a redirect.
    pub(super) applied: Cell<StageSet>,
    pub(super) latest_decision: Cell<Option<&'r Decision<'r>>>,
    /// The first decision, until something needs its full record.
    pub(super) lone: Cell<Option<&'r LoneDecision<'r>>>,
    pub(super) latest_wait: Cell<Option<&'r Wait<'r>>>,
    pub(super) latest_turn: Cell<Option<&'r Turn<'r>>>,
    pub(super) bodies: Cell<Option<&'r Bodies<'r>>>,
    pub(super) pacer: Cell<Option<&'r Pacer<'r>>>,
    pub(super) holds_anything: Cell<bool>,
    needs_response: Cell<bool>,
}

impl<'r> Session<'r> {
    /// Whether nothing has been decided, awaited or refused yet.
    pub(super) fn is_new(&self) -> bool {
        self.applied.get() == StageSet::default() && self.state.get() == State::Open
    }

    pub(super) fn record(
        &self,
        place: &'r mut MaybeUninit<Decision<'r>>,
        stage: &'r StagePlan,
        request: RequestId,
        made_at: Nanos,
        checks: &'r [RequestCheck<'r>],
    ) -> &'r Decision<'r> {
        let decision = place.write(Decision { earlier: self.latest_decision.get(), stage, request, made_at, checks });
        self.latest_decision.set(Some(decision));
        self.holds_anything.update(|holds| holds | stage.holds_slots);
        self.needs_response.update(|needs| needs | stage.has_headers);
        decision
    }

    /// Makes the lone decision, if there is one, a decision like any other.
    pub(super) fn write_out(&self, arena: impl Arena<'r>) -> Result<(), NoMemory> {
        self.lone.get().map_or(Ok(()), |lone| self.record_in_full(lone, arena))
    }

    #[inline(never)]
    fn record_in_full(&self, lone: &LoneDecision<'r>, arena: impl Arena<'r>) -> Result<(), NoMemory> {
        let check = slice::from_ref(arena.keep(lone.check())?);
        self.record(arena.reserve()?, lone.stage, lone.request, lone.made_at, check);
        self.lone.set(None);
        Ok(())
    }

    pub(super) fn add_turn(&self, turn: &'r Turn<'r>) -> &'r Turn<'r> {
        self.latest_turn.set(Some(turn));
        self.holds_anything.set(true);
        self.needs_response.set(true);
        turn
    }

    pub(super) fn set_bodies(&self, bodies: &'r Bodies<'r>) -> &'r Bodies<'r> {
        self.bodies.set(Some(bodies));
        self.needs_response.set(true);
        bodies
    }

    /// Newest first.
    pub(super) fn turns(&self) -> impl Iterator<Item = &'r Turn<'r>> + Clone + use<'r> {
        Turn::chain(self.latest_turn.get())
    }

    /// Makes [`needs_response`](Self::needs_response) true.
    pub fn expect_response(&self) {
        self.needs_response.set(true);
    }

    /// False if the response surely gets none of our headers, and nothing else waits for it.
    pub fn needs_response(&self) -> bool {
        self.needs_response.get()
    }

    /// The decisions that have been recorded in full, newest first.
    pub(super) fn decisions(&self) -> impl Iterator<Item = &'r Decision<'r>> + use<'r> {
        Decision::chain(self.latest_decision.get())
    }

    pub(super) fn all_waits(&self) -> impl Iterator<Item = &'r Wait<'r>> + use<'r> {
        iter::successors(self.latest_wait.get(), |wait| wait.earlier)
    }

    /// The waits that are not over.
    pub(super) fn waits(&self) -> impl Iterator<Item = &'r Wait<'r>> + use<'r> {
        self.all_waits().filter(|wait| !wait.is_over())
    }

    pub(super) fn wait_of(&self, request: RequestId) -> Option<&'r Wait<'r>> {
        self.waits().find(|wait| wait.request == request)
    }

    /// Ends the limits of a request that is refused or has failed. A subrequest's refusal lifts none
    /// of its parent's.
    pub fn close(&self, request: RequestId) {
        if request == RequestId::MAIN && self.state.get() == State::Open {
            self.state.set(State::Refused);
            let mut stages = self.lone.get().map(|it| it.stage).into_iter().chain(self.decisions().map(|it| it.stage));
            self.needs_response.update(|needs| needs || stages.any(|stage| stage.headers.retry_after));
        }
    }

    /// What has been decided so far, for headers and variables.
    pub fn report(&self, arena: impl Arena<'r>) -> Result<Report<'r>, NoMemory> {
        self.write_out(arena)?;
        Ok(Report::new(self.latest_decision.get(), self.latest_turn.get(), self.state.get() == State::Refused))
    }
}
