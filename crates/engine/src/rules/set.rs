//! The rules that a zone has in this worker.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use limit_traffic_config::{Attribute, LogLevel};
use limit_traffic_core::internal::Query;
use limit_traffic_rules::Rule;

use super::file::{self, LoadError};
use super::load::{Job, Loaded, Loader, Task};
use super::shared_file::SharedRulesFile;
use super::version::RulesVersion;
use crate::runtime::Runtime;

pub struct RuleSet {
    pub attributes: Vec<Attribute>,
    pub(super) runtime: Rc<dyn Runtime>,
    pub(super) loader: Arc<Loader>,
    pub(super) in_force: RefCell<Rc<RulesVersion>>,
    /// Versions that are no longer in force, and wait to be freed.
    pub(super) retired: RefCell<Vec<Rc<RulesVersion>>>,
    pub(super) job: Cell<Option<Job>>,
    /// The highest constant `cost` among the zone's uses. Rules that can never admit it are warned of.
    pub(super) use_cost: u64,
}

impl RuleSet {
    /// Reads the file. The master forks, so this starts no thread.
    pub fn open(
        file: &Path,
        attributes: &[Attribute],
        use_cost: u64,
        runtime: Rc<dyn Runtime>,
    ) -> Result<Self, LoadError> {
        let names = attributes.iter().map(|attribute| attribute.name.clone()).collect();
        let shared = SharedRulesFile::new().map_err(LoadError::NoMemory)?;
        let loader = Arc::new(Loader { file: file.into(), attributes: names, shared });
        let signature = file::signature(file);
        let mut loaded = loader.run(Task::Check { signature, use_cost, unix: runtime.unix() })?;
        loader.shared.conclude(Some(signature), loaded.number, None);
        let in_force = RefCell::new(Rc::new(loaded.version.take().expect("any text is new to a new shared copy")));
        let (retired, job) = Default::default();
        let set = Self { attributes: attributes.into(), runtime, loader, in_force, retired, job, use_cost };
        set.log_warning(&loaded);
        Ok(set)
    }

    pub(super) fn log_warning(&self, loaded: &Loaded) {
        if let Some(warning) = &loaded.warning {
            self.runtime.log(LogLevel::Warn, format_args!("{warning} in {}", self.file().display()));
        }
    }

    pub fn file(&self) -> &Path {
        &self.loader.file
    }

    pub fn in_force(&self) -> Rc<RulesVersion> {
        Rc::clone(&self.in_force.borrow())
    }

    /// When the latest good rules were read, as Unix time.
    pub fn loaded_at(&self) -> u64 {
        self.loader.shared.loaded_at()
    }

    /// What is wrong with the file as it is now.
    pub fn error(&self) -> Option<String> {
        self.loader.shared.error()
    }

    /// Writes the key that a rule counts by, which is also the query that names it in the API. State
    /// files and stores depend on this form. Returns where the rule's name is in it.
    pub fn write_key<'v>(
        &self,
        rule: &Rule,
        value: impl Fn(usize) -> &'v [u8],
        out: &mut impl Write,
    ) -> io::Result<Range<usize>> {
        const START: &str = "rule=";
        [START, &rule.name].iter().try_for_each(|piece| out.write_all(piece.as_bytes()))?;
        for attribute in &rule.per {
            let pieces =
                ["&", &self.attributes[*attribute].name, "="].into_iter().chain(Query::escape(value(*attribute)));
            pieces.map(str::as_bytes).try_for_each(|piece| out.write_all(piece))?;
        }
        Ok(START.len()..START.len() + rule.name.len())
    }

    /// The pieces of the key that a limit with this `counter` counts by, where its rule's is `rule_key`. State files and
    /// stores depend on this form too.
    pub fn counter_key<'k>(counter: &'k str, rule_key: &'k [u8]) -> [&'k [u8]; 3] {
        let attributes = rule_key.iter().position(|byte| *byte == b'&').unwrap_or(rule_key.len());
        [b"counter=", counter.as_bytes(), &rule_key[attributes..]]
    }
}
