//! The directives that set how limits behave at a level. A `kind` of `None` stands for all.

use limit_traffic_core::internal::parameters::{STATUS, parse_status};
use limit_traffic_core::internal::parse_count;
use limit_traffic_core::{Nanos, Period};

use super::input::Input;
use super::parameters::{SWITCH, choose, parse_switch};
use crate::{ConfigError, Headers, Level, LogLevel, RefusalForm, Word, ZoneKind};

pub fn status(input: &Input<'_>, level: &mut Level, kind: Option<ZoneKind>) -> Result<(), ConfigError> {
    set_from_word(input, level.settings.status.get_mut(kind), STATUS.form, parse_status)
}

pub fn log_level(input: &Input<'_>, level: &mut Level, kind: Option<ZoneKind>) -> Result<(), ConfigError> {
    use LogLevel::{Error, Info, Notice, Warn};
    let form = "\"info\", \"notice\", \"warn\" or \"error\"";
    set_from_word(input, level.settings.log_level.get_mut(kind), form, |text| {
        choose(&text.to_ascii_lowercase(), &[("info", Info), ("notice", Notice), ("warn", Warn), ("error", Error)])
    })
}

pub fn log_interval(input: &Input<'_>, level: &mut Level) -> Result<(), ConfigError> {
    set_from_word(input, &mut level.settings.log_interval, "a time from 1ms to 1y, or \"off\"", |text| {
        if text == b"off" { Some(Nanos::ZERO) } else { Period::parse(text).map(Period::length) }
    })
}

pub fn dry_run(input: &Input<'_>, level: &mut Level, kind: Option<ZoneKind>) -> Result<(), ConfigError> {
    set_from_word(input, level.settings.dry_run.get_mut(kind), SWITCH, parse_switch)
}

pub fn inherit(input: &Input<'_>, level: &mut Level) -> Result<(), ConfigError> {
    set_from_word(input, &mut level.settings.merges, "\"on\" or \"merge\"", |text| {
        choose(text, &[("on", false), ("merge", true)])
    })
}

pub fn refusal_form(input: &Input<'_>, level: &mut Level) -> Result<(), ConfigError> {
    use RefusalForm::{Default, Grpc, Llm, Problem};
    set_from_word(input, &mut level.settings.refusal_form, "\"default\", \"problem\", \"llm\" or \"grpc\"", |text| {
        choose(text, &[("default", Default), ("problem", Problem), ("llm", Llm), ("grpc", Grpc)])
    })
}

pub fn address_prefix(input: &Input<'_>, level: &mut Level) -> Result<(), ConfigError> {
    let [v4, v6] = &input.directive.arguments[..] else { return Err(ConfigError::ArgumentCount(input.name())) };
    let length = |word: &Word, longest: u8, form| {
        let length = parse_count(word).and_then(|length| u8::try_from(length).ok());
        length.filter(|length| *length <= longest).ok_or_else(|| invalid(input, word, form))
    };
    let lengths = [length(v4, 32, "from 0 to 32")?, length(v6, 128, "from 0 to 128")?];
    input.set_once(&mut level.settings.address_prefix, lengths)
}

pub fn headers(input: &Input<'_>, level: &mut Level) -> Result<(), ConfigError> {
    const FORM: &str = "\"on\", \"off\", or some of \"retry_after\", \"x_ratelimit\", \"x_ratelimit_epoch\", \
                        \"draft10\" and \"draft12\"";
    let words = &input.directive.arguments;
    let mut headers = Headers::default();
    for word in words {
        match &**word {
            b"off" if words.len() == 1 => {}
            b"on" if words.len() == 1 => (headers.retry_after, headers.x_ratelimit) = (true, true),
            b"retry_after" => headers.retry_after = true,
            b"x_ratelimit" => headers.x_ratelimit = true,
            b"x_ratelimit_epoch" => (headers.x_ratelimit, headers.epoch) = (true, true),
            // The two drafts use the same field names.
            b"draft10" if words.iter().any(|other| other.is("draft12")) => {
                return Err(ConfigError::Conflict(word.clone(), Word::new("draft12")));
            }
            b"draft10" => headers.draft = Some(['r', 't']),
            b"draft12" => headers.draft = Some(['a', 'w']),
            _ => return Err(invalid(input, word, FORM)),
        }
    }
    input.set_once(&mut level.settings.headers, headers)
}

fn set_from_word<T>(
    input: &Input<'_>,
    setting: &mut Option<T>,
    form: &'static str,
    parse: impl FnOnce(&[u8]) -> Option<T>,
) -> Result<(), ConfigError> {
    let [word] = &input.directive.arguments[..] else { return Err(ConfigError::ArgumentCount(input.name())) };
    input.set_once(setting, parse(word).ok_or_else(|| invalid(input, word, form))?)
}

fn invalid(input: &Input<'_>, word: &Word, form: &'static str) -> ConfigError {
    ConfigError::Setting(input.name(), word.clone(), form)
}
