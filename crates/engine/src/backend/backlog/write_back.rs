//! A walk over a zone's backlog that sends the store its entries, and drops those whose window has ended.
//!
//! One worker walks at a time, in steps. That only saves work: an entry that is sent twice counts once.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use limit_traffic_config::Word;
use limit_traffic_core::Nanos;
use limit_traffic_core::internal::{BusyTier, Limit, SealedEntry};
use limit_traffic_redis::{Action, Answer, Correction, Name, Op, Unanswered};

use super::change::Change;
use super::shared::{Part, ZoneBacklog};
use crate::runtime::Runtime;
use crate::store::Store;
use crate::ticket::Ticket;

/// About a millisecond of the worker's time, if all are sent.
const PLACES_IN_STEP: usize = 2048;
/// How long after a walk's last step another worker may begin one.
const PAUSE: Nanos = Nanos::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    /// Charges come first, since a count cannot go below zero.
    Charges,
    Refunds,
    /// This finds out which tiers are empty.
    Check,
}

struct Step {
    pass: Pass,
    part: usize,
    tier: BusyTier,
    places: Range<usize>,
}

struct Walk {
    backlog: ZoneBacklog,
    zone: Word,
    store: Rc<Store>,
    runtime: Rc<dyn Runtime>,
    steps: std::vec::IntoIter<Step>,
    /// Whether the tier that is being checked has been empty so far.
    is_empty: bool,
    /// Whether a charge may have been left behind. Then the refunds wait for the next walk.
    has_missed: Rc<Cell<bool>>,
}

/// Call it at each tick.
pub fn write_back_if_due(backlog: &ZoneBacklog, zone: &Word, store: &Rc<Store>, runtime: &Rc<dyn Runtime>) {
    let parts = backlog.parts.iter().enumerate();
    let tiers: Vec<_> = parts.flat_map(|(part, it)| it.entries.busy_tiers().map(move |tier| (part, tier))).collect();
    // A worker that is cut off leaves it to the others, unless none of them does it.
    let patience = if !tiers.is_empty() && store.client().is_down() { PAUSE } else { Nanos::ZERO };
    if tiers.is_empty() || runtime.is_exiting() || !backlog.claim_write_back(runtime.now() - patience, PAUSE + patience)
    {
        return;
    }
    let mut steps = Vec::new();
    for pass in [Pass::Charges, Pass::Refunds, Pass::Check] {
        for (part, tier) in &tiers {
            let ranges =
                tier.places.clone().step_by(PLACES_IN_STEP).map(|it| it..tier.places.end.min(it + PLACES_IN_STEP));
            steps.extend(ranges.map(|places| Step { pass, part: *part, tier: tier.clone(), places }));
        }
    }
    let (backlog, zone, store, runtime) = (backlog.clone(), zone.clone(), Rc::clone(store), Rc::clone(runtime));
    Walk { backlog, zone, store, runtime, steps: steps.into_iter(), is_empty: true, has_missed: Rc::default() }.go_on();
}

impl Walk {
    fn go_on(mut self) {
        let Some(Step { pass, part, tier, places }) = self.steps.next().filter(|_| !self.runtime.is_exiting()) else {
            return;
        };
        let (part, ticket) = (&self.backlog.parts[part], Ticket::default());
        self.backlog.put_off_write_back(self.runtime.now() + PAUSE);
        if pass == Pass::Check {
            self.is_empty =
                (self.is_empty || places.start == tier.places.start) && part.entries.is_empty(places.clone());
            if self.is_empty && places.end == tier.places.end {
                part.entries.note_empty(&tier);
            }
        } else {
            self.send(part, places, pass, &ticket);
        }
        let runtime = Rc::clone(&self.runtime);
        ticket.when_ready(move || runtime.later(Box::new(move || self.go_on())));
    }

    /// Sends what is due in these places. The ticket is ready once all of that has been answered, or has failed.
    fn send(&self, part: &Part, places: Range<usize>, pass: Pass, ticket: &Ticket) {
        // A sealed entry takes no more amounts, so no entry is sealed while the store is down.
        let (now, is_up) = (self.runtime.now(), !self.store.client().is_down());
        self.has_missed.update(|has_missed| has_missed || !is_up);
        let sends_refunds = pass == Pass::Refunds && !self.has_missed.get();
        let is_due = |subject, amount: i64| {
            let has_turn = if amount > 0 { pass == Pass::Charges } else { sends_refunds };
            Change::from_subject(subject).is_some_and(|it| it.ends <= now || (is_up && it.due <= now && has_turn))
        };
        for entry in places.filter_map(|place| part.entries.seal(place, is_due)) {
            let Some(op) = self.correction(part, entry, now) else {
                part.entries.remove(entry.id);
                continue;
            };
            let (entries, promise, has_missed) = (part.entries.clone(), ticket.promise(), Rc::clone(&self.has_missed));
            let done = move |answers: Result<&[Answer], Unanswered>| {
                if matches!(answers, Ok([Answer { spare: 1, .. }])) {
                    entries.remove(entry.id);
                } else {
                    has_missed.set(true);
                }
                drop(promise);
            };
            self.store.client().add_chore(op, Box::new(done));
        }
    }

    /// `None` if the entry would change nothing.
    fn correction(&self, part: &Part, SealedEntry { id, subject, amount }: SealedEntry, now: Nanos) -> Option<Op> {
        let change = Change::from_subject(subject).filter(|it| it.ends > now && (amount != 0 || !it.is_wanted))?;
        let Change { digest, is_wanted, mark, .. } = change;
        let (trace, limit) = (change.trace.unwrap_or(part.trace_of(id)), Limit::Quota(change.quota));
        let action = Action::Correct(Correction { trace, is_wanted, amount, ends_in: change.ends - now, mark });
        Some(Op { name: Name { zone: Rc::clone(&self.zone.0), digest, tag: limit.tag() }, limit, action })
    }
}
