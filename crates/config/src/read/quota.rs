//! The parameters that only a count zone has.

use std::rc::Rc;

use limit_traffic_core::internal::parameters::{self, ALGORITHM_FORM, ANCHOR_FORM, TIME_ZONE_FORM};
use limit_traffic_core::internal::{Anchor, Calendar, TimeZones, load_time_zone};
use limit_traffic_core::{Algorithm, Quota};

use super::input::Input;
use super::parameters::{Parameter, Parameters};
use crate::{ConfigError, QuotaSpec};

pub const NAMES: &[&str] = &["limit=", "window=", "algorithm=", "distinct=", "time_zone=", "anchor="];

pub fn read(input: &mut Input<'_>, parameters: &Parameters<'_>) -> Result<QuotaSpec, ConfigError> {
    let (limit, window) = (parameters.require("limit=")?, parameters.require("window=")?.period("window")?);
    let algorithm = parameters
        .read("algorithm=", |name| name.expect("algorithm", ALGORITHM_FORM, |text| Algorithm::parse(text)))?;
    let algorithm = algorithm.unwrap_or_default();

    let variable = limit.value.has_variables().then(|| input.compile(&limit.value)).transpose()?;
    let range = parameters::limit(algorithm);
    let quota = limit.expect("limit", range.form, |text| {
        Quota::new(if variable.is_some() { 0 } else { range.parse(text)? }, window, algorithm)
    })?;
    let distinct = parameters.read("distinct=", |value| {
        // Without a variable, every request would send the same value, and none would ever be refused.
        value.expect("value", "text with a variable", |_| value.value.has_variables().then_some(()))?;
        input.compile(&value.value)
    })?;
    let quota = if distinct.is_some() { quota.counting_values() } else { quota };
    let mut spec = QuotaSpec { quota, limit: variable, distinct, time_zone: None, anchor: None };
    read_calendar(input, parameters, &mut spec)?;
    Ok(spec)
}

fn read_calendar(input: &mut Input<'_>, parameters: &Parameters<'_>, spec: &mut QuotaSpec) -> Result<(), ConfigError> {
    let written = |name| match parameters.get(name) {
        Some(parameter) if spec.quota.algorithm() != Algorithm::Aligned => Err(parameter.needs("algorithm=aligned")),
        parameter => Ok(parameter.filter(|parameter: &Parameter| !parameter.value.is_empty())),
    };
    let (time_zone, anchor, mut calendar) = (written("time_zone=")?, written("anchor=")?, Calendar::default());
    match time_zone {
        Some(name) if name.value.has_variables() => {
            let zones = TimeZones::load().ok_or_else(|| ConfigError::NoTimeZones(name.word.clone()))?;
            spec.time_zone = Some((input.compile(&name.value)?, Rc::new(zones)));
        }
        Some(name) => calendar.time_zone = Some(name.expect("time zone", TIME_ZONE_FORM, load_time_zone)?),
        None => {}
    }
    match anchor {
        Some(date) if date.value.has_variables() => spec.anchor = Some(input.compile(&date.value)?),
        Some(date) => calendar.anchor = Some(date.expect("anchor", ANCHOR_FORM, Anchor::parse)?),
        None => {}
    }
    spec.quota = spec.quota.with_calendar(calendar);
    Ok(())
}
