//! The directives that apply a zone's limit to requests.

use std::mem;

use limit_traffic_core::internal::parameters::{
    DEFAULT_BOUNDS, DEFAULT_COST, DEFAULT_UNIT_DELAY, MAX, NO_BOUND, STATUS, parse_burst, parse_max, parse_status,
};
use limit_traffic_core::internal::{Limit, parse_size};
use limit_traffic_core::{ConcurrencyLimit, Nanos, RateLimit};

use super::conflicts;
use super::input::Input;
use super::parameters::{Parameter, ParameterSpec, Parameters, choose, optional, required};
use super::queue::{self, WrittenQueue};
use super::zones::Zones;
use crate::{
    Block, ConfigError, Directive, Level, LimitDirective, LimitSpec, Max, Position, QueuedLimit, Reviewer, Stage,
    Value, Word, ZoneKind, ZoneSpec, accept, stream,
};

/// A limit whose zone may not be declared yet.
pub struct WrittenLimit {
    directive: Directive,
    zone: Word,
    pub block: Block,
    pub kind: ZoneKind,
    pub stage: Stage,
    max: Value<u64>,
    burst: Value<u64>,
    delay: u64,
    unit_delay: Nanos,
    queue: WrittenQueue,
    cost: Value<u64>,
    pub settle: Option<Value<u64>>,
    status: Option<u16>,
    dry_run: Value<bool>,
    peeks: bool,
}

const ANY: &[ZoneKind] = &ZoneKind::ALL;
const REFUSING: &[ZoneKind] = &[ZoneKind::Ban, ZoneKind::Req, ZoneKind::Conn, ZoneKind::Count, ZoneKind::Rules];
const COUNTING: &[ZoneKind] = &[ZoneKind::Req, ZoneKind::Conn, ZoneKind::Count, ZoneKind::Rules];
const REQ: &[ZoneKind] = &[ZoneKind::Req];
const CONN: &[ZoneKind] = &[ZoneKind::Conn];

/// Each parameter, after the kinds that have it.
#[rustfmt::skip]
const PARAMETERS: &[(&[ZoneKind], ParameterSpec<WrittenLimit>)] = &[
    (ANY, required(&["zone="], |limit, zone, _| {
        limit.zone = zone.value.clone();
        Ok(())
    })),
    (REFUSING, optional(&["phase="], |limit, phase, input| {
        limit.stage = match limit.block {
            Block::Http => phase.expect("phase", "\"accept\", \"access\", \"precontent\" or \"rewrite\"", parse_phase)?,
            Block::Stream => phase.expect("phase", "\"access\" or \"preread\"", parse_stream_phase)?,
        };
        if limit.stage == Stage::Accept && input.loader.is_in_location() {
            return Err(ConfigError::AcceptInLocation);
        }
        Ok(())
    })),
    (CONN, required(&["max="], |limit, max, input| {
        match max.value.is("auto") {
            true => limit.queue.bounds = Some(DEFAULT_BOUNDS),
            false => limit.max = max.compile(input, CONNECTIONS, |text| MAX.parse(text))?,
        }
        Ok(())
    })),
    (REQ, optional(&["burst="], |limit, burst, input| {
        limit.burst = burst.compile(input, "burst value", parse_burst)?;
        Ok(())
    })),
    (CONN, optional(&["burst="], |limit, burst, input| {
        limit.burst = burst.compile(input, "burst value", parse_max)?;
        Ok(())
    })),
    (&[ZoneKind::Bandwidth], optional(&["burst="], |limit, burst, input| {
        limit.burst = burst.compile(input, "burst size", |text| parse_size(text).map(|size| size as u64))?;
        Ok(())
    })),
    (REQ, optional(&["delay=", "nodelay"], |limit, delay, _| {
        limit.delay = if delay.word.is("nodelay") { NO_BOUND } else { delay.parse("delay value", parse_max)? };
        Ok(())
    })),
    (CONN, optional(&["unit_delay="], |limit, unit, _| {
        limit.unit_delay = unit.period("unit delay")?.length();
        Ok(())
    })),
    (COUNTING, optional(&["cost="], |limit, cost, input| {
        limit.cost = cost.compile(input, "cost", parse_max)?;
        Ok(())
    })),
    (COUNTING, optional(&["settle="], |limit, settle, input| {
        limit.settle = Some(settle.compile(input, "cost", parse_max)?);
        Ok(())
    })),
    (REFUSING, optional(&["status="], |limit, status, _| {
        limit.status = Some(status.expect("status", STATUS.form, parse_status)?);
        Ok(())
    })),
    (ANY, optional(&["dry_run=", "dry_run"], |limit, dry_run, input| {
        // A constant such as "false" would make a dry run, and so silently lift the limit.
        let parse = |text: &[u8]| choose(text, &[("on", true), ("1", true), ("off", false), ("0", false), ("", false)]);
        limit.dry_run = match dry_run.value.has_variables() {
            _ if dry_run.word.is("dry_run") => Value::Constant(true),
            true => Value::Variable(input.compile(&dry_run.value)?),
            false => Value::Constant(dry_run.expect("value", "\"on\", \"off\" or text with a variable", parse)?),
        };
        Ok(())
    })),
    (COUNTING, optional(&["peek"], |limit, _, _| {
        limit.peeks = true;
        Ok(())
    })),
];

/// What stock nginx's error calls a conn limit's `max`.
const CONNECTIONS: &str = "number of connections";

pub fn read(
    input: &mut Input<'_>,
    limits: &mut Vec<WrittenLimit>,
    level: &mut Level,
    kind: ZoneKind,
) -> Result<(), ConfigError> {
    let mut limit = WrittenLimit::new(input.directive.clone(), input.loader.block(), kind);
    // A session has no status to send, and no response whose latency could be measured.
    let only_in_http =
        |word: &&Word| limit.block == Block::Stream && (word.starts_with(b"status=") || word.is("max=auto"));
    if let Some(word) = input.directive.arguments.iter().find(only_in_http) {
        return Err(ConfigError::NotInStream(word.clone()));
    }
    match input.directive.arguments.as_slice() {
        [word] if word.is("off") => {
            let was_off = mem::replace(&mut level.is_off[kind as usize], true);
            return if was_off { Err(ConfigError::Duplicate(input.name())) } else { Ok(()) };
        }
        // This is stock's spelling: `limit_conn zone number`.
        [zone, max] if kind == ZoneKind::Conn && !zone.starts_with(b"zone=") && !max.contains(&b'=') => {
            let max = Parameter { word: max.clone(), value: max.clone() }.parse(CONNECTIONS, |text| MAX.parse(text))?;
            (limit.zone, limit.max, limit.stage) = (zone.clone(), Value::Constant(max), Stage::AfterWait);
        }
        words => {
            let table = PARAMETERS.iter().filter(|(kinds, _)| kinds.contains(&kind)).map(|(_, spec)| spec);
            let queue_table = queue::PARAMETERS.iter().filter(|_| kind == ZoneKind::Conn);
            let names = table.clone().flat_map(|spec| spec.names).chain(queue_table.clone().flat_map(|it| it.names));
            let parameters = Parameters::new(input.name(), words, names)?;
            parameters.apply(table, &mut limit, input)?;
            parameters.apply(queue_table, &mut limit.queue, input)?;
        }
    }
    if !level.add_limit(limits.len(), kind, &limit.zone, limit.stage) {
        return Err(ConfigError::DuplicateLimit(input.name(), limit.zone));
    }
    limits.push(limit);
    Ok(())
}

fn parse_phase(text: &[u8]) -> Option<Stage> {
    use Stage::{Accept, Access, PreContent, Rewrite};
    choose(text, &[("accept", Accept), ("rewrite", Rewrite), ("access", Access), ("precontent", PreContent)])
}

fn parse_stream_phase(text: &[u8]) -> Option<Stage> {
    choose(text, &[("access", Stage::Access), ("preread", Stage::PreContent)])
}

impl WrittenLimit {
    /// The limit with every parameter at its default.
    fn new(directive: Directive, block: Block, kind: ZoneKind) -> Self {
        Self {
            directive,
            zone: Word::new(""),
            block,
            kind,
            stage: Stage::Access,
            max: Value::Constant(0),
            burst: Value::Constant(0),
            delay: 0,
            unit_delay: DEFAULT_UNIT_DELAY,
            queue: WrittenQueue::default(),
            cost: Value::Constant(DEFAULT_COST),
            settle: None,
            status: None,
            dry_run: Value::Constant(false),
            peeks: false,
        }
    }

    pub fn position(&self) -> &Position {
        &self.directive.position
    }

    /// Joins the limit to its zone.
    pub fn resolve(self, zones: &Zones, reviewer: &dyn Reviewer) -> Result<LimitDirective, ConfigError> {
        let Self { directive, zone: name, kind, stage, max, burst, delay, unit_delay, queue, .. } = self;
        let Some((index, zone)) = zones.find(&name) else { return Err(ConfigError::Unknown("zone", name)) };
        if zone.spec.kind() != kind && kind != ZoneKind::Ban {
            return Err(ConfigError::WrongKind(directive.name, name, zone.spec.kind()));
        }
        conflicts::check(directive.arguments.iter().chain(&zone.written))?;

        let may_delay = delay < burst.constant().unwrap_or(NO_BOUND);
        let spec = match &zone.spec {
            _ if kind == ZoneKind::Ban => LimitSpec::Ban,
            ZoneSpec::Req { rate, .. } => match rate.constant().zip(burst.constant()) {
                Some((rate, burst)) => LimitSpec::Constant(Limit::Rate(RateLimit::new(rate, burst, delay))),
                None => LimitSpec::Rate { rate: rate.clone(), burst, delay },
            },
            ZoneSpec::Conn { .. } if queue.bounds.is_some() || queue.spec.is_some() => LimitSpec::Queued(QueuedLimit {
                max: queue.bounds.map_or(Max::Given(max), Max::Auto),
                queue: queue.spec,
            }),
            // With a burst, the unit delay changes from request to request.
            ZoneSpec::Conn { .. } => match max.constant().zip(burst.constant()) {
                Some((max, 0)) => LimitSpec::Constant(Limit::Concurrency(ConcurrencyLimit::new(max, 0, Nanos::ZERO))),
                _ => LimitSpec::Concurrency { max, burst, unit_delay },
            },
            ZoneSpec::Count { quota, .. } => match quota.constant() {
                Some(quota) => LimitSpec::Constant(Limit::Quota(quota)),
                None => LimitSpec::Quota(quota.clone()),
            },
            ZoneSpec::Rules { .. } => LimitSpec::Rules,
            ZoneSpec::Bandwidth { rate, .. } => LimitSpec::Bandwidth { rate: rate.clone(), burst },
        };
        let Self { cost, settle, status, dry_run, peeks, .. } = self;
        let position = directive.position;
        let limit = LimitDirective { zone: index, kind, stage, spec, cost, settle, status, dry_run, peeks, position };
        if stage == Stage::Accept {
            accept::check(&limit, zone, may_delay, reviewer)?;
        }
        stream::check(&limit, self.block, zone)?;
        Ok(limit)
    }
}
