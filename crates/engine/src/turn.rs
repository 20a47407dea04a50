//! One request's dealings with one queue: its wait, its slot, and what its upstream tells `max=auto`.
//!
//! The queue stands in front of an ordinary conn limit. It decides whose turn it is; the request that it calls then
//! takes a slot from the zone's backend, like any other. So the ceiling is kept in one place, with a store or without.

use std::cell::Cell;
use std::iter;

use limit_traffic_config::QueuedLimit;
use limit_traffic_core::internal::{Arrival, Decidable, Place, Position, Probe, Sample, TurnedAway};
use limit_traffic_core::{Key, Mode, Nanos};

use crate::check::RequestCheck;
use crate::host::{Attempt, RequestId};
use crate::plan::PlanEntry;
use crate::runtime::Runtime;
use crate::zone::ZoneQueues;

/// A request that is called may find all slots held elsewhere, such as on another machine. It then looks again after a
/// pause, which doubles from the shortest to the longest.
const SHORTEST_PAUSE: Nanos = Nanos::from_millis(2);
const LONGEST_PAUSE: Nanos = Nanos::from_millis(40);

/// The statuses by which an upstream, or nginx for it, says that it has too much to do.
const OVERLOADED: [u16; 4] = [429, 502, 503, 504];

/// The request that a turn belongs to, and the limit at which it wants a slot.
pub struct Seeker<'r> {
    pub request: RequestId,
    pub entry: &'r PlanEntry,
    pub limit: &'r QueuedLimit,
    pub zone: &'r ZoneQueues,
    pub key: Key,
    pub mode: Mode,
    pub arrived: Nanos,
    /// The attempts at upstreams that the request had made before, which say nothing about this one.
    pub earlier_attempts: usize,
}

pub struct Turn<'r> {
    earlier: Option<&'r Turn<'r>>,
    pub of: Seeker<'r>,
    /// The `max` in force when it last looked.
    pub max: Cell<u64>,
    /// Its place in the queue, and how many may wait there.
    place: Cell<Option<(Place, u64)>>,
    has_waited: Cell<bool>,
    next_pause: Cell<Nanos>,
    look_again_at: Cell<Option<Nanos>>,
    decided_at: Cell<Option<Nanos>>,
    slot: Cell<Option<&'r RequestCheck<'r>>>,
    probe: Cell<Option<Probe>>,
    /// The parent's turn, in whose slot this subrequest runs.
    lender: Cell<Option<&'r Turn<'r>>>,
    /// How many need the slot still: this request, and the subrequests that run in it.
    users: Cell<u32>,
    is_using_slot: Cell<bool>,
}

impl<'r> Turn<'r> {
    pub fn new(earlier: Option<&'r Self>, of: Seeker<'r>, max: u64) -> Self {
        Self {
            earlier,
            of,
            max: Cell::new(max),
            place: Cell::default(),
            has_waited: Cell::default(),
            next_pause: Cell::new(SHORTEST_PAUSE),
            look_again_at: Cell::default(),
            decided_at: Cell::default(),
            slot: Cell::default(),
            probe: Cell::default(),
            lender: Cell::default(),
            users: Cell::default(),
            is_using_slot: Cell::default(),
        }
    }

    /// `latest` and all before it, newest first.
    pub fn chain(latest: Option<&'r Self>) -> impl Iterator<Item = &'r Self> + Clone {
        iter::successors(latest, |turn| turn.earlier)
    }

    /// Whether `other`, at the same zone, can go on in this turn's slot. A dry run's slot protects no back end.
    pub fn covers(&self, other: &Seeker<'_>) -> bool {
        let is_enforced = self.of.mode == Mode::Enforce;
        let is_enough = match other.mode {
            Mode::Enforce => is_enforced && self.has_slot(),
            _ => self.has_slot() || (!is_enforced && self.of.request == other.request),
        };
        self.of.key == other.key && is_enough
    }

    /// Lets a subrequest run in its parent's slot, for which it would otherwise wait.
    pub fn borrow_slot(&self, lender: &'r Self) {
        lender.users.update(|users| users + 1);
        self.lender.set(Some(lender));
        self.is_using_slot.set(true);
        self.decided_at.set(Some(self.of.arrived));
    }

    pub fn is_in_queue(&self) -> bool {
        self.place.get().is_some()
    }

    pub fn has_waited(&self) -> bool {
        self.has_waited.get()
    }

    pub fn is_decided(&self) -> bool {
        self.decided_at.get().is_some()
    }

    pub fn has_slot(&self) -> bool {
        self.is_using_slot.get()
    }

    /// How long it has waited. Timers count milliseconds, and any wait is at least one.
    pub fn waited(&self, now: Nanos) -> Nanos {
        let wait = (self.decided_at.get().unwrap_or(now) - self.of.arrived).max(Nanos::MILLISECOND);
        if self.has_waited.get() { wait } else { Nanos::ZERO }
    }

    pub fn arrive(&self, arrival: &Arrival) -> Result<(), TurnedAway> {
        let place = self.of.zone.queues.arrive(arrival, self.runtime())?;
        self.place.set(Some((place, arrival.room)));
        Ok(())
    }

    pub fn position(&self) -> Position {
        self.place.get().map_or(Position::Displaced, |(place, _)| self.of.zone.queues.position(place))
    }

    /// Notes that it must wait, and returns when to look at its position if there is no news. `None` if time is up.
    pub fn wait(&self, now: Nanos) -> Option<Nanos> {
        let deadline = self.of.arrived + self.of.limit.queue.as_ref().map_or(Nanos::ZERO, |queue| queue.timeout);
        if !self.has_waited.replace(true) {
            self.note_full();
            self.of.entry.zone.stats.as_ref().inspect(|stats| stats.count_wait());
        }
        (now < deadline).then(|| self.look_again_at.get().map_or(deadline, |moment| moment.min(deadline)))
    }

    /// It was called, but the backend had no slot.
    pub fn put_back(&self, now: Nanos) {
        let Some((place, room)) = self.place.get() else { return };
        self.share_estimate();
        self.of.zone.queues.put_back(place, room, self.runtime());
        let pause = self.next_pause.replace((self.next_pause.get() + self.next_pause.get()).min(LONGEST_PAUSE));
        self.look_again_at.set(Some(now + pause));
    }

    /// If its pause after [`put_back`](Self::put_back) is over, has the queue call the next waiter: maybe this one.
    pub fn end_pause(&self, now: Nanos) {
        if self.look_again_at.get().is_some_and(|moment| moment <= now) {
            self.look_again_at.set(None);
            self.pass_on();
        }
    }

    fn leave_queue(&self, held: Option<Nanos>) {
        self.place.take().inspect(|(place, _)| self.of.zone.queues.leave(*place, held, self.runtime()));
    }

    /// `check` is the decided limit. If that was granted, the turn has its slot until it [ends](Self::end).
    pub fn conclude(&self, check: &'r RequestCheck<'r>, now: Nanos) {
        self.decided_at.set(Some(now));
        if !check.outcome().ruling.passes() && !self.has_waited.get() {
            self.note_full();
        }
        if !check.is_granted() {
            return self.leave_queue(None);
        }
        self.slot.set(Some(check));
        self.users.set(1);
        self.is_using_slot.set(true);
        self.pass_on();
        let (Seeker { zone, key, .. }, in_progress) = (&self.of, check.outcome().usage.count + 1);
        self.probe
            .set(self.of.limit.bounds().map(|bounds| zone.estimates.begin(*key, bounds, in_progress, self.runtime())));
    }

    /// The present `max`, if it is `auto`.
    pub fn estimate(&self) -> Option<u64> {
        self.of.limit.bounds().map(|bounds| self.of.zone.estimates.max(self.of.key, bounds))
    }

    /// Tells `max=auto` how the upstream did, once. `attempts` are all that the request has made.
    pub fn measure(&self, attempts: impl Iterator<Item = Attempt>) {
        let Some((probe, bounds)) = self.probe.take().zip(self.of.limit.bounds()) else { return };
        let sample = attempts.skip(self.of.earlier_attempts).fold(Sample::Void, |sample, attempt| match attempt {
            _ if sample == Sample::Overloaded => sample,
            Attempt::Answered(status) if OVERLOADED.contains(&status) => Sample::Overloaded,
            Attempt::Answered(_) => Sample::Answered,
            Attempt::Unanswered => Sample::Abandoned,
            Attempt::Cached => sample,
        });
        self.of.zone.estimates.end(self.of.key, bounds, probe, sample, self.runtime());
        self.share_estimate();
    }

    /// The request needs its slot no more. That is freed once no subrequest runs in it either.
    pub fn give_up_slot(&self) {
        let holder = self.lender.get().unwrap_or(self);
        if self.is_using_slot.take() && holder.users.replace(holder.users.get().saturating_sub(1)) == 1 {
            holder.end();
        }
    }

    /// Frees its slot or its place at once. A second call does nothing.
    pub fn end(&self) {
        self.is_using_slot.set(false);
        self.measure(iter::empty());
        // The slot goes first, so that the waiter who is called finds it free.
        let slot = self.slot.take().inspect(|check| check.zone().backend.release(&check.reservation));
        let held = slot.and(self.decided_at.get()).map(|since| (self.runtime().recent() - since).max(Nanos(1)));
        self.leave_queue(held);
    }

    fn pass_on(&self) {
        self.place.get().inspect(|(place, _)| self.of.zone.queues.pass_on(*place, self.runtime()));
    }

    fn note_full(&self) {
        if self.of.limit.bounds().is_some() {
            self.of.zone.estimates.note_full(self.of.key, self.runtime());
        }
    }

    fn share_estimate(&self) {
        if let Some(max) = self.estimate().filter(|_| self.is_in_queue()) {
            self.of.zone.queues.set_max(self.of.key, max, self.runtime());
        }
    }

    fn runtime(&self) -> &'r dyn Runtime {
        self.of.entry.zone.runtime()
    }
}
