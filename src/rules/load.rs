//! Reading, parsing and freeing rules. For a large file each would stall the event loop, so each
//! gets a thread, which never touches nginx and which an exiting worker does not wait for.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::{io, thread};

use limit_traffic_rules::Rules;

use super::{Board, Edition, LoadError, costs, file};
use crate::system;

/// All that loading needs. It borrows nothing from the configuration, which may be freed meanwhile.
pub struct Loader {
    pub file: PathBuf,
    pub attributes: Vec<String>,
    pub board: Board,
}

#[derive(Clone, Copy)]
pub enum Task {
    /// Read the file, and announce it if it is new and good.
    Check { signature: u64, use_cost: u64 },
    /// Parse the board's candidate, to be ready when it is announced.
    Prepare(u64),
    /// Parse the board's current edition.
    Follow(u64),
}

pub struct Loaded {
    pub number: u64,
    /// `None` if the file has not changed, or the board has lost the text.
    pub edition: Option<Edition>,
    /// Whether it was this task that announced the edition.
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
            Task::Check { use_cost, .. } => self.check(use_cost),
            Task::Prepare(number) | Task::Follow(number) => {
                let edition = self.board.text(number).map(|text| self.parse(number, &text)).transpose()?;
                Ok(Loaded { number, edition, is_news: false, warning: None })
            }
        }
    }

    fn check(&self, use_cost: u64) -> Result<Loaded, LoadError> {
        let text = file::read(&self.file)?;
        if let Some(number) = self.board.edition_of(&text) {
            return Ok(Loaded { number, edition: None, is_news: false, warning: None });
        }
        let number = self.board.propose(&text);
        let edition = self.parse(number, &text)?;
        let warning = costs::warning(&edition.rules, use_cost);
        Ok(Loaded { number, edition: Some(edition), is_news: self.board.announce(number), warning })
    }

    fn parse(&self, number: u64, text: &[u8]) -> Result<Edition, LoadError> {
        #[cfg(feature = "panic-test")]
        assert!(text != b"panic", "a test asked for a panic");
        let attributes: Vec<_> = self.attributes.iter().map(String::as_str).collect();
        Ok(Edition::new(number, Rules::parse(text, &attributes)?))
    }
}

pub fn free(edition: Edition) {
    // If no thread starts, it is dropped here.
    let _ = spawn(move || drop(edition));
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    system::with_signals_blocked(|| thread::Builder::new().name("rules".into()).spawn(work)).map(drop)
}

fn message_of(panic: &(dyn Any + Send)) -> String {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or_default().into()
}
