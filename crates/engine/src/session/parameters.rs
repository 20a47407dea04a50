//! Reading the parameters that have variables.

use limit_traffic_config::{Expression, LimitSpec, LogLevel, Max, QueuedLimit, QuotaSpec, Value};
use limit_traffic_core::internal::parameters::{QUEUE, parse_bandwidth, parse_burst, parse_max, parse_priority};
use limit_traffic_core::internal::{Anchor, Arrival, Bandwidth, Limit, parse_count, parse_size};
use limit_traffic_core::{ConcurrencyLimit, Key, Mode, Nanos, Quota, Rate, RateLimit};

use crate::arena::NoMemory;
use crate::host::Host;
use crate::names;
use crate::plan::PlanEntry;

/// Enough of a bad value to recognise it by.
const LOGGED_BYTES: usize = 64;

/// The request gets a 500, and the log has the reason.
pub struct Failed;

impl From<NoMemory> for Failed {
    fn from(_: NoMemory) -> Self {
        Self
    }
}

/// One directive's parameters, for one request.
#[derive(Clone, Copy)]
pub struct Parameters<'e, H> {
    pub host: H,
    pub entry: &'e PlanEntry,
}

impl<'r, H: Host<'r>> Parameters<'_, H> {
    /// Whether the limit is enforced for this request.
    pub fn mode(self) -> Result<Mode, Failed> {
        let dry_run = self.entry.directive.config.dry_run.expression().map(|it| self.host.evaluate(it)).transpose()?;
        Ok(if matches!(dry_run, None | Some(b"" | b"0" | b"off")) { self.entry.settings.mode } else { Mode::Trial })
    }

    /// `None` if the limit is `off`.
    pub fn limit(self, key: Key, mode: Mode) -> Result<Option<Limit>, Failed> {
        let directive = &self.entry.directive;
        Ok(match &directive.config.spec {
            LimitSpec::Constant(limit) => Some(*limit),
            LimitSpec::Rules | LimitSpec::Ban | LimitSpec::Bandwidth { .. } => None,
            LimitSpec::Rate { rate, burst, delay } => {
                let Some(rate) = self.unless_off("rate", rate, |text| Rate::parse(text))? else { return Ok(None) };
                Some(Limit::Rate(RateLimit::new(rate, self.or_default("burst", burst, 0, parse_burst)?, *delay)))
            }
            LimitSpec::Concurrency { max, burst, .. } => {
                let Some(max) = self.unless_off("max", max, parse_max)? else { return Ok(None) };
                let burst = self.or_default("burst", burst, 0, parse_max)?;
                Some(Limit::Concurrency(ConcurrencyLimit::new(max, burst, directive.unit_delay.get())))
            }
            LimitSpec::Queued(limit) => {
                let Some(max) = self.queued_max(limit, key)? else { return Ok(None) };
                // A dry run cannot wait, so it counts those who would as a burst.
                let burst = if mode == Mode::Enforce { 0 } else { self.room(limit)? };
                Some(Limit::Concurrency(ConcurrencyLimit::new(max, burst, Nanos::MILLISECOND)))
            }
            LimitSpec::Quota(spec) => self.quota(spec)?.map(Limit::Quota),
        })
    }

    /// `None` if the rate is `off`.
    pub fn bandwidth(self) -> Result<Option<Bandwidth>, Failed> {
        let LimitSpec::Bandwidth { rate, burst } = &self.entry.directive.config.spec else { return Ok(None) };
        let Some(rate) = self.unless_off("rate", rate, parse_bandwidth)? else { return Ok(None) };
        let burst = self.or_default("burst", burst, 0, |text| parse_size(text).map(|size| size as u64))?;
        Ok(Some(Bandwidth::new(rate, burst)))
    }

    pub fn cost(self) -> Result<u64, Failed> {
        if self.entry.peeks() {
            return Ok(0);
        }
        self.or_default("cost", &self.entry.directive.config.cost, 1, parse_count)
    }

    /// What the request tells the queue of `limit`.
    pub fn arrival(self, limit: &QueuedLimit, key: Key, max: u64) -> Result<Arrival, Failed> {
        let queue = limit.queue.as_ref();
        let fair = queue.and_then(|queue| queue.fair.as_ref()).map(|fair| self.host.evaluate(fair)).transpose()?;
        Ok(Arrival {
            key,
            max,
            follows_max: limit.bounds().is_some(),
            room: self.room(limit)?,
            priority: queue.map_or(Ok(0), |queue| self.or_default("priority", &queue.priority, 0, parse_priority))?,
            client: self.entry.zone.backend.local().counts.key(fair.unwrap_or_default()),
            order: queue.map(|queue| queue.order).unwrap_or_default(),
            token: self.host.token(),
        })
    }

    /// `None` if the limit is `off`, or the `distinct` value is empty.
    fn quota(self, spec: &QuotaSpec) -> Result<Option<Quota>, Failed> {
        let (zone, mut quota, mut calendar) = (&self.entry.zone, spec.quota, spec.quota.calendar());
        if let Some(distinct) = spec.distinct.as_ref().filter(|_| !self.entry.peeks()) {
            match names::spelling(&zone.config, self.host.evaluate(distinct)?, self.host.arena())? {
                [] => return Ok(None),
                value => quota = quota.for_value(zone.backend.identify_value(value)),
            }
        }
        if let Some(limit) = &spec.limit {
            let Some(limited) = self.read("limit", limit, b"off", |text| quota.with_limit(parse_count(text)?))? else {
                return Ok(None);
            };
            quota = limited;
        }
        if let Some((name, zones)) = &spec.time_zone {
            calendar.time_zone = self.read("time zone", name, b"", |name| zones.find(name))?;
        }
        if let Some(anchor) = &spec.anchor {
            calendar.anchor = self.read("anchor", anchor, b"", Anchor::parse)?;
        }
        Ok(Some(quota.with_calendar(calendar)))
    }

    fn queued_max(self, limit: &QueuedLimit, key: Key) -> Result<Option<u64>, Failed> {
        match &limit.max {
            Max::Given(max) => self.unless_off("max", max, parse_max),
            Max::Auto(bounds) => Ok(self.entry.zone.queues.as_ref().map(|zone| zone.estimates.max(key, *bounds))),
        }
    }

    fn room(self, limit: &QueuedLimit) -> Result<u64, Failed> {
        limit.queue.as_ref().map_or(Ok(0), |queue| self.or_default("queue", &queue.room, 0, |text| QUEUE.parse(text)))
    }

    fn unless_off<T: Copy>(
        self,
        name: &str,
        value: &Value<T>,
        parse: fn(&[u8]) -> Option<T>,
    ) -> Result<Option<T>, Failed> {
        match value {
            Value::Constant(constant) => Ok(Some(*constant)),
            Value::Variable(expression) => self.read(name, expression, b"off", parse),
        }
    }

    fn or_default<T: Copy>(
        self,
        name: &str,
        value: &Value<T>,
        default: T,
        parse: fn(&[u8]) -> Option<T>,
    ) -> Result<T, Failed> {
        match value {
            Value::Constant(constant) => Ok(*constant),
            Value::Variable(expression) => Ok(self.read(name, expression, b"", parse)?.unwrap_or(default)),
        }
    }

    /// `None` if the text is `none`. Any other that does not parse fails the request, so that a gap
    /// in a `map` never lifts a limit.
    fn read<T>(
        self,
        name: &str,
        expression: &Expression,
        none: &[u8],
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<Option<T>, Failed> {
        let text = self.host.evaluate(expression)?;
        if text == none {
            return Ok(None);
        }
        parse(text).map(Some).ok_or_else(|| {
            self.log_invalid(name, expression, text);
            Failed
        })
    }

    /// Logs the `text` that the parameter `name` got from its variables.
    pub fn log_invalid(self, name: &str, expression: &Expression, text: &[u8]) {
        let text = text[..text.len().min(LOGGED_BYTES)].escape_ascii();
        let (source, zone) = (&expression.text, &self.entry.zone.config.name);
        self.host.log(LogLevel::Error, format_args!("invalid {name} \"{text}\" from \"{source}\" for zone \"{zone}\""));
    }
}
