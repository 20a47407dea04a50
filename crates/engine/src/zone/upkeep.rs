//! What workers do for a zone from time to time.

use std::sync::atomic::Ordering::Relaxed;

use limit_traffic_config::LogLevel;
use limit_traffic_core::internal::Owner;
use limit_traffic_core::{Nanos, OnFull};

use super::parts::{Upkeep, Zone};
use super::roster::Deaths;
use crate::schedule::Schedule;

const REAP_EVERY: Nanos = Nanos::from_millis(200);
const WARN_EVERY: Nanos = Nanos::from_secs(60);

impl Zone {
    /// Called in each worker when it starts.
    pub fn join(&self, me: Option<Owner>) {
        self.rules.as_ref().inspect(|rules| rules.catch_up());
        if let Some((ledger, me)) = self.backend.local().ledger.as_ref().zip(me) {
            ledger.join(me);
        }
        if let Some(Err(error)) = self.queues.as_ref().zip(me).map(|(queues, me)| queues.join(me, self.runtime())) {
            let line = format_args!("this worker's requests cannot wait in zone \"{}\": {error}", self.config.name);
            self.runtime().log(LogLevel::Alert, line);
        }
    }

    pub fn keep_up(&self, deaths: &mut Deaths) {
        self.backend.keep_up();
        self.rules.as_ref().inspect(|rules| rules.keep_up(&self.config.name));
        self.release_dead_slots(deaths);
        self.queues.as_ref().inspect(|queues| queues.keep_up(deaths, self.runtime()));
        if let Some(file) = self.state_file.as_ref().filter(|_| self.claim(Upkeep::StampDue, Nanos::SECOND)) {
            file.stamp();
        }
        self.refresh_network_filter();
        self.warn_of_losses();
    }

    fn claim(&self, job: Upkeep, interval: Nanos) -> bool {
        Schedule(self.upkeep(job)).claim(self.runtime().now(), interval)
    }

    fn refresh_network_filter(&self) {
        let local = self.backend.local();
        let stale = local.network_filter.as_ref().filter(|filter| !filter.is_current(&local.counts));
        if let Some(filter) = stale.filter(|_| self.claim(Upkeep::FilterDue, Nanos::SECOND)) {
            filter.refresh(&local.counts, self.runtime().now());
        }
    }

    fn release_dead_slots(&self, deaths: &mut Deaths) {
        let (local, reaped) = (self.backend.local(), self.upkeep(Upkeep::ReapedDeaths));
        let is_due = || reaped.load(Relaxed) < deaths.count && self.claim(Upkeep::ReapDue, REAP_EVERY);
        let Some(ledger) = local.ledger.as_ref().filter(|_| is_due()) else { return };
        let (released, name) = (ledger.reap(&local.slots, |owner| deaths.includes(owner)), &self.config.name);
        reaped.fetch_max(deaths.count, Relaxed);
        if released > 0 {
            let line = format_args!("released {released} slots of a dead worker in zone \"{name}\"");
            self.runtime().log(LogLevel::Notice, line);
        }
    }

    fn warn_of_losses(&self) {
        let (total, known) = (self.losses().iter().sum::<u64>(), self.upkeep(Upkeep::KnownLosses));
        if total <= known.load(Relaxed) || !self.claim(Upkeep::WarningDue, WARN_EVERY) {
            return;
        }
        let effect = match self.config.on_full {
            OnFull::Evict if !self.config.spec.is_pinned() => "made it forget another or were refused",
            OnFull::Evict | OnFull::Reject => "were refused",
            OnFull::Allow => "were not limited",
        };
        let (name, losses) = (&self.config.name, total.saturating_sub(known.swap(total, Relaxed)));
        let line = format_args!(
            "zone \"{name}\" is full: {losses} new keys {effect}; raise its size, allowing 32 bytes a key"
        );
        self.runtime().log(LogLevel::Warn, line);
    }
}
