//! The directive being read, and the host that reads it.

use std::collections::HashMap;

use crate::{Block, ConfigError, Directive, Expression, Loader, Word};

pub struct Input<'a> {
    pub directive: &'a Directive,
    pub loader: &'a mut dyn Loader,
    /// The host's number for each text that it has compiled.
    pub expressions: &'a mut HashMap<(Block, Word), usize>,
}

impl Input<'_> {
    /// The directive's name, for an error to quote.
    pub fn name(&self) -> Word {
        self.directive.name.clone()
    }

    pub fn compile(&mut self, text: &Word) -> Result<Expression, ConfigError> {
        let known = (self.loader.block(), text.clone());
        let id = match self.expressions.get(&known) {
            Some(id) => *id,
            None => self.loader.compile(text)?,
        };
        self.expressions.insert(known, id);
        Ok(Expression { text: text.clone(), id })
    }

    /// Makes a setting that a level may have only once.
    pub fn set_once<T>(&self, setting: &mut Option<T>, value: T) -> Result<(), ConfigError> {
        setting.replace(value).map_or(Ok(()), |_| Err(ConfigError::Duplicate(self.name())))
    }
}
