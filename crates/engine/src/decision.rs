//! The record of a decision, which never changes once it is made.

use std::iter;

use limit_traffic_core::{Key, Mode, Nanos, Outcome, Verdict};

use crate::check::RequestCheck;
use crate::host::RequestId;
use crate::plan::StagePlan;

pub struct Decision<'r> {
    pub earlier: Option<&'r Decision<'r>>,
    pub stage: &'r StagePlan,
    /// The client's request, or one of its subrequests.
    pub request: RequestId,
    pub made_at: Nanos,
    pub checks: &'r [RequestCheck<'r>],
}

impl<'r> Decision<'r> {
    /// `latest` and all before it, newest first.
    pub fn chain(latest: Option<&'r Self>) -> impl Iterator<Item = &'r Self> + Clone {
        iter::successors(latest, |decision| decision.earlier)
    }

    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.checks, Mode::Enforce)
    }

    /// How long it made its request wait.
    pub fn delay(&self) -> Nanos {
        if let Verdict::Delay { wait, .. } = self.verdict() { wait } else { Nanos::ZERO }
    }
}

/// The short record of the usual decision: a request has met one plain limit. Most are never asked about.
#[derive(Clone, Copy)]
pub struct LoneDecision<'r> {
    pub stage: &'r StagePlan,
    pub request: RequestId,
    pub made_at: Nanos,
    pub text: &'r [u8],
    pub key: Key,
    pub outcome: Outcome,
}

impl<'r> LoneDecision<'r> {
    /// The check that the general path would have recorded.
    pub fn check(&self) -> RequestCheck<'r> {
        let Self { stage, text, key, outcome, .. } = *self;
        let limit = &stage.plain.as_ref().expect("only a plain stage has a lone decision").first;
        let reservation = limit.reservation(key, outcome);
        RequestCheck { reservation, entry: &stage.entries[0], text, rule: None }
    }
}
