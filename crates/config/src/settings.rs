//! The settings of a level, and how they are inherited.

use limit_traffic_core::Nanos;

use crate::{Headers, LogLevel, RefusalForm, ZoneKind};

/// A setting that can be made for one kind of zone or for all.
pub struct PerKind<T> {
    all: Option<T>,
    kinds: [Option<T>; ZoneKind::ALL.len()],
}

impl<T: Copy> Default for PerKind<T> {
    fn default() -> Self {
        Self { all: None, kinds: [None; ZoneKind::ALL.len()] }
    }
}

impl<T: Copy> PerKind<T> {
    pub fn get(&self, kind: ZoneKind) -> Option<T> {
        self.kinds[kind as usize].or(self.all)
    }

    /// The setting for one kind, or with `None` the one for all.
    pub fn get_mut(&mut self, kind: Option<ZoneKind>) -> &mut Option<T> {
        kind.map_or(&mut self.all, |kind| &mut self.kinds[kind as usize])
    }

    /// The nearest level wins, whether it names the kind or not.
    fn inherit(&mut self, parent: &Self) {
        self.kinds = ZoneKind::ALL.map(|kind| self.get(kind).or(parent.get(kind)));
    }
}

/// Each is `None` until it is set or inherited.
#[derive(Default)]
pub struct Settings {
    pub status: PerKind<u16>,
    pub log_level: PerKind<LogLevel>,
    /// Zero is `off`.
    pub log_interval: Option<Nanos>,
    pub dry_run: PerKind<bool>,
    /// A level's limits are added to those above it, and do not replace them.
    pub merges: Option<bool>,
    pub headers: Option<Headers>,
    pub refusal_form: Option<RefusalForm>,
    pub address_prefix: Option<[u8; 2]>,
}

impl Settings {
    pub fn inherit(&mut self, parent: &Self) {
        self.status.inherit(&parent.status);
        self.log_level.inherit(&parent.log_level);
        self.log_interval = self.log_interval.or(parent.log_interval);
        self.dry_run.inherit(&parent.dry_run);
        self.merges = self.merges.or(parent.merges);
        self.headers = self.headers.or(parent.headers);
        self.refusal_form = self.refusal_form.or(parent.refusal_form);
        self.address_prefix = self.address_prefix.or(parent.address_prefix);
    }
}
