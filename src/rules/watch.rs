//! A worker's part in keeping the rules current: it starts one job at a time, and takes in its result.

use std::rc::Rc;

use limit_traffic_core::Nanos;

use super::load::{self, Job, Loaded, Task};
use super::{Edition, LoadError, RuleBook, file};
use crate::nginx::{self, Level, Log, Word};
use crate::worker::TICK;

const LOOK_EVERY: Nanos = Nanos::from_millis(200);
/// A worker that checks the file renews its turn at each tick.
const CHECKING_TURN: Nanos = Nanos(2 * TICK.0);

impl RuleBook {
    /// A respawned worker has the master's rules, and must not serve by them if there are newer ones.
    pub fn catch_up(&self) {
        let loaded = self.newer_edition().and_then(|number| self.loader.run(Task::Follow(number)).ok());
        if let Some(edition) = loaded.and_then(|loaded| loaded.edition) {
            self.adopt(edition);
        }
    }

    fn newer_edition(&self) -> Option<u64> {
        Some(self.loader.board.edition()).filter(|number| *number != self.in_force().number)
    }

    pub fn keep_up(&self, zone: Word) {
        if nginx::is_exiting() {
            return;
        }
        let next = match self.job.take() {
            None => self.next_task(),
            Some(job) => match self.result_of(&job) {
                None => return self.job.set(Some(job)),
                Some(result) => self.take_in(zone, job.task, result),
            },
        };
        self.job.set(next.map(|task| self.loader.start(task)));
        // A long reply of the API may still be reading an old edition.
        let mut retired = self.retired.borrow_mut();
        retired.extract_if(.., |old| Rc::strong_count(old) == 1).filter_map(Rc::into_inner).for_each(load::free);
    }

    fn next_task(&self) -> Option<Task> {
        let candidate = || self.loader.board.candidate().map(Task::Prepare);
        self.newer_edition().map(Task::Follow).or_else(candidate).or_else(|| self.look_at_file())
    }

    fn look_at_file(&self) -> Option<Task> {
        let board = &self.loader.board;
        let signature = board.take_turn(LOOK_EVERY).then(|| file::signature(&self.file));
        let signature = signature.filter(|signature| !board.has_seen(*signature))?;
        board.extend_turn(CHECKING_TURN);
        Some(Task::Check { signature, use_cost: self.use_cost.get() })
    }

    /// `None` while the job runs, or its candidate is undecided.
    fn result_of(&self, job: &Job) -> Option<Result<Loaded, LoadError>> {
        match job.task {
            Task::Check { .. } => self.loader.board.extend_turn(CHECKING_TURN),
            Task::Prepare(number) if self.loader.board.candidate() == Some(number) => return None,
            Task::Prepare(_) | Task::Follow(_) => {}
        }
        job.result.try_recv().ok()
    }

    /// Returns what to do next.
    fn take_in(&self, zone: Word, task: Task, result: Result<Loaded, LoadError>) -> Option<Task> {
        if let Task::Check { signature, .. } = task {
            self.conclude(zone, signature, &result);
        }
        match (task, result.ok().and_then(|loaded| loaded.edition)) {
            (Task::Prepare(number), Some(edition)) if number != self.loader.board.edition() => load::free(edition),
            (_, Some(edition)) => self.adopt(edition),
            // The board has lost the text, and only the file can bring it back.
            (Task::Follow(_), None) => return self.look_at_file(),
            (_, None) => {}
        }
        self.next_task()
    }

    fn adopt(&self, edition: Edition) {
        let old = self.place().replace(Rc::new(edition));
        self.retired.borrow_mut().push(old);
    }

    /// Tells the other workers and the log what became of the file.
    fn conclude(&self, zone: Word, signature: u64, result: &Result<Loaded, LoadError>) {
        let (board, file, log) = (&self.loader.board, self.file.display(), Log::main());
        if let Ok(loaded @ Loaded { is_news: true, edition: Some(edition), .. }) = result {
            let count = edition.rules.all().len();
            log.write(Level::Notice, format_args!("loaded {count} rules from \"{file}\" into zone \"{zone}\""));
            self.log_warning(loaded);
        }
        let error = result.as_ref().err().map(|error| format!("rules file \"{file}\" {error}"));
        // The cause may pass while the file stays the same, as when a flood has taken every descriptor.
        let signature = (!matches!(result, Err(LoadError::Unreadable(_)))).then_some(signature);
        let edition = result.as_ref().map_or_else(|_| board.edition(), |loaded| loaded.number);
        if let (true, Some(error)) = (board.conclude(signature, edition, error.as_deref()), error) {
            log.write(Level::Error, format_args!("{error}; zone \"{zone}\" keeps its last good rules"));
        }
        board.end_turn();
    }

    pub(super) fn log_warning(&self, loaded: &Loaded) {
        if let Some(warning) = &loaded.warning {
            Log::main().write(Level::Warn, format_args!("{warning} in {}", self.file.display()));
        }
    }
}
