//! From a location's directives to a request's checks: keys, and parameters with variables.

use limit_traffic_core::internal::{Limit, parse_count};
use limit_traffic_core::{Check, ConcurrencyLimit, Key, Mode, Rate, RateLimit};
use limit_traffic_redis::Digest;

use super::stored::{Source, Stored};
use super::{Applied, Failed, State, bans, plain, rules};
use crate::config::{Planned, Recipe, Shape, Use, Value, parse_burst, parse_max};
use crate::nginx::{Level, NoMemory, PoolVec, Request, Template};
use crate::zone::Zone;

/// Enough of a bad value to recognise it by.
const LOGGED_BYTES: usize = 64;

#[inline(always)]
pub fn checks<'r>(
    request: Request<'r>,
    state: &State<'r>,
    plan: &'static [Planned],
) -> Result<&'r mut [Applied<'r>], Failed> {
    let mut checks = request.pool().list(plan.len())?;
    for planned in plan {
        match &planned.plain {
            _ if state.has_applied(planned) => {}
            Some(plain) => plain::add_check(request, planned, plain, &mut checks)?,
            None => add_any(request, planned, &mut checks)?,
        }
    }
    Ok(checks.into_slice())
}

#[inline(never)]
fn add_any<'r>(
    request: Request<'r>,
    planned: &'static Planned,
    checks: &mut PoolVec<'r, Applied<'r>>,
) -> Result<(), Failed> {
    let added = match &planned.limit.zone.shape {
        Shape::Rules(book) => rules::add_checks(request, planned, book, checks),
        Shape::Req { key, .. } | Shape::Conn { key } | Shape::Count { key, .. } => {
            add_check(request, planned, key, checks)
        }
    };
    // A dry run fails no request.
    if planned.mode == Mode::Enforce { added } else { Ok(()) }
}

#[inline(always)]
pub fn key_text<'r>(request: Request<'r>, key: &Template) -> Result<&'r [u8], NoMemory> {
    let text = key.read(request)?;
    #[cfg(feature = "panic-test")]
    assert!(text != b"panic", "a test asked for a panic");
    Ok(text)
}

/// Adds none if the key is empty or the limit is `off`.
#[inline(always)]
fn add_check<'r>(
    request: Request<'r>,
    planned: &'static Planned,
    key: &Template,
    checks: &mut PoolVec<'r, Applied<'r>>,
) -> Result<(), Failed> {
    let text = key_text(request, key)?;
    if text.is_empty() {
        return Ok(());
    }
    let limit = match &planned.limit.recipe {
        Recipe::Constant(limit) => limit,
        recipe => match (Reader { request, limit: planned.limit }).limit(recipe)? {
            Some(limit) => request.pool().keep(limit)?,
            None => return Ok(()),
        },
    };
    let mut applied = Subject::new(planned.limit.zone, text).apply(
        request,
        planned,
        limit,
        cost_of(request, planned)?,
        planned.mode,
    )?;
    bans::apply(&mut applied);
    Ok(checks.push(applied)?)
}

#[inline]
pub fn cost_of(request: Request<'_>, planned: &'static Planned) -> Result<u64, Failed> {
    Reader { request, limit: planned.limit }.or_default("cost", &planned.limit.cost, 1, parse_count)
}

/// Who is limited in a zone.
#[derive(Clone, Copy)]
pub struct Subject<'r> {
    pub text: &'r [u8],
    key: Key,
    digest: Option<Digest>,
}

impl<'r> Subject<'r> {
    #[inline]
    pub fn new(zone: &Zone, text: &'r [u8]) -> Self {
        let (key, digest) = zone.identify(text);
        Self { text, key, digest }
    }

    #[inline(always)]
    pub fn apply(
        self,
        request: Request<'r>,
        planned: &'static Planned,
        limit: &'r Limit,
        cost: u64,
        mode: Mode,
    ) -> Result<Applied<'r>, NoMemory> {
        let zone = planned.limit.zone;
        let open =
            |(store, digest)| request.pool().keep(Stored { store, digest, source: Source::Open { has_waited: false } });
        Ok(Applied {
            check: Check::new(limit, zone.memory().table_of(limit), self.key).costing(cost).in_mode(mode),
            planned,
            text: self.text,
            stored: zone.store().zip(self.digest).map(open).transpose()?,
            rule: None,
        })
    }
}

/// Reads the parameters of one use for one request.
#[derive(Clone, Copy)]
struct Reader<'r> {
    request: Request<'r>,
    limit: &'static Use,
}

impl Reader<'_> {
    #[inline(never)]
    fn limit(self, recipe: &Recipe) -> Result<Option<Limit>, Failed> {
        Ok(match recipe {
            Recipe::Constant(limit) => Some(*limit),
            Recipe::Rules => None,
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
            log_invalid(self.request, self.limit, name, template, text);
            Failed
        })
    }
}

/// Logs the `text` that the parameter `name` got from its variables.
#[cold]
pub fn log_invalid(request: Request<'_>, limit: &Use, name: &str, template: &Template, text: &[u8]) {
    let text = text[..text.len().min(LOGGED_BYTES)].escape_ascii();
    let (source, zone) = (template.text, limit.zone.name);
    request.log().write(Level::Error, format_args!("invalid {name} \"{text}\" from \"{source}\" for zone \"{zone}\""));
}
