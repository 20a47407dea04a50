//! A limit: the parameters of its directive, with the same ranges and conflicts.

use std::cell::Cell;

use limit_traffic_core::internal::parameters::{self, COUNT_JSON_FORM, DEFAULT_UNIT_DELAY, NO_BOUND, Range};
use limit_traffic_core::internal::{Anchor, Calendar, Limit, load_time_zone};
use limit_traffic_core::{Algorithm, ConcurrencyLimit, Period, Quota, Rate, RateLimit};
use serde_json::Value;

use super::cursor::Cursor;
use super::token::Token;
use crate::bounds::MAX_LIMITS;
use crate::draft::{DraftLimit, NAME_FORM, is_name, object};
use crate::error::{Cause, Fault, Shown};
use crate::{BurstDelay, RuleLimit};

const FIELDS: &[&str] = &[
    "rate",
    "burst",
    "nodelay",
    "delay",
    "max",
    "unit_delay",
    "limit",
    "window",
    "algorithm",
    "time_zone",
    "anchor",
    "counter",
    "cost",
    "status",
    "dry_run",
];
const MONTH_OR_MINUTE: &str = "in lower case, with \"m\" for minutes and \"M\" only for months";

/// The fields of one limit. Each is removed as it is used, so one that is left belongs to another kind.
pub struct Parameters {
    at: usize,
    unused: Vec<(&'static str, Token)>,
    /// In one order and spelling.
    used: Vec<(&'static str, Value)>,
}

impl Parameters {
    pub fn new(at: usize, fields: Vec<(&'static str, Token)>) -> Self {
        Self { at, unused: fields, used: Vec::new() }
    }

    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self, Fault> {
        let mut fields = cursor.object("limit")?.with_fields("a limit", FIELDS);
        let mut tokens = Vec::new();
        while let Some(field) = fields.next(cursor)? {
            tokens.push((field, scalar(cursor, field)?));
        }
        Ok(Self::new(fields.at(), tokens))
    }

    /// Compiles the limit, and adds it to the others of its rule.
    pub fn add_to(self, limits: &mut Vec<DraftLimit>) -> Result<(), Fault> {
        let at = self.at;
        if limits.len() == MAX_LIMITS {
            return Err(Cause::TooMany(MAX_LIMITS, "limits in a rule").at(at));
        }
        let new = self.compile()?;
        let limit = new.compiled.limit;
        let is_twin = |other: &RuleLimit| other.limit.tag() == limit.tag() && other.counter == new.compiled.counter;
        if let Some(twin) = limits.iter().position(|other| is_twin(&other.compiled)) {
            let same = match limit {
                Limit::Rate(_) => "rate",
                Limit::Concurrency(_) => "kind",
                Limit::Quota(_) => "window and algorithm",
            };
            return Err(Cause::SharedCount(twin + 1, limits.len() + 1, same).at(at));
        }
        limits.push(new);
        Ok(())
    }

    fn compile(mut self) -> Result<DraftLimit, Fault> {
        let kind = ["rate", "max", "limit", "window"].into_iter().find(|kind| self.find(kind).is_some());
        let kind = kind.ok_or_else(|| Cause::NoKind.at(self.at))?;
        let (limit, burst_delay) = match kind {
            "rate" => (self.rate()?, None),
            "max" => self.concurrency()?,
            _ => (self.quota()?, None),
        };
        if !limit.takes_cost() {
            self.refuse("cost", if kind == "max" { kind } else { "log" })?;
        }
        let counter = match limit {
            Limit::Quota(_) => self.take("counter", NAME_FORM, |token| {
                token.value.as_str().filter(|name| is_name(name)).map(|name| (name.into(), name.into()))
            })?,
            _ => None,
        };
        let cost = self.count("cost")?;
        let status = self.number("status", parameters::STATUS)?.map(|status| status as u16);
        let dry_run = self.flag("dry_run")?;
        if let Some((stray, _)) = self.unused.first() {
            self.refuse(stray, kind)?;
        }
        let json = object(self.used.iter().map(|(field, value)| (*field, value)));
        Ok(DraftLimit { compiled: RuleLimit { limit, cost, status, dry_run, counter, burst_delay }, json })
    }

    fn rate(&mut self) -> Result<Limit, Fault> {
        let rate = self.word("rate", parameters::RATE_FORM, |word| Rate::parse(word))?;
        let rate = self.required("rate", rate)?;
        let burst = self.take("burst", parameters::BURST_JSON_FORM, |token| match token.count() {
            Some(burst) => Some((burst, burst.into())),
            None => token.word().filter(|word| word == parameters::UNLIMITED).map(|word| (NO_BOUND, word.into())),
        })?;
        let delay = if self.flag("nodelay")? {
            // Of the directive's two the last counts, but an object's fields have no order.
            self.refuse("delay", "nodelay")?;
            NO_BOUND
        } else {
            self.count("delay")?.unwrap_or(0)
        };
        Ok(Limit::Rate(RateLimit::new(rate, burst.unwrap_or(0), delay)))
    }

    fn concurrency(&mut self) -> Result<(Limit, Option<BurstDelay>), Fault> {
        let max = self.number("max", parameters::MAX)?;
        let max = self.required("max", max)?;
        let burst = self.count("burst")?.unwrap_or(0);
        let unit_delay = self.period("unit_delay")?.map_or(DEFAULT_UNIT_DELAY, Period::length);
        let burst_delay = (burst > 0).then(|| BurstDelay { max, burst, unit_delay: Cell::new(unit_delay) });
        Ok((Limit::Concurrency(ConcurrencyLimit::new(max, burst, unit_delay)), burst_delay))
    }

    fn quota(&mut self) -> Result<Limit, Fault> {
        let named = self.find("algorithm").and_then(|token| Algorithm::parse(token.word()?));
        let algorithm = named.unwrap_or_default();
        let limit = self.number("limit", parameters::limit(algorithm))?;
        let window = self.period("window")?;
        self.word("algorithm", parameters::ALGORITHM_FORM, |_| named)?;
        let quota = Quota::new(self.required("limit", limit)?, self.required("window", window)?, algorithm);
        let quota = self.required("limit", quota)?;
        Ok(Limit::Quota(quota.with_calendar(self.calendar(algorithm)?)))
    }

    /// As in the directive, an empty value is the default.
    fn calendar(&mut self, algorithm: Algorithm) -> Result<Calendar, Fault> {
        if algorithm != Algorithm::Aligned {
            self.refuse("time_zone", algorithm.name())?;
            self.refuse("anchor", algorithm.name())?;
        }
        let time_zone = self.text("time_zone", parameters::TIME_ZONE_FORM, |name| match name {
            "" => Some(None),
            _ => load_time_zone(name.as_bytes()).map(Some),
        })?;
        let anchor = self.text("anchor", parameters::ANCHOR_FORM, |date| match date {
            "" => Some(None),
            _ => Anchor::parse(date.as_bytes()).map(Some),
        })?;
        Ok(Calendar { time_zone: time_zone.flatten(), anchor: anchor.flatten() })
    }

    fn find(&self, field: &str) -> Option<&Token> {
        self.unused.iter().find(|(name, _)| *name == field).map(|(_, token)| token)
    }

    fn required<T>(&self, field: &'static str, value: Option<T>) -> Result<T, Fault> {
        value.ok_or_else(|| Cause::Missing("this limit", field).at(self.at))
    }

    fn refuse(&self, field: &str, because_of: &str) -> Result<(), Fault> {
        let conflict = |token: &Token| Cause::Conflict(Shown::text(field), Shown::text(because_of)).at(token.at);
        self.find(field).map(conflict).map_or(Ok(()), Err)
    }

    /// `read` gives the field's value, and its spelling for the rule's JSON.
    fn take<T>(
        &mut self,
        field: &'static str,
        form: &'static str,
        read: impl FnOnce(&Token) -> Option<(T, Value)>,
    ) -> Result<Option<T>, Fault> {
        let Some(index) = self.unused.iter().position(|(name, _)| *name == field) else { return Ok(None) };
        let (value, spelling) = self.unused.remove(index).1.expect(field, form, read)?;
        self.used.push((field, spelling));
        Ok(Some(value))
    }

    fn count(&mut self, field: &'static str) -> Result<Option<u64>, Fault> {
        self.take(field, COUNT_JSON_FORM, |token| token.count().map(|number| (number, number.into())))
    }

    fn number(&mut self, field: &'static str, range: Range) -> Result<Option<u64>, Fault> {
        let read = |token: &Token| token.count().filter(|number| range.contains(*number));
        self.take(field, range.json_form, |token| read(token).map(|number| (number, number.into())))
    }

    fn word<T>(
        &mut self,
        field: &'static str,
        form: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        let form = if self.find(field).is_some_and(Token::has_doubtful_month) { MONTH_OR_MINUTE } else { form };
        self.take(field, form, |token| token.word().and_then(|word| Some((parse(&word)?, word.into()))))
    }

    /// A string whose letter case is kept.
    fn text<T>(
        &mut self,
        field: &'static str,
        form: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        self.take(field, form, |token| token.value.as_str().map(str::trim).and_then(|it| Some((parse(it)?, it.into()))))
    }

    fn period(&mut self, field: &'static str) -> Result<Option<Period>, Fault> {
        self.word(field, parameters::PERIOD_JSON_FORM, |word| Period::parse(word))
    }

    fn flag(&mut self, field: &'static str) -> Result<bool, Fault> {
        let flag = self.take(field, "true or false", |token| token.value.as_bool().map(|flag| (flag, flag.into())))?;
        Ok(flag == Some(true))
    }
}

/// A value that can be put aside until its object has ended.
pub fn scalar(cursor: &mut Cursor<'_>, field: &'static str) -> Result<Token, Fault> {
    let token = cursor.token()?;
    if token.value.is_array() || token.value.is_object() {
        return Err(token.invalid(field, "a single value"));
    }
    Ok(token)
}
