//! Giving a new fingerprint exactly one cell, however many processes try at once.
//!
//! 1. Claim a cell by swapping in a pending value, made unique by a ticket.
//! 2. Scan both buckets again. Withdraw if a twin is published, and swap away every pending twin.
//! 3. Publish by swapping the claim for the record.
//!
//! Of two racing inserts, the one that claimed later sees the other's cell in step 2: it either
//! withdraws or cancels that claim, whose step 3 then fails. Without the ticket, a cancelled insert
//! could mistake someone's later claim of the same cell for its own, and publish unchecked.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::cell::{CellValue, Class};
use super::handle::{OnFull, Table};
use super::layout::{AtomicCell, Bucket};
use crate::key::Fingerprint;
use crate::time::Nanos;

const TIER_SHIFT: u32 = 62;
const BAN_TIER: u64 = 2;

pub(super) enum Lost {
    Race,
    Room,
}

pub(super) fn insert(table: &Table, cell: CellValue, now: Nanos) -> Result<(), Lost> {
    let fingerprint = cell.fingerprint();
    let buckets = table.buckets_of(fingerprint);
    let (place, victim) = choose(buckets, cell, table.on_full, now)?;

    let ticket = if cfg!(loom_without_tickets) { 0 } else { table.header().tickets.fetch_add(1, Relaxed) };
    let claim = CellValue::pending(fingerprint, ticket, now);
    place.swap(victim, claim).map_err(|_| Lost::Race)?;
    if victim.record().is_live(now) && !victim.is_pending() {
        table.header().evictions.fetch_add(1, Relaxed);
    }

    for other in buckets.iter().flat_map(|bucket| &bucket.0).filter(|other| !ptr::eq(*other, place)) {
        if !cancel_twin(other, fingerprint) {
            // Failure means that someone else has already taken the claim away.
            let _ = place.swap(claim, CellValue::EMPTY);
            return Err(Lost::Race);
        }
    }
    place.swap(claim, cell).map_err(|_| Lost::Race)
}

/// False if `place` holds a twin that is already published.
#[inline]
fn cancel_twin(place: &AtomicCell, fingerprint: Fingerprint) -> bool {
    if !place.may_name(fingerprint) {
        return true;
    }
    let mut seen = place.load();
    while seen.fingerprint() == fingerprint {
        if !seen.is_pending() {
            return false;
        }
        match place.swap(seen, CellValue::EMPTY) {
            Ok(()) => break,
            Err(changed) => seen = changed,
        }
    }
    true
}

/// A free cell in the emptier bucket, or else the cell to evict.
fn choose(
    buckets: [&Bucket; 2],
    cell: CellValue,
    on_full: OnFull,
    now: Nanos,
) -> Result<(&AtomicCell, CellValue), Lost> {
    let (mut free, mut most_room) = (None, 0);
    // Where records are pinned, new keys are refused anyway once it is full: a ban need not go for one.
    let highest_rank = if cell.class() == Class::Pinned { BAN_TIER << TIER_SHIFT } else { u64::MAX };
    let (mut victim, mut lowest_rank) = (None, highest_rank);
    for bucket in buckets {
        let (mut first_free, mut room) = (None, 0);
        for place in &bucket.0 {
            let seen = place.load();
            if seen.holds(cell.fingerprint()) {
                return Err(Lost::Race);
            } else if !seen.record().is_live(now) {
                first_free = first_free.or(Some((place, seen)));
                room += 1;
            } else if eviction_rank(seen) < lowest_rank {
                (victim, lowest_rank) = (Some((place, seen)), eviction_rank(seen));
            }
        }
        if room > most_room {
            (free, most_room) = (first_free, room);
        }
    }
    free.or(victim.filter(|_| on_full == OnFull::Evict)).ok_or(Lost::Room)
}

/// Lowest goes first: soonest to expire, then those being refused, then bans.
#[inline]
fn eviction_rank(cell: CellValue) -> u64 {
    let tier = match cell.class() {
        Class::Ordinary => u64::from(cell.is_refused()),
        Class::Ban => BAN_TIER,
        Class::Pinned => return u64::MAX,
    };
    tier << TIER_SHIFT | cell.record().expiry().0
}
