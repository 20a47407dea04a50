//! A directive's `name=value` parameters.

use limit_traffic_core::Period;
use limit_traffic_core::internal::parameters::PERIOD_FORM;

use super::input::Input;
use crate::{ConfigError, Value, Word};

pub const SWITCH: &str = "\"on\" or \"off\"";

pub struct Parameter {
    /// `name=value`, which errors quote.
    pub word: Word,
    pub value: Word,
}

impl Parameter {
    pub fn invalid(&self, what: &'static str) -> ConfigError {
        ConfigError::Invalid(what, self.word.clone())
    }

    /// The error for when it is written without the parameter `other`.
    pub fn needs(&self, other: &'static str) -> ConfigError {
        ConfigError::Needs(self.word.clone(), other)
    }

    pub fn parse<T>(&self, what: &'static str, parse: impl FnOnce(&[u8]) -> Option<T>) -> Result<T, ConfigError> {
        parse(&self.value).ok_or_else(|| self.invalid(what))
    }

    /// Like [`parse`](Self::parse), for values whose form the error should spell out.
    pub fn expect<T>(
        &self,
        what: &'static str,
        form: &'static str,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<T, ConfigError> {
        parse(&self.value).ok_or_else(|| ConfigError::Expected(what, self.word.clone(), form))
    }

    pub fn period(&self, what: &'static str) -> Result<Period, ConfigError> {
        self.expect(what, PERIOD_FORM, |text| Period::parse(text))
    }

    /// Like [`parse`](Self::parse), for values that may have variables.
    pub fn compile<T>(
        &self,
        input: &mut Input<'_>,
        what: &'static str,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<Value<T>, ConfigError> {
        if self.value.has_variables() {
            input.compile(&self.value).map(Value::Variable)
        } else {
            self.parse(what, parse).map(Value::Constant)
        }
    }
}

type Reader<T> = fn(&mut T, &Parameter, &mut Input<'_>) -> Result<(), ConfigError>;

/// One row of a directive's table of parameters: how it is spelled, and what it sets in a `T`.
pub struct ParameterSpec<T> {
    /// Flags, or names with their `=`. Of several, the last one written counts.
    pub names: &'static [&'static str],
    is_required: bool,
    read: Reader<T>,
}

pub const fn optional<T>(names: &'static [&'static str], read: Reader<T>) -> ParameterSpec<T> {
    ParameterSpec { names, is_required: false, read }
}

pub const fn required<T>(names: &'static [&'static str], read: Reader<T>) -> ParameterSpec<T> {
    ParameterSpec { names, is_required: true, read }
}

/// The words of one directive. As in stock nginx, of a repeated parameter the last counts.
pub struct Parameters<'a> {
    directive: Word,
    pub words: &'a [Word],
}

impl<'a> Parameters<'a> {
    /// Refuses any word that is not `known`: a flag, or a name with its `=`.
    pub fn new<'k>(
        directive: Word,
        words: &'a [Word],
        known: impl IntoIterator<Item = &'k &'k str, IntoIter: Clone>,
    ) -> Result<Self, ConfigError> {
        let known = known.into_iter();
        match words.iter().find(|word| known.clone().all(|name| value_of(word, name).is_none())) {
            Some(word) => Err(ConfigError::Invalid("parameter", word.clone())),
            None => Ok(Self { directive, words }),
        }
    }

    pub fn get(&self, name: &str) -> Option<Parameter> {
        self.last_of(&[name])
    }

    fn last_of(&self, names: &[&str]) -> Option<Parameter> {
        self.words.iter().rev().find_map(|word| {
            let value = names.iter().find_map(|name| value_of(word, name))?;
            Some(Parameter { word: word.clone(), value: Word::new(value) })
        })
    }

    pub fn require(&self, name: &'static str) -> Result<Parameter, ConfigError> {
        self.get(name).ok_or_else(|| self.missing(name))
    }

    fn missing(&self, name: &'static str) -> ConfigError {
        ConfigError::Missing(self.directive.clone(), name.trim_end_matches('='))
    }

    /// What `read` makes of the parameter, if it is there.
    pub fn read<T>(
        &self,
        name: &str,
        read: impl FnOnce(&Parameter) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        self.get(name).as_ref().map(read).transpose()
    }

    /// Reads the table's parameters into `target`, in the table's order, so that a row can rely on those above it.
    pub fn apply<'t, T: 't>(
        &self,
        table: impl IntoIterator<Item = &'t ParameterSpec<T>>,
        target: &mut T,
        input: &mut Input<'_>,
    ) -> Result<(), ConfigError> {
        table.into_iter().try_for_each(|spec| match self.last_of(spec.names) {
            Some(parameter) => (spec.read)(target, &parameter, input),
            None if spec.is_required => Err(self.missing(spec.names[0])),
            None => Ok(()),
        })
    }
}

fn value_of<'w>(word: &'w [u8], name: &str) -> Option<&'w [u8]> {
    word.strip_prefix(name.as_bytes()).filter(|value| name.ends_with('=') || value.is_empty())
}

pub fn split_once(text: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    let mut parts = text.splitn(2, |byte| *byte == separator);
    (parts.next().unwrap_or_default(), parts.next())
}

/// What `text` stands for among `choices`.
pub fn choose<T: Copy>(text: &[u8], choices: &[(&str, T)]) -> Option<T> {
    choices.iter().find(|(name, _)| name.as_bytes() == text).map(|(_, value)| *value)
}

/// As in nginx, case does not count.
pub fn parse_switch(text: &[u8]) -> Option<bool> {
    choose(&text.to_ascii_lowercase(), &[("on", true), ("off", false)])
}
