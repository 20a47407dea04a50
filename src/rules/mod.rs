//! The rules of a rules zone, and how an edit of their file reaches every worker.
//!
//! Workers take turns to look at the file. One that finds good new rules posts their text on the
//! zone's `board`, and all follow the board, so they agree even once the file has gone bad.

mod board;
mod costs;
mod file;
mod load;
mod watch;

use std::cell::{Cell, OnceCell, RefCell};
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use limit_traffic_core::internal::Query;
use limit_traffic_rules::{Rule, Rules};

pub use costs::limit_below_cost;
pub use file::LoadError;

use crate::nginx::Template;
use crate::stats::Stats;
use board::Board;
use load::{Job, Loader, Task};

pub struct Attribute {
    pub name: &'static str,
    pub value: Template,
}

/// One version of the rules.
pub struct Edition {
    /// What the board calls it.
    pub number: u64,
    pub rules: Rules,
    stats_rows: Vec<OnceCell<Option<usize>>>,
}

impl Edition {
    fn new(number: u64, rules: Rules) -> Self {
        Self { number, stats_rows: vec![OnceCell::new(); rules.all().len()], rules }
    }

    pub fn stats_row(&self, rule: usize, stats: &Stats) -> Option<usize> {
        *self.stats_rows[rule].get_or_init(|| stats.rule_row(&self.rules.all()[rule].name))
    }
}

pub struct RuleBook {
    pub file: PathBuf,
    pub attributes: Vec<Attribute>,
    loader: Arc<Loader>,
    in_force: OnceCell<RefCell<Rc<Edition>>>,
    /// Editions that are no longer in force, and wait to be freed.
    retired: RefCell<Vec<Rc<Edition>>>,
    job: Cell<Option<Job>>,
    /// The highest constant `cost` among the zone's uses.
    use_cost: Cell<u64>,
}

impl RuleBook {
    pub fn new(file: PathBuf, attributes: Vec<Attribute>) -> io::Result<Self> {
        let names = attributes.iter().map(|attribute| attribute.name.into()).collect();
        let loader = Arc::new(Loader { file: file.clone(), attributes: names, board: Board::new()? });
        let (in_force, retired, job, use_cost) = Default::default();
        Ok(Self { file, attributes, loader, in_force, retired, job, use_cost })
    }

    /// Has rules that can never admit a use's `cost` warned of.
    pub fn expect_cost(&self, cost: u64) {
        self.use_cost.set(self.use_cost.get().max(cost));
    }

    /// Reads the file, when nginx opens the zone. The master forks, so it starts no thread.
    pub fn open(&self) -> Result<(), LoadError> {
        let signature = file::signature(&self.file);
        let loaded = self.loader.run(Task::Check { signature, use_cost: self.use_cost.get() })?;
        self.loader.board.conclude(Some(signature), loaded.number, None);
        self.log_warning(&loaded);
        if let Some(edition) = loaded.edition {
            self.in_force.get_or_init(|| RefCell::new(Rc::new(edition)));
        }
        Ok(())
    }

    fn place(&self) -> &RefCell<Rc<Edition>> {
        self.in_force.get().expect("the zone is open")
    }

    pub fn in_force(&self) -> Rc<Edition> {
        Rc::clone(&self.place().borrow())
    }

    /// When the latest good rules were read, as Unix time.
    pub fn loaded_at(&self) -> u64 {
        self.loader.board.loaded_at()
    }

    /// What is wrong with the file as it is now.
    pub fn error(&self) -> Option<String> {
        self.loader.board.error()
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
                ["&", self.attributes[*attribute].name, "="].into_iter().chain(Query::escape(value(*attribute)));
            pieces.map(str::as_bytes).try_for_each(|piece| out.write_all(piece))?;
        }
        Ok(START.len()..START.len() + rule.name.len())
    }
}
