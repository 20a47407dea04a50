//! What the directives that apply a zone say.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Nanos, Rate};

use super::{Expression, Max, QueuedLimit, QuotaSpec, Stage, Value, ZoneConfig, ZoneKind};
use crate::Position;

/// How a request gets its limit.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum LimitSpec {
    /// It is the same for every request.
    Constant(Limit),
    Rate {
        rate: Value<Rate>,
        burst: Value<u64>,
        delay: u64,
    },
    /// `unit_delay` is only where the wait starts: it follows the latency of requests.
    Concurrency {
        max: Value<u64>,
        burst: Value<u64>,
        unit_delay: Nanos,
    },
    /// It has `queue=` or `max=auto`.
    Queued(QueuedLimit),
    /// Some part of it has variables.
    Quota(QuotaSpec),
    /// Each rule that matches brings its own.
    Rules,
    /// It has none: only the zone's bans apply.
    Ban,
    /// It paces the response, and takes no part in a decision. Both numbers are of bytes.
    Bandwidth {
        rate: Value<u64>,
        burst: Value<u64>,
    },
}

/// One `limit_traffic_req`, `_conn`, `_count`, `_rules`, `_bandwidth` or `_ban` directive.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct LimitDirective {
    /// An index into the configuration's zones.
    pub zone: usize,
    pub kind: ZoneKind,
    pub stage: Stage,
    pub spec: LimitSpec,
    pub cost: Value<u64>,
    pub settle: Option<Value<u64>>,
    pub status: Option<u16>,
    pub dry_run: Value<bool>,
    /// It only reads the key's usage.
    pub peeks: bool,
    pub position: Position,
}

impl LimitDirective {
    /// What it says about its queue, if it has `queue=` or `max=auto`.
    pub fn queued(&self) -> Option<&QueuedLimit> {
        if let LimitSpec::Queued(limit) = &self.spec { Some(limit) } else { None }
    }

    /// All that is evaluated to decide a request. `zone` is its own.
    pub fn inputs<'a>(&'a self, zone: &'a ZoneConfig) -> impl Iterator<Item = &'a Expression> {
        let own = match &self.spec {
            LimitSpec::Rate { rate, burst, .. } => [rate.expression(), burst.expression()],
            LimitSpec::Bandwidth { rate, burst } => [rate.expression(), burst.expression()],
            LimitSpec::Concurrency { max, burst, .. } => [max.expression(), burst.expression()],
            LimitSpec::Queued(QueuedLimit { max: Max::Given(max), .. }) => [max.expression(), None],
            _ => [None, None],
        };
        let of_quota = if let LimitSpec::Quota(quota) = &self.spec { Some(quota.expressions()) } else { None };
        let queue = self.queued().and_then(|limit| limit.queue.as_ref());
        let of_queue =
            queue.into_iter().flat_map(|it| [it.room.expression(), it.priority.expression(), it.fair.as_ref()]);
        let options = [self.cost.expression(), self.dry_run.expression()];
        zone.spec
            .names()
            .chain(own.into_iter().chain(of_queue).chain(options).flatten())
            .chain(of_quota.into_iter().flatten())
    }

    /// Whether requests may wait in a queue for it.
    pub fn has_queue(&self) -> bool {
        self.queued().is_some_and(|limit| limit.queue.is_some())
    }

    /// Whether it takes part in the decisions of this phase.
    pub fn is_decided_in(&self, phase: Stage) -> bool {
        self.stage.phase() == phase && self.kind != ZoneKind::Bandwidth
    }
}
