//! A directive's `name=value` parameters.

use limit_traffic_core::Period;
use limit_traffic_core::internal::parse_count;

use super::ConfigError;
use crate::nginx::{Conf, Template, Word};

/// A parameter that may contain variables.
pub enum Value<T> {
    Constant(T),
    Variable(Template),
}

impl<T: Copy> Value<T> {
    pub fn constant(&self) -> Option<T> {
        match self {
            Self::Constant(value) => Some(*value),
            Self::Variable(_) => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Parameter {
    /// `name=value`, which errors quote.
    pub word: Word,
    pub value: Word,
}

impl Parameter {
    pub fn parse<T>(self, what: &'static str, parse: impl FnOnce(&[u8]) -> Option<T>) -> Result<T, ConfigError> {
        parse(self.value.0).ok_or(ConfigError::Invalid(what, self.word))
    }

    /// Like [`parse`](Self::parse), for values whose form the error should spell out.
    pub fn expect<T>(
        self,
        what: &'static str,
        form: &'static str,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<T, ConfigError> {
        parse(self.value.0).ok_or(ConfigError::Expected(what, self.word, form))
    }

    pub fn period(self, what: &'static str) -> Result<Period, ConfigError> {
        self.expect(what, "a time from 1ms to 1y", |text| Period::parse(text))
    }

    pub fn compile<T>(
        self,
        conf: &Conf,
        parse: impl FnOnce(Self) -> Result<T, ConfigError>,
    ) -> Result<Value<T>, ConfigError> {
        if self.value.has_variables() {
            conf.compile(self.value).map(Value::Variable)
        } else {
            parse(self).map(Value::Constant)
        }
    }
}

/// The words of one directive. As in stock nginx, of a repeated parameter the last counts.
pub struct Parameters {
    pub directive: Word,
    words: Vec<Word>,
}

impl Parameters {
    /// Refuses any word that is not `known`: a flag, or a name with its `=`.
    pub fn new(directive: Word, words: &[Word], known: &[&[&str]]) -> Result<Self, ConfigError> {
        let is_known = |word: &&Word| known.iter().copied().flatten().any(|name| Self::matches(**word, name).is_some());
        match words.iter().find(|word| !is_known(word)) {
            Some(word) => Err(ConfigError::Invalid("parameter", *word)),
            None => Ok(Self { directive, words: words.to_vec() }),
        }
    }

    fn matches(word: Word, name: &str) -> Option<Parameter> {
        let value = word.0.strip_prefix(name.as_bytes()).filter(|value| name.ends_with('=') || value.is_empty())?;
        Some(Parameter { word, value: Word(value) })
    }

    pub fn get(&self, name: &str) -> Option<Parameter> {
        self.last_of(&[name])
    }

    pub fn last_of(&self, names: &[&str]) -> Option<Parameter> {
        self.words.iter().rev().find_map(|word| names.iter().find_map(|name| Self::matches(*word, name)))
    }

    pub fn require(&self, name: &'static str) -> Result<Parameter, ConfigError> {
        self.get(name).ok_or(ConfigError::Missing(self.directive, name.trim_end_matches('=')))
    }

    /// What `read` makes of the parameter, if it is there.
    pub fn read<T>(
        &self,
        name: &str,
        read: impl FnOnce(Parameter) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        self.get(name).map(read).transpose()
    }

    pub fn words(&self) -> &[Word] {
        &self.words
    }
}

/// A rate's burst, with `unlimited` as the largest.
pub fn parse_burst(text: &[u8]) -> Option<u64> {
    if text == b"unlimited" { Some(u64::MAX) } else { parse_max(text) }
}

/// A number that nginx would accept: one that has not overflowed.
pub fn parse_max(text: &[u8]) -> Option<u64> {
    parse_count(text).filter(|number| i64::try_from(*number).is_ok())
}

pub fn parse_status(text: &[u8]) -> Option<u16> {
    parse_count(text)?.try_into().ok().filter(|status| (400..=599).contains(status))
}

pub fn parse_switch(text: &[u8]) -> Option<bool> {
    [(&b"on"[..], true), (b"off", false)].iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|pair| pair.1)
}
