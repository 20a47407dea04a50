//! From a location's directives to a request's checks: keys, and parameters with variables.

use limit_traffic_core::internal::{Limit, parse_count};
use limit_traffic_core::{Check, ConcurrencyLimit, Mode, Rate, RateLimit};
use limit_traffic_redis::Digest;

use super::stored::{Source, Stored};
use super::{Applied, Failed, State, bans};
use crate::config::{Planned, Recipe, Step, Use, Value, parse_burst, parse_max};
use crate::nginx::{Level, Request, Template};

/// Enough of a bad value to recognise it by.
const LOGGED_BYTES: usize = 64;

#[inline]
pub fn checks<'r>(request: Request<'r>, state: &State<'r>, step: Step) -> Result<&'r mut [Applied<'r>], Failed> {
    let plan = request.location().plan(step);
    let mut checks = request.pool().list(plan.len())?;
    for planned in plan.iter().filter(|planned| !state.has_applied(step, planned.limit.kind)) {
        match evaluate(request, planned) {
            Ok(Some(applied)) => checks.push(applied)?,
            Err(failed) if planned.mode == Mode::Enforce => return Err(failed),
            // A dry run fails no request.
            Ok(None) | Err(_) => {}
        }
    }
    Ok(checks.into_slice())
}

/// `None` if the key is empty or the limit is `off`.
#[inline(always)]
fn evaluate<'r>(request: Request<'r>, planned: &'static Planned) -> Result<Option<Applied<'r>>, Failed> {
    let reader = Reader { request, limit: planned.limit };
    let zone = planned.limit.zone;
    let text = zone.shape.key().read(request)?;
    if text.is_empty() {
        return Ok(None);
    }
    #[cfg(feature = "panic-test")]
    assert!(text != b"panic", "a test asked for a panic");

    let limit = match &planned.limit.recipe {
        Recipe::Constant(limit) => limit,
        recipe => match reader.limit(recipe)? {
            Some(limit) => request.pool().keep(limit)?,
            None => return Ok(None),
        },
    };
    let memory = zone.memory();
    let (key, stored) = match zone.store() {
        None => (memory.counts.key(text), None),
        Some(store) => {
            let stored = Stored { store, digest: Digest::of(text), source: Source::Open { has_waited: false } };
            (zone.key_of(stored.digest), Some(request.pool().keep(stored)?))
        }
    };
    let check = Check::new(limit, memory.table_of(limit), key).costing(reader.cost()?).in_mode(planned.mode);
    let mut applied = Applied { check, planned, stored };
    bans::apply(&mut applied);
    Ok(Some(applied))
}

/// Reads the parameters of one use for one request.
#[derive(Clone, Copy)]
struct Reader<'r> {
    request: Request<'r>,
    limit: &'static Use,
}

impl Reader<'_> {
    #[inline]
    fn cost(self) -> Result<u64, Failed> {
        self.or_default("cost", &self.limit.cost, 1, parse_count)
    }

    #[inline(never)]
    fn limit(self, recipe: &Recipe) -> Result<Option<Limit>, Failed> {
        Ok(match recipe {
            Recipe::Constant(limit) => Some(*limit),
            Recipe::Rate { rate, burst, delay } => {
                let Some(rate) = self.unless_off("rate", rate, |text| Rate::parse(text))? else { return Ok(None) };
                Some(Limit::Rate(RateLimit::new(rate, self.or_default("burst", burst, 0, parse_burst)?, *delay)))
            }
            Recipe::Concurrency { max, burst } => {
                let Some(max) = self.unless_off("max", max, parse_max)? else { return Ok(None) };
                let burst = self.or_default("burst", burst, 0, parse_max)?;
                Some(Limit::Concurrency(ConcurrencyLimit::new(max, burst, self.limit.unit_delay.get())))
            }
            Recipe::Quota { quota, limit } => {
                self.read("limit", limit, b"off", |text| quota.with_limit(parse_count(text)?))?.map(Limit::Quota)
            }
        })
    }

    fn unless_off<T: Copy>(
        self,
        name: &str,
        value: &Value<T>,
        parse: fn(&[u8]) -> Option<T>,
    ) -> Result<Option<T>, Failed> {
        match value {
            Value::Constant(constant) => Ok(Some(*constant)),
            Value::Variable(template) => self.read(name, template, b"off", parse),
        }
    }

    #[inline]
    fn or_default(
        self,
        name: &str,
        value: &Value<u64>,
        default: u64,
        parse: fn(&[u8]) -> Option<u64>,
    ) -> Result<u64, Failed> {
        match value {
            Value::Constant(constant) => Ok(*constant),
            Value::Variable(template) => Ok(self.read(name, template, b"", parse)?.unwrap_or(default)),
        }
    }

    /// `None` if the text is `none`. Any other that does not parse fails the request, so that a gap
    /// in a `map` never lifts a limit.
    #[inline(never)]
    fn read<T>(
        self,
        name: &str,
        template: &Template,
        none: &[u8],
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<Option<T>, Failed> {
        let text = template.read(self.request)?;
        if text == none {
            return Ok(None);
        }
        parse(text).map(Some).ok_or_else(|| {
            let text = text[..text.len().min(LOGGED_BYTES)].escape_ascii();
            let (source, zone) = (template.text, self.limit.zone.name);
            let message = format_args!("invalid {name} \"{text}\" from \"{source}\" for zone \"{zone}\"");
            self.request.log().write(Level::Error, message);
            Failed
        })
    }
}
