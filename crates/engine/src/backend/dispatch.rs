//! The backends as one type, with what a request needs of them.

use std::io;
use std::rc::Rc;

use limit_traffic_config::ZoneConfig;
use limit_traffic_core::internal::{Decidable, Limit};
use limit_traffic_core::{Clock, ConcurrencyLimit, Key, Nanos, Receipt, Record};
use limit_traffic_redis::Digest;

use super::backlog::ZoneBacklog;
use super::bans::{self, List, SharedBans};
use super::key::KeyId;
use super::leases::Leases;
use super::local::Local;
use super::reservation::{Ending, Remote, Reservation, Source, Terms};
use super::stored::{Counter, Stored};
use crate::arena::{Arena, NoMemory};
use crate::store::Store;

pub struct Backend(pub(super) Kind);

pub(super) enum Kind {
    Local(Rc<Local>),
    Store { stored: Rc<Stored>, bans: Vec<Rc<SharedBans>> },
    Leased { stored: Rc<Stored>, bans: Vec<Rc<SharedBans>>, leases: Rc<Leases> },
}

impl Backend {
    /// `previous` is the zone's backend before a reload, and `is_reused` says that it had the same memory.
    pub fn new(
        zone: &ZoneConfig,
        local: Local,
        store: Option<Rc<Store>>,
        previous: Option<&Self>,
        is_reused: bool,
    ) -> io::Result<Self> {
        let Some(store) = store else { return Ok(Self(Kind::Local(Rc::new(local)))) };
        let earlier = previous.and_then(Self::stored).filter(|old| old.store.has_data_of(&store));
        let backlog = || ZoneBacklog::new(zone.size, earlier.and_then(|old| old.backlog.as_ref()));
        let backlog = zone.spec.has_quotas().then(backlog).transpose()?;
        let (stored, reused) =
            (Rc::new(Stored { zone: zone.name.clone(), local, store, backlog }), previous.filter(|_| is_reused));
        let share = |list| {
            let reused = reused.and_then(|old| old.list(list)).map(Rc::as_ref);
            SharedBans::new(Rc::clone(&stored), list, zone.ban, reused).map(Rc::new)
        };
        let bans = List::all_of(zone).map(share).collect::<io::Result<_>>()?;
        Ok(Self(match zone.lease {
            0 => Kind::Store { stored, bans },
            size => Kind::Leased { stored, bans, leases: Rc::new(Leases::new(size)) },
        }))
    }

    /// The zone's own memory, which enforces the bans of every backend.
    pub fn local(&self) -> &Local {
        match &self.0 {
            Kind::Local(local) => local,
            Kind::Store { stored, .. } | Kind::Leased { stored, .. } => &stored.local,
        }
    }

    pub(super) fn stored(&self) -> Option<&Rc<Stored>> {
        match &self.0 {
            Kind::Local(_) => None,
            Kind::Store { stored, .. } | Kind::Leased { stored, .. } => Some(stored),
        }
    }

    /// What it shares with other machines about bans.
    pub(super) fn lists(&self) -> &[Rc<SharedBans>] {
        match &self.0 {
            Kind::Local(_) => &[],
            Kind::Store { bans, .. } | Kind::Leased { bans, .. } => bans,
        }
    }

    pub(super) fn list(&self, list: List) -> Option<&Rc<SharedBans>> {
        self.lists().iter().find(|bans| bans.list == list)
    }

    pub(super) fn leases(&self) -> Option<&Rc<Leases>> {
        if let Kind::Leased { leases, .. } = &self.0 { Some(leases) } else { None }
    }

    /// Whether its reservations must be [consulted](super::consult) before they are decided.
    pub fn may_answer_later(&self) -> bool {
        self.stored().is_some()
    }

    /// Whether both give any text the same [`KeyId`].
    pub fn identifies_like(&self, other: &Self) -> bool {
        self.local().counts.secret() == other.local().counts.secret()
            && self.stored().is_some() == other.stored().is_some()
    }

    pub fn identify(&self, text: &[u8]) -> KeyId {
        match &self.0 {
            Kind::Local(local) => KeyId { key: local.counts.key(text), digest: None },
            Kind::Store { stored, .. } | Kind::Leased { stored, .. } => {
                let digest = Digest::of(text);
                KeyId { key: stored.key_of(digest), digest: Some(digest) }
            }
        }
    }

    /// The name of a `distinct` value. In a store, every machine must give it the same.
    pub fn identify_value(&self, text: &[u8]) -> Key {
        Key::from_bits(self.identify(text).number() as u64)
    }

    /// Begins a request's use of a limit. Nothing is charged yet.
    pub fn reserve<'r>(
        &'r self,
        terms: &'r Terms,
        id: KeyId,
        arena: impl Arena<'r>,
        clock: &dyn Clock,
    ) -> Result<Reservation<'r>, NoMemory> {
        let remote =
            |digest| arena.keep(Remote { digest, lease_before: 0, local_slot: Receipt::default(), fallback: None });
        Ok(Reservation::new(self.local(), terms, id.key, id.digest.map(remote).transpose()?, clock))
    }

    pub(super) fn counter(&self, reservation: &Reservation<'_>) -> Option<Counter> {
        Some(self.stored()?.counter(reservation.remote.as_ref()?.digest, reservation.terms.limit))
    }

    /// Follows a decision that was [consulted](super::consult) on: what was not granted goes back.
    pub fn conclude(&self, reservation: &mut Reservation<'_>) {
        let Terms { limit, cost, .. } = *reservation.terms;
        match (reservation.source, reservation.is_granted(), &mut reservation.remote) {
            (Source::Store | Source::Lease, false, _) => {
                self.release(reservation);
                reservation.outcome.receipt = Receipt::default();
            }
            (Source::Lease, true, Some(remote)) => {
                let (before, left) = (remote.lease_before, remote.lease_before - cost);
                if let Some(leases) = self.leases().filter(|leases| leases.runs_low(before, left)) {
                    self.counter(reservation).inspect(|counter| leases.top_up(counter, left));
                }
            }
            (Source::Store, true, Some(remote)) if matches!(limit, Limit::Concurrency(_)) => {
                let (local, any_number) = (self.local(), ConcurrencyLimit::new(u64::MAX, 0, Nanos::ZERO));
                remote.local_slot =
                    local.commit(reservation.key, &Limit::Concurrency(any_number), 1, &*local.runtime).receipt;
            }
            (Source::Local, true, Some(_)) => {
                self.counter(reservation).inspect(|counter| counter.keep_local_charge(reservation.outcome.receipt));
            }
            _ => {}
        }
    }

    /// Gives back all that the reservation was charged. This is how a conn slot is freed. Call it once.
    pub fn release(&self, reservation: &Reservation<'_>) {
        let (limit, receipt) = (&reservation.terms.limit, reservation.outcome.receipt);
        match reservation.source {
            _ if receipt.is_empty() => {}
            Source::Local => {
                reservation.local.undo(reservation.key, limit, receipt);
                self.counter(reservation).inspect(|counter| counter.keep_local_refund(receipt));
            }
            Source::Lease => Leases::put_back(reservation),
            _ => self.release_in_store(reservation),
        }
    }

    /// Gives back the charge of a rate or a quota that has been decided. A second call does nothing.
    pub fn refund(&self, reservation: &Reservation<'_>) {
        if reservation.ending.replace(Ending::Refunded) != Ending::Refunded {
            self.release(reservation);
        }
    }

    fn release_in_store(&self, reservation: &Reservation<'_>) {
        self.counter(reservation).inspect(|counter| counter.refund(reservation.outcome.receipt));
        let local_slot = reservation.remote.as_ref().map(|remote| remote.local_slot).unwrap_or_default();
        reservation.local.undo(reservation.key, &reservation.terms.limit, local_slot);
    }

    /// Charges or refunds the difference between what was reserved and the true `cost`. Call it once.
    pub fn settle(&self, reservation: &Reservation<'_>, cost: u64) {
        let (limit, receipt) = (&reservation.terms.limit, reservation.outcome.receipt);
        if !reservation.is_granted() || !reservation.outcome.ruling.admits() || !limit.takes_cost() {
            return;
        }
        match (reservation.source, self.counter(reservation), limit) {
            (Source::Store, Some(counter), _) => counter.settle(receipt, cost),
            (Source::Local, Some(counter), Limit::Quota(quota)) => counter.settle_locally(*quota, receipt, cost),
            // A full zone is counted and warned of by the table; the response is already out.
            (Source::Local, ..) if limit.settle(self.local().handle(reservation.key, limit), receipt, cost).is_ok() => {
            }
            _ => return,
        }
        reservation.ending.set(Ending::Settled(cost.min(Record::MAX_COUNT)));
    }

    /// Does what is due in this worker, at each tick.
    pub fn keep_up(&self) {
        self.leases().inspect(|leases| leases.hand_back(self.local().runtime.now()));
        self.stored().inspect(|stored| stored.keep_up());
    }

    /// How many changes its store will never get. `None` if it keeps none for a store.
    pub fn backlog_overflows(&self) -> Option<u64> {
        self.stored()?.backlog.as_ref().map(ZoneBacklog::overflows)
    }

    /// Keeps the bans of those `backends` that use `store` in step with it. Call it at each tick.
    pub fn follow_bans<'a>(store: &Rc<Store>, backends: impl Iterator<Item = &'a Self> + Clone) {
        let own = backends.flat_map(Self::lists).filter(|bans| Rc::ptr_eq(&bans.stored.store, store));
        if store.take_has_connected() {
            own.clone().for_each(|bans| bans.doubt_store());
        }
        if store.claim_poll() {
            bans::poll(store, own.cloned().collect());
        }
    }

    /// Whether a copy of the table of `old` would mean the same here.
    pub fn can_copy_records_of(&self, old: &Self) -> bool {
        // A copy of a lease would be spent a second time. The store has the counts.
        self.identifies_like(old) && old.leases().is_none()
    }

    /// Takes in what `old` knows beside its table. `is_reused` says that both have the same memory.
    pub fn take_over(&self, old: &Self, is_reused: bool) {
        for (bans, old_bans) in self.lists().iter().filter_map(|bans| Some((bans, old.list(bans.list)?))) {
            if !is_reused {
                bans.copy_from(old_bans);
            }
            // Another store would otherwise be sent these bans, as if it had lost them.
            if self.cause_of_fresh_start(old).is_some() {
                bans.forget_all();
            }
        }
    }

    /// Why it does not have the counts and bans of `old`, if it does not.
    pub fn cause_of_fresh_start(&self, old: &Self) -> Option<&'static str> {
        match (old.store(), self.store()) {
            (None, None) => None,
            (None, Some(_)) => Some("\"store=\" was added"),
            (Some(_), None) => Some("\"store=\" was removed"),
            (Some(old), Some(new)) => (!new.has_data_of(old))
                .then_some("\"store=\" changed (unless both stores have the same servers and prefix)"),
        }
    }

    /// The store that it uses, for reports.
    pub fn store(&self) -> Option<&Rc<Store>> {
        self.stored().map(|stored| &stored.store)
    }

    /// A key's [number](KeyId::number) as callers of the API see it.
    pub fn write_id(&self, number: u128) -> String {
        format!("{number:0width$x}", width = if self.stored().is_some() { 32 } else { 12 })
    }

    /// The key that [`write_id`](Self::write_id) gave this text.
    pub fn read_id(&self, text: &[u8]) -> Option<KeyId> {
        let text = str::from_utf8(text).ok().filter(|text| text.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
        match self.stored() {
            Some(stored) => {
                Digest::parse(text).map(|digest| KeyId { key: stored.key_of(digest), digest: Some(digest) })
            }
            None => {
                let bits = u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 12)?;
                Some(KeyId { key: Key::from_bits(bits), digest: None })
            }
        }
    }
}
