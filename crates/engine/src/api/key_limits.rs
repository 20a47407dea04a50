//! The limits that a key has, as far as the API can know them without a request.

use limit_traffic_config::{QuotaSpec, ZoneSpec};
use limit_traffic_core::internal::parameters::{self, ANCHOR_FORM, TIME_ZONE_FORM};
use limit_traffic_core::internal::{Anchor, Limit, Query};
use limit_traffic_core::{ConcurrencyLimit, Nanos, Rate, RateLimit, Usage};
use limit_traffic_rules::RuleLimit;
use serde_json::{Value, json};

use super::call::Call;
use super::reply::{Fault, seconds};
use super::subject::Subject;
use crate::backend::KeyId;

/// One of a key's limits.
#[derive(Clone)]
pub struct KeyLimit {
    pub limit: Limit,
    /// The key that it counts under.
    pub id: KeyId,
    pub is_chargeable: bool,
    /// False where only a variable tells when a new window would end.
    pub has_calendar: bool,
    /// False where only the use or a variable tells how much is allowed.
    is_bounded: bool,
    counter: Option<Box<str>>,
}

impl KeyLimit {
    /// Takes the parameters that stand for the zone's variables.
    pub fn read_all(call: &mut Call, subject: &Subject) -> Result<Vec<Self>, Fault> {
        let unbounded = |limit| Self::new(limit, subject.id, false);
        Ok(match &call.zone.config.spec {
            ZoneSpec::Req { rate, .. } => {
                let rate = rate.constant().or_else(|| call.query.take("rate").and_then(Rate::parse));
                let rate =
                    rate.ok_or(Fault::bad("the zone's rate is a variable, so \"rate\" must be one such as 10r/s"))?;
                vec![unbounded(Limit::Rate(RateLimit::new(rate, u64::MAX, u64::MAX)))]
            }
            ZoneSpec::Conn { .. } => {
                vec![unbounded(Limit::Concurrency(ConcurrencyLimit::new(u64::MAX, 0, Nanos::ZERO)))]
            }
            ZoneSpec::Count { quota, .. } => vec![Self::of_quota(quota, subject.id, &mut call.query)?],
            ZoneSpec::Bandwidth { .. } => Vec::new(),
            ZoneSpec::Rules { .. } => {
                let (version, rule) = subject.rule.as_ref().ok_or(Fault::bad("\"rule\" is needed beside \"id\""))?;
                let of_rule = |own: &RuleLimit| {
                    let counter = own.counter.as_ref().map(|name| subject.counter(&call.zone, name)).transpose()?;
                    let limit = Self::new(own.limit, counter.unwrap_or(subject.id), true);
                    let is_chargeable = limit.is_chargeable && own.cost.is_none();
                    Ok(Self { is_chargeable, counter: own.counter.clone(), ..limit })
                };
                version.rules.all()[*rule].limits.iter().map(of_rule).collect::<Result<_, Fault>>()?
            }
        })
    }

    fn new(limit: Limit, id: KeyId, is_bounded: bool) -> Self {
        Self { limit, id, is_chargeable: limit.takes_cost(), has_calendar: true, is_bounded, counter: None }
    }

    fn of_quota(spec: &QuotaSpec, id: KeyId, query: &mut Query) -> Result<Self, Fault> {
        let (mut quota, mut calendar, mut has_calendar) = (spec.quota, spec.quota.calendar(), true);
        let (range, mut is_bounded) = (parameters::limit(quota.algorithm()), true);
        if spec.limit.is_some() {
            let given = read(query, "limit", range.form, |text| range.parse(text))?;
            (quota, is_bounded) = (quota.with_limit(given.unwrap_or(range.most)).unwrap_or(quota), given.is_some());
        }
        if let Some((_, zones)) = &spec.time_zone {
            let given = read(query, "time_zone", TIME_ZONE_FORM, or_default(|name| zones.find(name)))?;
            (calendar.time_zone, has_calendar) = (given.flatten(), given.is_some());
        }
        if spec.anchor.is_some() {
            let given = read(query, "anchor", ANCHOR_FORM, or_default(Anchor::parse))?;
            (calendar.anchor, has_calendar) = (given.flatten(), has_calendar && given.is_some());
        }
        Ok(Self { has_calendar, ..Self::new(Limit::Quota(quota.with_calendar(calendar)), id, is_bounded) })
    }

    pub fn describe(&self, usage: Usage) -> Value {
        let allowance = self.limit.allowance(usage, 0);
        let mut state = match self.limit {
            Limit::Rate(rate) => {
                json!({ "kind": "req", "used": rate.excess(usage) as f64 / 1000.0, "reset": seconds(usage.ends_in) })
            }
            Limit::Concurrency(_) => json!({ "kind": "conn", "used": usage.count }),
            Limit::Quota(quota) => json!({
                "kind": "count", "window": quota.window().to_string(), "used": quota.used(usage),
                "reset": allowance.filter(|_| self.has_calendar || usage.count > 0).and_then(|it| it.reset).map(seconds),
            }),
        };
        let bounded = allowance.filter(|_| self.is_bounded);
        state["limit"] = bounded.map(|allowance| allowance.limit).into();
        state["remaining"] = bounded.map(|allowance| allowance.remaining).into();
        if let Some(counter) = &self.counter {
            state["counter"] = counter[..].into();
        }
        state
    }
}

/// `None` if the parameter is not given.
fn read<T>(
    query: &mut Query,
    name: &str,
    form: &str,
    parse: impl FnOnce(&[u8]) -> Option<T>,
) -> Result<Option<T>, Fault> {
    let invalid = || Fault::bad(format!("\"{name}\" must be {form}"));
    query.take(name).map(|text| parse(&text).ok_or_else(invalid)).transpose()
}

/// As for a variable, empty text is the default.
fn or_default<T>(parse: impl FnOnce(&[u8]) -> Option<T>) -> impl FnOnce(&[u8]) -> Option<Option<T>> {
    |text| if text.is_empty() { Some(None) } else { parse(text).map(Some) }
}
