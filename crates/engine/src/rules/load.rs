//! Reading, parsing and freeing rules. For a large file each would stall the event loop, so each
//! gets a thread, which an exiting worker does not wait for.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::{io, thread};

use limit_traffic_core::Nanos;
use limit_traffic_rules::Rules;
use limit_traffic_system::with_signals_blocked;

use super::file::{self, LoadError};
use super::shared_file::SharedRulesFile;
use super::version::RulesVersion;

/// All that loading needs. It borrows nothing from the configuration, which may be freed meanwhile.
pub struct Loader {
    pub file: PathBuf,
    pub attributes: Vec<String>,
    pub shared: SharedRulesFile,
}

#[derive(Clone, Copy)]
pub enum Task {
    /// Read the file, and announce it if it is new and good.
    Check { signature: u64, use_cost: u64, unix: Nanos },
    /// Parse the shared candidate, to be ready when it is announced.
    Prepare(u64),
    /// Parse the shared current version.
    Follow(u64),
}

pub struct Loaded {
    pub number: u64,
    /// `None` if the file has not changed, or the shared copy has lost the text.
    pub version: Option<RulesVersion>,
    /// Whether it was this task that announced the version.
    pub is_news: bool,
    pub warning: Option<String>,
}

pub struct Job {
    pub task: Task,
    pub result: Receiver<Result<Loaded, LoadError>>,
}

impl Loader {
    pub fn start(self: &Arc<Self>, task: Task) -> Job {
        let (loader, (sender, result)) = (Arc::clone(self), mpsc::channel());
        let run = move || {
            let loaded = panic::catch_unwind(AssertUnwindSafe(|| loader.run(task)));
            drop(sender.send(loaded.unwrap_or_else(|panic| Err(LoadError::Panicked(message_of(&*panic))))));
        };
        // If the system has no thread to give, a stall is better than old rules.
        spawn(run.clone()).unwrap_or_else(|_| run());
        Job { task, result }
    }

    pub fn run(&self, task: Task) -> Result<Loaded, LoadError> {
        match task {
            Task::Check { use_cost, unix, .. } => self.check(use_cost, unix),
            Task::Prepare(number) | Task::Follow(number) => {
                let version = self.shared.text(number).map(|text| self.parse(number, &text)).transpose()?;
                Ok(Loaded { number, version, is_news: false, warning: None })
            }
        }
    }

    fn check(&self, use_cost: u64, unix: Nanos) -> Result<Loaded, LoadError> {
        let text = file::read(&self.file)?;
        if let Some(number) = self.shared.version_of(&text) {
            return Ok(Loaded { number, version: None, is_news: false, warning: None });
        }
        let number = self.shared.propose(&text);
        let version = self.parse(number, &text)?;
        let warning = cost_warning(&version.rules, use_cost);
        Ok(Loaded { number, version: Some(version), is_news: self.shared.announce(number, unix), warning })
    }

    fn parse(&self, number: u64, text: &[u8]) -> Result<RulesVersion, LoadError> {
        #[cfg(feature = "panic-test")]
        assert!(text != b"panic", "a test asked for a panic");
        let attributes: Vec<_> = self.attributes.iter().map(String::as_str).collect();
        Ok(RulesVersion::new(number, Rules::parse(text, &attributes)?))
    }
}

/// A warning about the first limit whose cost can never pass. Those without a cost of their own have `use_cost`.
fn cost_warning(rules: &Rules, use_cost: u64) -> Option<String> {
    let mut limits = rules.all().iter().flat_map(|rule| rule.limits.iter().map(move |own| (&rule.name, own)));
    limits.find_map(|(name, own)| {
        let cost = own.cost.unwrap_or(use_cost);
        let most = own.limit.is_below_cost(cost)?;
        Some(format!("cost {cost} can never pass the limit of {most} of rule \"{name}\""))
    })
}

pub fn free(version: RulesVersion) {
    // If no thread starts, it is dropped here.
    let _ = spawn(move || drop(version));
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    with_signals_blocked(|| thread::Builder::new().name("rules".into()).spawn(work)).map(drop)
}

fn message_of(panic: &(dyn Any + Send)) -> String {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or_default().into()
}
