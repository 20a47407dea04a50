//! Bringing a zone's old counts over, once the reload can no longer fail.

use std::fmt;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use limit_traffic_config::LogLevel;
use limit_traffic_system::StateFile;

use super::parts::{Upkeep, Zone};

impl Zone {
    /// `previous` had the zone's name in the configuration before.
    pub fn take_over(&self, previous: Option<&Self>, log: &dyn Fn(LogLevel, fmt::Arguments<'_>)) {
        let name = &self.config.name;
        let mut lost = self.state_file.as_ref().map_or(0, StateFile::fill);
        if let Some(old) =
            previous.filter(|old| self.lacks_counts_of(old) && self.backend.can_copy_records_of(&old.backend))
        {
            let now = self.runtime().now();
            lost += self.backend.local().counts.absorb(&old.backend.local().counts, now, now);
        }
        if let Some(Err(error)) = self.state_file.as_ref().map(StateFile::install) {
            log(LogLevel::Critical, format_args!("{error}"));
        }
        if lost > 0 {
            log(LogLevel::Warn, format_args!("zone \"{name}\" is too small for its old keys: {lost} were forgotten"));
        }
        if let Some(old) = previous {
            self.backend.take_over(&old.backend, self.is_reused);
            if let Some(cause) = self.backend.cause_of_fresh_start(&old.backend).or_else(|| self.state_file_change(old))
            {
                log(LogLevel::Warn, format_args!("zone \"{name}\" leaves its counts and bans behind: {cause}"));
            }
            self.carry_losses(old);
        }
        // A new table counts its losses from zero, and a state file from where it was.
        if !self.is_reused || self.state_file.is_some() {
            self.upkeep(Upkeep::KnownLosses).store(self.losses().iter().sum(), Relaxed);
        }
    }

    fn is_readable(&self) -> bool {
        self.state_file.as_ref().is_none_or(StateFile::is_intact)
    }

    fn lacks_counts_of(&self, old: &Self) -> bool {
        old.is_readable()
            && match (&self.state_file, &old.state_file) {
                (Some(file), Some(old_file)) => !file.continues(old_file),
                (None, None) => !self.is_reused,
                _ => true,
            }
    }

    /// Why the zone cannot keep what `old` had in a state file, if it cannot.
    fn state_file_change(&self, old: &Self) -> Option<&'static str> {
        let secret = |zone: &Self| zone.backend.local().counts.secret();
        match old.is_readable() {
            false => Some("its state file was truncated"),
            true => (secret(self) != secret(old)).then_some("it takes those of another state file"),
        }
    }

    fn carry_losses(&self, old: &Self) {
        let has_new_table = !ptr::eq(&*self.upkeep, &*old.upkeep);
        if let Some(stats) = self.stats.as_ref().filter(|_| has_new_table && old.is_readable()) {
            stats.carry_losses(old.losses(), self.losses());
        }
    }
}
