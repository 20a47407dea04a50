//! Adding to a backlog while it is sent.

use limit_traffic_core::internal::{Backlog, SealedEntry};

use crate::support::*;

/// Does as a worker whose store answers at once, and returns what it has sent.
fn write_back(backlog: &Backlog) -> Vec<SealedEntry> {
    let mut sent = Vec::new();
    for tier in backlog.busy_tiers() {
        let entries = tier.places.clone().filter_map(|place| backlog.seal(place, |_, _| true));
        sent.extend(entries.inspect(|entry| backlog.remove(entry.id)));
        if backlog.is_empty(tier.places.clone()) {
            backlog.note_empty(&tier);
        }
    }
    sent
}

/// What a store would have for subjects 0 and 1 after a last walk. It takes each id once.
fn totals(backlog: &Backlog, sent: &[Vec<SealedEntry>]) -> [i64; 2] {
    let mut entries = [sent.concat(), write_back(backlog)].concat();
    entries.sort_unstable_by_key(|entry| (entry.id.place, entry.id.generation));
    entries.dedup();
    assert!(entries.windows(2).all(|pair| pair[0].id != pair[1].id), "one id has two contents");
    [0, 1].map(|number| entries.iter().filter(|entry| entry.subject == [number]).map(|entry| entry.amount).sum())
}

/// Each thread adds 10 to its subject, or without one writes back. Subject 0 has 1 to begin with.
fn add_and_send<const N: usize>(subjects: [Option<u64>; N]) -> [i64; 2] {
    let backlog = Backlog::new(4).unwrap();
    assert!(backlog.add([0], 1));
    let sent = race(&backlog, subjects, |backlog, subject| {
        let Some(subject) = subject else { return write_back(backlog) };
        assert!(backlog.add([subject], 10));
        Vec::new()
    });
    totals(&backlog, &sent)
}

#[test]
fn an_amount_is_sent_once_although_two_workers_write_back() {
    explore(2, || assert_eq!(add_and_send([Some(0), None, None]), [11, 0]));
}

#[test]
fn an_amount_never_goes_to_the_next_subject_in_its_place() {
    explore(2, || assert_eq!(add_and_send([Some(0), Some(1), None]), [11, 10]));
}
