//! What the module's reader of directives asks of nginx.

use std::fmt;
use std::path::{Path, PathBuf};

use limit_traffic_config::{Block, ConfigError, Loader, Position, Reviewer, Word, ZoneConfig};

use crate::conf::ScopeKind;

/// Eight pages, as on most machines.
const SMALLEST_ZONE: usize = 32 << 10;

pub struct Place<'a> {
    pub block: Block,
    pub scope: &'a ScopeKind,
    pub directory: &'a Path,
    /// How many expressions have been numbered.
    pub expressions: &'a mut usize,
}

impl Loader for Place<'_> {
    fn block(&self) -> Block {
        self.block
    }

    fn compile(&mut self, _: &Word) -> Result<usize, ConfigError> {
        *self.expressions += 1;
        Ok(*self.expressions)
    }

    fn data_path(&self, name: &Word) -> PathBuf {
        self.settings_path(name)
    }

    fn settings_path(&self, name: &Word) -> PathBuf {
        self.directory.join(name.path())
    }

    fn smallest_zone(&self) -> usize {
        SMALLEST_ZONE
    }

    fn location_path(&self) -> Option<Word> {
        match self.scope {
            ScopeKind::Location { modifier: "" | "=" | "^~", pattern } if !pattern.starts_with(b"@") => {
                Some(pattern.clone())
            }
            _ => None,
        }
    }

    fn is_in_location(&self) -> bool {
        matches!(self.scope, ScopeKind::Location { .. })
    }

    fn is_exact_location(&self) -> bool {
        matches!(self.scope, ScopeKind::Location { modifier: "=", .. })
    }

    fn declare_field(&mut self, _: &Word) -> Result<(), ConfigError> {
        Ok(())
    }

    fn declare_zone(&mut self, _: usize, _: &ZoneConfig) -> Result<(), ConfigError> {
        Ok(())
    }
}

/// Collects the warnings that `nginx -t` would print.
pub struct Warnings(pub Vec<String>);

impl Reviewer for Warnings {
    /// Only limits on connections ask, and those are not replayed.
    fn is_derived_variable(&self, _: &Word) -> bool {
        true
    }

    fn warn(&mut self, position: &Position, message: fmt::Arguments<'_>) {
        self.0.push(format!("nginx would warn: {message} in {position}."));
    }
}
