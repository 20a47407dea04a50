//! The directives that apply a zone's limit to requests.

use std::cell::Cell;

use limit_traffic_core::internal::{Limit, parse_count};
use limit_traffic_core::{ConcurrencyLimit, Nanos, Quota, Rate, RateLimit};

use super::parameters::{Parameter, Parameters, Value, parse_burst, parse_max, parse_status};
use super::{ConfigError, Kind, LocationConf, MainConf, Shape, conflicts};
use crate::nginx::{Conf, Position, Template, Word};
use crate::zone::Zone;

const OPTIONS: &[&str] = &["zone=", "cost=", "settle=", "status=", "dry_run", "phase="];
const DEFAULT_UNIT_DELAY: Nanos = Nanos::from_millis(500);

/// The decisions that a request can go through, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Rewrite,
    Access,
    /// Still in the access phase: conn limits in stock's spelling, which keep stock's order.
    AfterWait,
    PreContent,
}

impl Step {
    pub const ALL: [Self; 4] = [Self::Rewrite, Self::Access, Self::AfterWait, Self::PreContent];

    /// The step that names its phase.
    pub fn phase(self) -> Self {
        if self == Self::AfterWait { Self::Access } else { self }
    }
}

/// How a request gets its limit.
pub enum Recipe {
    Constant(Limit),
    Rate {
        rate: &'static Value<Rate>,
        burst: Value<u64>,
        delay: u64,
    },
    Concurrency {
        max: Value<u64>,
        burst: Value<u64>,
    },
    Quota {
        quota: &'static Quota,
        limit: &'static Template,
    },
    /// Each rule that matches brings its own.
    Rules,
}

/// One `limit_traffic_req`, `_conn`, `_count` or `_rules` directive.
pub struct Use {
    pub zone: &'static Zone,
    pub kind: Kind,
    pub step: Step,
    pub recipe: Recipe,
    pub cost: Value<u64>,
    pub settle: Option<Value<u64>>,
    pub status: Option<u16>,
    pub dry_run: bool,
    /// The adaptive wait of a conn limit. Each worker has its own.
    pub unit_delay: Cell<Nanos>,
    /// When this worker may next log an invalid `settle`.
    pub next_settle_error: Cell<Nanos>,
    pub needs_log_phase: bool,
}

/// A use whose zone may not be known yet.
pub struct WrittenUse {
    pub position: Position,
    directive: Word,
    words: Vec<Word>,
    zone: Word,
    kind: Kind,
    step: Step,
    max: Value<u64>,
    burst: Value<u64>,
    delay: u64,
    unit_delay: Nanos,
    cost: Value<u64>,
    settle: Option<Value<u64>>,
    status: Option<u16>,
    dry_run: bool,
}

pub fn read_use(conf: &Conf, main: &mut MainConf, location: &mut LocationConf, kind: Kind) -> Result<(), ConfigError> {
    let (directive, words) = conf.words();
    let written = match words.as_slice() {
        [word] if word.is("off") => return location.switch_off(directive, kind),
        [zone, max] if kind == Kind::Conn && !zone.0.starts_with(b"zone=") && !max.0.contains(&b'=') => WrittenUse {
            step: Step::AfterWait,
            max: Value::Constant(read_max(Parameter { word: *max, value: *max })?),
            ..WrittenUse::plain(conf, kind, *zone)
        },
        _ => read_parameters(conf, kind, &Parameters::new(directive, &words, &[OPTIONS, own_parameters(kind)])?)?,
    };
    let is_same = |other: &WrittenUse| other.zone == written.zone && other.step.phase() == written.step.phase();
    if location.uses.iter().any(|index| is_same(&main.written[*index])) {
        return Err(ConfigError::DuplicateUse(directive, written.zone));
    }
    location.uses.push(main.written.len());
    main.written.push(written);
    Ok(())
}

fn own_parameters(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Req => &["burst=", "nodelay", "delay="],
        Kind::Conn => &["max=", "burst=", "unit_delay="],
        Kind::Count | Kind::Rules => &[],
    }
}

fn read_parameters(conf: &Conf, kind: Kind, parameters: &Parameters) -> Result<WrittenUse, ConfigError> {
    let plain = WrittenUse::plain(conf, kind, parameters.require("zone=")?.value);
    let number = |name: &str, what: &'static str, parse: fn(&[u8]) -> Option<u64>| {
        parameters.read(name, |parameter| parameter.compile(conf, |constant| constant.parse(what, parse)))
    };
    let phases = "\"access\", \"precontent\" or \"rewrite\"";
    Ok(WrittenUse {
        step: parameters.read("phase=", |phase| phase.expect("phase", phases, parse_phase))?.unwrap_or(plain.step),
        max: if kind == Kind::Conn { parameters.require("max=")?.compile(conf, read_max)? } else { plain.max },
        burst: number("burst=", "burst value", if kind == Kind::Req { parse_burst } else { parse_max })?
            .unwrap_or(plain.burst),
        delay: match parameters.last_of(&["delay=", "nodelay"]) {
            Some(delay) if delay.word.is("nodelay") => u64::MAX,
            Some(delay) => delay.parse("delay value", parse_max)?,
            None => plain.delay,
        },
        unit_delay: parameters
            .read("unit_delay=", |unit| Ok(unit.period("unit delay")?.length()))?
            .unwrap_or(plain.unit_delay),
        cost: number("cost=", "cost", parse_max)?.unwrap_or(plain.cost),
        settle: number("settle=", "cost", parse_max)?,
        status: parameters.read("status=", |status| status.expect("status", "between 400 and 599", parse_status))?,
        dry_run: parameters.get("dry_run").is_some(),
        ..plain
    })
}

fn read_max(max: Parameter) -> Result<u64, ConfigError> {
    max.parse("number of connections", |text| parse_count(text).filter(|max| (1..=1_000_000).contains(max)))
}

fn parse_phase(text: &[u8]) -> Option<Step> {
    match text {
        b"rewrite" => Some(Step::Rewrite),
        b"access" => Some(Step::Access),
        b"precontent" => Some(Step::PreContent),
        _ => None,
    }
}

impl WrittenUse {
    /// The directive with every option at its default.
    fn plain(conf: &Conf, kind: Kind, zone: Word) -> Self {
        let (directive, words) = conf.words();
        Self {
            position: conf.position(),
            directive,
            words,
            zone,
            kind,
            step: Step::Access,
            max: Value::Constant(0),
            burst: Value::Constant(0),
            delay: 0,
            unit_delay: DEFAULT_UNIT_DELAY,
            cost: Value::Constant(1),
            settle: None,
            status: None,
            dry_run: false,
        }
    }

    pub fn resolve(self, main: &MainConf) -> Result<Use, ConfigError> {
        let zone = main.zone(self.zone.0).ok_or(ConfigError::Unknown("zone", self.zone))?;
        if zone.shape.kind() != self.kind {
            return Err(ConfigError::WrongKind(self.directive, self.zone, zone.shape.kind()));
        }
        conflicts::check(&[self.words.as_slice(), &zone.options.written].concat())?;

        let recipe = match &zone.shape {
            Shape::Req { rate, .. } => match rate.constant().zip(self.burst.constant()) {
                Some((rate, burst)) => Recipe::Constant(Limit::Rate(RateLimit::new(rate, burst, self.delay))),
                None => Recipe::Rate { rate, burst: self.burst, delay: self.delay },
            },
            // With a burst, the unit delay changes from request to request.
            Shape::Conn { .. } => match self.max.constant().zip(self.burst.constant()) {
                Some((max, 0)) => Recipe::Constant(Limit::Concurrency(ConcurrencyLimit::new(max, 0, Nanos::ZERO))),
                _ => Recipe::Concurrency { max: self.max, burst: self.burst },
            },
            Shape::Count { quota, limit: Some(limit), .. } => Recipe::Quota { quota, limit },
            Shape::Count { quota, limit: None, .. } => Recipe::Constant(Limit::Quota(*quota)),
            Shape::Rules(_) => Recipe::Rules,
        };
        Ok(Use {
            zone,
            kind: self.kind,
            step: self.step,
            recipe,
            needs_log_phase: matches!(self.kind, Kind::Conn | Kind::Rules) || self.settle.is_some(),
            cost: self.cost,
            settle: self.settle,
            status: self.status,
            dry_run: self.dry_run,
            unit_delay: Cell::new(self.unit_delay),
            next_settle_error: Cell::new(Nanos::ZERO),
        })
    }
}
