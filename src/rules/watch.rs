//! A worker's part in keeping the rules current. It loads them in steps, between turns of its loop.

use limit_traffic_core::Nanos;
use limit_traffic_rules::{Loader, Rules, RulesError};

use super::{Edition, LoadError, RuleBook, file};
use crate::nginx::{self, Level, Log, Word};

const LOOK_EVERY: Nanos = Nanos::from_millis(200);

type Loaded = Box<dyn FnOnce(Result<Rules, RulesError>)>;

impl RuleBook {
    /// A respawned worker has the master's rules, and must not serve by them if there are newer ones.
    pub fn catch_up(&self) {
        let number = self.board.edition();
        if let Some(Ok(rules)) = self.newer_text(number).map(|text| Rules::parse(&text, &self.names())) {
            self.place().replace(Edition::new(number, rules));
        }
    }

    fn newer_text(&self, number: u64) -> Option<Vec<u8>> {
        (number != self.in_force().number).then(|| self.board.text(number))?
    }

    pub fn keep_up(&'static self, zone: Word) {
        if self.is_loading.get() || nginx::is_exiting() {
            return;
        }
        let number = self.board.edition();
        if let Some(text) = self.newer_text(number) {
            let adopt = move |rules: Result<Rules, _>| {
                drop(rules.map(|rules| self.place().replace(Edition::new(number, rules))))
            };
            self.load(Loader::new(text, &self.names()), false, Box::new(adopt));
        } else if self.board.take_turn(LOOK_EVERY) {
            self.look_at_file(zone);
        }
    }

    fn look_at_file(&'static self, zone: Word) {
        let signature = file::signature(&self.file);
        if self.board.has_seen(signature) {
            return;
        }
        let text = match file::read(&self.file) {
            Ok(text) => text,
            Err(error) => return self.conclude(zone, signature, Err(error)),
        };
        if let Some(edition) = self.board.edition_of(&text) {
            return self.conclude(zone, signature, Ok(edition));
        }
        let loader = Loader::new(text.clone(), &self.names());
        let post = move |rules: Result<Rules, RulesError>| {
            self.conclude(zone, signature, rules.map(|rules| self.post(zone, &text, rules)).map_err(LoadError::from));
        };
        self.load(loader, true, Box::new(post));
    }

    /// Returns the edition.
    fn post(&self, zone: Word, text: &[u8], rules: Rules) -> u64 {
        // A worker that stalls loses its turn, so another may have been quicker.
        let edition = self.board.edition_of(text).unwrap_or_else(|| {
            let (count, file) = (rules.all().len(), self.file.display());
            let edition = self.board.post(text);
            Log::main().write(Level::Notice, format_args!("loaded {count} rules from \"{file}\" into zone \"{zone}\""));
            edition
        });
        self.place().replace(Edition::new(edition, rules));
        edition
    }

    fn conclude(&self, zone: Word, signature: u64, loaded: Result<u64, LoadError>) {
        let error = loaded.as_ref().err().map(|error| format!("rules file \"{}\" {error}", self.file.display()));
        // The cause may pass while the file stays the same, as when a flood has taken every descriptor.
        let signature = (!matches!(loaded, Err(LoadError::Unreadable(_)))).then_some(signature);
        let edition = loaded.unwrap_or_else(|_| self.board.edition());
        if let (true, Some(error)) = (self.board.conclude(signature, edition, error.as_deref()), error) {
            Log::main().write(Level::Error, format_args!("{error}; zone \"{zone}\" keeps its last good rules"));
        }
    }

    fn load(&'static self, mut loader: Loader, has_turn: bool, loaded: Loaded) {
        // Cleared first, so that a panic does not end all loading.
        self.is_loading.set(false);
        if has_turn {
            self.board.extend_turn(LOOK_EVERY);
        }
        match loader.step().transpose() {
            Some(rules) => loaded(rules),
            None => {
                self.is_loading.set(true);
                nginx::later(move || self.load(loader, has_turn, loaded));
            }
        }
    }
}
