//! Amounts that wait for a store.

use std::collections::HashMap;
use std::thread;

use limit_traffic_core::internal::{Backlog, SealedEntry, Subject};

fn subject(number: u64) -> Subject {
    [number; _]
}

fn seal_all(backlog: &Backlog) -> Vec<SealedEntry> {
    backlog.busy_tiers().flat_map(|tier| tier.places).filter_map(|place| backlog.seal(place, |_, _| true)).collect()
}

fn amounts(backlog: &Backlog) -> Vec<(u64, i64)> {
    let mut amounts: Vec<_> = seal_all(backlog).iter().map(|entry| (entry.subject[0], entry.amount)).collect();
    amounts.sort_unstable();
    amounts
}

#[test]
fn amounts_of_one_subject_add_up_until_it_is_sealed() {
    let backlog = Backlog::new(100).unwrap();
    assert!([(1, 5), (2, 1), (1, -7)].into_iter().all(|(number, amount)| backlog.add(subject(number), amount)));
    assert_eq!(amounts(&backlog), [(1, -2), (2, 1)]);
    assert!(backlog.add(subject(1), 9));
    assert_eq!(amounts(&backlog), [(1, -2), (1, 9), (2, 1)]);
}

#[test]
fn an_entry_that_is_not_due_stays_open() {
    let backlog = Backlog::new(100).unwrap();
    let id = backlog.insert(subject(1), 5).unwrap();
    assert_eq!(backlog.seal(id.place, |it, amount| (it, amount) != (subject(1), 5)), None);
    assert!(backlog.add(subject(1), 1));
    assert_eq!(amounts(&backlog), [(1, 6)]);
}

#[test]
fn an_entry_keeps_its_id_and_a_late_removal_spares_the_next_in_its_place() {
    let backlog = Backlog::new(100).unwrap();
    let first = backlog.insert(subject(1), 5).unwrap();
    let sealed = [SealedEntry { id: first, subject: subject(1), amount: 5 }];
    assert_eq!([seal_all(&backlog), seal_all(&backlog)], [sealed; 2]);
    backlog.remove(first);
    let second = backlog.insert(subject(1), 6).unwrap();
    assert!(second.place == first.place && second != first);
    backlog.remove(first);
    assert_eq!(amounts(&backlog), [(1, 6)]);
}

#[test]
fn nearly_all_places_can_be_filled_and_a_full_backlog_still_adds_up() {
    let backlog = Backlog::new(4096).unwrap();
    let kept = (0..4096).filter(|number| backlog.add(subject(*number), 1)).count();
    assert!(kept > 3700, "{kept}");
    let more = (4096..20_000).filter(|number| backlog.add(subject(*number), 1)).count();
    assert_eq!(kept + more, 4096);
    assert!(backlog.add(subject(0), 1));
    assert_eq!(amounts(&backlog)[..2], [(0, 2), (1, 1)]);
}

#[test]
fn a_tier_is_busy_until_it_is_found_empty_with_no_entry_since() {
    let backlog = Backlog::new(100_000).unwrap();
    assert_eq!(backlog.busy_tiers().count(), 0);
    let id = backlog.insert(subject(1), 1).unwrap();
    let [tier] = &backlog.busy_tiers().collect::<Vec<_>>()[..] else { panic!("not one tier") };
    assert_eq!((tier.places.len(), backlog.is_empty(tier.places.clone())), (256, false));
    backlog.remove(id);
    assert!(backlog.is_empty(tier.places.clone()));

    let id = backlog.insert(subject(2), 1).unwrap();
    backlog.note_empty(tier);
    assert_eq!(amounts(&backlog), [(2, 1)]);
    backlog.remove(id);
    backlog.busy_tiers().for_each(|tier| backlog.note_empty(&tier));
    assert_eq!(backlog.busy_tiers().count(), 0);
}

#[test]
fn senders_that_race_with_adders_and_each_other_see_each_amount_under_one_id() {
    const ADDS: i64 = 5000;
    let backlog = Backlog::new(4096).unwrap();
    let drain = || seal_all(&backlog).into_iter().inspect(|entry| backlog.remove(entry.id)).collect::<Vec<_>>();
    let work = || {
        let mut sent = Vec::new();
        for number in 0..ADDS {
            assert!(backlog.add(subject(number as u64 % 3), 1));
            sent.extend(if number % 16 == 0 { drain() } else { Vec::new() });
        }
        sent
    };
    let sent = thread::scope(|scope| [(); 3].map(|()| scope.spawn(work)).map(|thread| thread.join().unwrap()));
    let mut by_id = HashMap::new();
    for entry in sent.into_iter().flatten().chain(drain()) {
        assert_eq!(*by_id.entry((entry.id.place, entry.id.generation)).or_insert(entry), entry);
    }
    assert_eq!(by_id.values().map(|entry| entry.amount).sum::<i64>(), 3 * ADDS);
}
