//! What the directives that apply a zone say.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Nanos, Quota, Rate};

use super::{Expression, QueuedLimit, Stage, Value, ZoneKind};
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
    /// It has a variable `limit`, or `distinct=`.
    Quota {
        quota: Quota,
        limit: Option<Expression>,
        distinct: Option<Expression>,
    },
    /// Each rule that matches brings its own.
    Rules,
    /// It has none: only the zone's bans apply.
    Ban,
}

/// One `limit_traffic_req`, `_conn`, `_count`, `_rules` or `_ban` directive.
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
    pub dry_run: bool,
    pub position: Position,
}

impl LimitDirective {
    /// What it says about its queue, if it has `queue=` or `max=auto`.
    pub fn queued(&self) -> Option<&QueuedLimit> {
        if let LimitSpec::Queued(limit) = &self.spec { Some(limit) } else { None }
    }

    /// Whether requests may wait in a queue for it.
    pub fn has_queue(&self) -> bool {
        self.queued().is_some_and(|limit| limit.queue.is_some())
    }

    /// Whether it may have a slot to release or a cost to settle when the request ends.
    pub fn needs_log_phase(&self) -> bool {
        self.stage != Stage::Accept && (matches!(self.kind, ZoneKind::Conn | ZoneKind::Rules) || self.settle.is_some())
    }
}
