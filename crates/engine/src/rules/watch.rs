//! A worker's part in keeping the rules current: it starts one job at a time, and takes in its result.

use std::rc::Rc;

use limit_traffic_config::{LogLevel, Word};
use limit_traffic_core::Nanos;

use super::file::{self, LoadError};
use super::load::{self, Job, Loaded, Task};
use super::set::RuleSet;
use super::version::RulesVersion;
use crate::runtime::TICK;

const LOOK_EVERY: Nanos = Nanos::from_millis(200);
/// A worker that checks the file renews its claim at each tick.
const CLAIM_WHILE_CHECKING: Nanos = Nanos(2 * TICK.0);

impl RuleSet {
    /// A respawned worker has the master's rules, and must not serve by them if there are newer ones.
    pub fn catch_up(&self) {
        let loaded = self.newer_version().and_then(|number| self.loader.run(Task::Follow(number)).ok());
        if let Some(version) = loaded.and_then(|loaded| loaded.version) {
            self.adopt(version);
        }
    }

    fn newer_version(&self) -> Option<u64> {
        Some(self.loader.shared.version()).filter(|number| *number != self.in_force().number)
    }

    pub fn keep_up(&self, zone: &Word) {
        if self.runtime.is_exiting() {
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
        // A long reply of the API may still be reading an old version.
        let mut retired = self.retired.borrow_mut();
        retired.extract_if(.., |old| Rc::strong_count(old) == 1).filter_map(Rc::into_inner).for_each(load::free);
    }

    fn next_task(&self) -> Option<Task> {
        let candidate = || self.loader.shared.candidate(self.runtime.now()).map(Task::Prepare);
        self.newer_version().map(Task::Follow).or_else(candidate).or_else(|| self.look_at_file())
    }

    fn look_at_file(&self) -> Option<Task> {
        let shared = &self.loader.shared;
        let signature = shared.claim_check(self.runtime.now(), LOOK_EVERY).then(|| file::signature(&self.loader.file));
        let signature = signature.filter(|signature| !shared.has_seen(*signature))?;
        shared.extend_claim(self.runtime.now() + CLAIM_WHILE_CHECKING);
        Some(Task::Check { signature, use_cost: self.use_cost, unix: self.runtime.unix() })
    }

    /// `None` while the job runs, or its candidate is undecided.
    fn result_of(&self, job: &Job) -> Option<Result<Loaded, LoadError>> {
        match job.task {
            Task::Check { .. } => self.loader.shared.extend_claim(self.runtime.now() + CLAIM_WHILE_CHECKING),
            Task::Prepare(number) if self.loader.shared.candidate(self.runtime.now()) == Some(number) => return None,
            Task::Prepare(_) | Task::Follow(_) => {}
        }
        job.result.try_recv().ok()
    }

    /// Returns what to do next.
    fn take_in(&self, zone: &Word, task: Task, result: Result<Loaded, LoadError>) -> Option<Task> {
        if let Task::Check { signature, .. } = task {
            self.conclude(zone, signature, &result);
        }
        match (task, result.ok().and_then(|loaded| loaded.version)) {
            (Task::Prepare(number), Some(version)) if number != self.loader.shared.version() => load::free(version),
            (_, Some(version)) => self.adopt(version),
            // The shared copy has lost the text, and only the file can bring it back.
            (Task::Follow(_), None) => return self.look_at_file(),
            (_, None) => {}
        }
        self.next_task()
    }

    fn adopt(&self, version: RulesVersion) {
        let old = self.in_force.replace(Rc::new(version));
        self.retired.borrow_mut().push(old);
    }

    /// Tells the other workers and the log what became of the file.
    fn conclude(&self, zone: &Word, signature: u64, result: &Result<Loaded, LoadError>) {
        let (shared, file) = (&self.loader.shared, self.loader.file.display());
        if let Ok(loaded @ Loaded { is_news: true, version: Some(version), .. }) = result {
            let count = version.rules.all().len();
            self.runtime
                .log(LogLevel::Notice, format_args!("loaded {count} rules from \"{file}\" into zone \"{zone}\""));
            self.log_warning(loaded);
        }
        let error = result.as_ref().err().map(|error| format!("rules file \"{file}\" {error}"));
        // The cause may pass while the file stays the same, as when a flood has taken every descriptor.
        let signature = (!matches!(result, Err(LoadError::Unreadable(_)))).then_some(signature);
        let version = result.as_ref().map_or_else(|_| shared.version(), |loaded| loaded.number);
        if let (true, Some(error)) = (shared.conclude(signature, version, error.as_deref()), error) {
            self.runtime.log(LogLevel::Error, format_args!("{error}; zone \"{zone}\" keeps its last good rules"));
        }
        shared.end_claim();
    }
}
