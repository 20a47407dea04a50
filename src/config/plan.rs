//! A limit as one location applies it, with all that can be worked out before a request.

use limit_traffic_core::Mode;
use limit_traffic_core::internal::Limit;

use super::settings::Settings;
use super::{Kind, Recipe, Step, Use};
use crate::nginx::{Level, Template};

/// A use, with the settings of the location where it applies.
pub struct Planned {
    pub limit: &'static Use,
    pub status: u16,
    pub log_level: Level,
    pub mode: Mode,
    /// A request has one turn for each kind in each step. This is the bit of the limit's own.
    pub turn: u16,
    /// The turns that are over once the limit has applied.
    pub ends_turns: u16,
    pub plain: Option<Plain>,
}

/// An enforced, local limit that costs one unit, and of which only the key varies.
#[derive(Clone, Copy)]
pub struct Plain {
    /// The same template for all in a location whose keys are written alike.
    pub key: &'static Template,
    pub limit: &'static Limit,
}

impl Planned {
    /// `all` are the uses of the location.
    pub(super) fn new(limit: &'static Use, all: &[&'static Use], settings: &Settings) -> Self {
        let mode = match (limit.dry_run, settings.dry_run.get(limit.kind)) {
            (true, _) => Mode::Trial,
            (false, Some(true)) => Mode::Rehearse,
            (false, _) => Mode::Enforce,
        };
        let turn = |step: Step| 1 << (step as usize * Kind::ALL.len() + limit.kind as usize);
        let mut ends_turns = turn(limit.step) | turn(limit.step.phase());
        // The two spellings of conn are one kind, but within a location both apply.
        if limit.step == Step::Access && all.iter().all(|other| other.step != Step::AfterWait) {
            ends_turns |= turn(Step::AfterWait);
        }
        Self {
            limit,
            status: limit.status.or(settings.status.get(limit.kind)).unwrap_or(503),
            log_level: settings.log_level.get(limit.kind).unwrap_or(Level::Error),
            mode,
            turn: turn(limit.step),
            ends_turns,
            plain: Plain::of(limit, all).filter(|_| mode == Mode::Enforce && limit.zone.store().is_none()),
        }
    }
}

impl Plain {
    fn of(own: &'static Use, all: &[&'static Use]) -> Option<Self> {
        let Recipe::Constant(limit) = &own.recipe else { return None };
        let written = own.zone.shape.key()?.text;
        let key = all.iter().filter_map(|other| other.zone.shape.key()).find(|key| key.text == written)?;
        (own.cost.constant() == Some(1)).then_some(Self { key, limit })
    }
}
