//! Processes that race for the same keys. `--nocapture` shows how many races were lost.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;

use limit_traffic_core::internal::{Ban, BanPolicy, Limit};
use limit_traffic_core::*;

use crate::processes::*;
use crate::support::*;

const LIMIT: u64 = 20;
const HOUR: Nanos = Nanos::from_secs(3600);

fn large_table() -> Table {
    Table::new(1 << 22, SECRET).unwrap()
}

#[test]
fn racing_processes_are_admitted_exactly_as_often_as_one_alone() {
    const KEYS: u64 = 30;
    for limit in each_kind(LIMIT) {
        let (arena, table, mut alone) = (Arena::new(), large_table(), Client::new());
        until_contended(&arena, 12, |round| {
            let admitted = counters(KEYS as usize);
            race(|worker| {
                let racer = arena.racer(round * WORKERS + worker, 16);
                for (number, admitted) in (0..).zip(admitted.iter()) {
                    let handle = KeyHandle { table: &table, key: table.key(&[number]), clock: &racer };
                    while racer.watch(&limit).commit(handle, 1).ruling.admits() {
                        assert!(admitted.fetch_add(1, SeqCst) < LIMIT);
                    }
                }
            });
            alone.now = arena.now();
            let expected = alone.drain(&limit);
            admitted.iter().for_each(|count| assert_eq!(count.load(SeqCst), expected, "{limit:?}"));
            assert!(!has_duplicates(&table, arena.now()));
            arena.advance(secs(Dice::new(round).below(6000)));
        });
        println!("{} races lost at a allowance clock", arena.lost_races());
    }
}

/// What racing processes were admitted while the clock ran, by the mark of their receipts.
fn admitted_while_time_passes(limit: &Limit) -> Vec<(Nanos, Admitted)> {
    const REQUESTS: u64 = 1000;
    let (arena, client, mut admitted) = (Arena::new(), Client::of(&large_table(), 0), Vec::new());
    until_contended(&arena, 3, |round| {
        let notes = counters((WORKERS * REQUESTS * 3) as usize);
        race(|worker| {
            let racer = arena.racer(round * WORKERS + worker, 8);
            for note in notes.chunks(3).skip(worker as usize).step_by(WORKERS as usize) {
                arena.advance(secs(racer.dice.below(300)));
                let handle = KeyHandle { clock: &racer, ..client.handle() };
                let receipt = racer.watch(limit).commit(handle, 1 + racer.dice.below(2)).receipt;
                let values = [receipt.mark, racer.last_reading().0, receipt.units];
                note.iter().zip(values).for_each(|(field, value)| field.store(value, SeqCst));
            }
        });
        let notes = notes.chunks(3).map(|note| [0, 1, 2].map(|field| note[field].load(SeqCst)));
        let charges = notes.filter(|[_, _, units]| *units > 0);
        admitted.extend(charges.map(|[mark, at, units]| (Nanos(mark), Admitted { at: Nanos(at), units })));
    });
    println!("{} races lost at a running clock", arena.lost_races());
    admitted
}

#[test]
fn while_time_passes_a_raced_rate_admits_no_more_than_its_bucket_and_what_leaks() {
    let mut admitted = admitted_while_time_passes(&each_kind(LIMIT)[0]);
    admitted.sort_by_key(|(_, one)| one.at);
    let (mut paid_at, mut most_owed) = (Nanos::ZERO, Nanos::ZERO);
    for (_, one) in admitted {
        paid_at = paid_at.max(one.at) + Nanos(one.units * HOUR.0 / LIMIT);
        most_owed = most_owed.max(paid_at - one.at);
    }
    assert!((secs(3500)..=HOUR).contains(&most_owed), "{most_owed:?}");
}

#[test]
fn while_time_passes_raced_windows_never_overlap_or_overflow() {
    for algorithm in [Algorithm::Fixed, Algorithm::Aligned, Algorithm::Sliding] {
        let mut windows = BTreeMap::<Nanos, u64>::new();
        for (mark, one) in admitted_while_time_passes(&quota(LIMIT, "1h", algorithm)) {
            *windows.entry(mark).or_default() += one.units;
        }
        assert_eq!(windows.values().max(), Some(&LIMIT), "{algorithm:?}");
        for (earlier, later) in windows.keys().zip(windows.keys().skip(1)) {
            // An aligned window ends late by any time that passes between its opener's two clock readings.
            let on_time = if algorithm == Algorithm::Aligned { Nanos(earlier.0 / HOUR.0 * HOUR.0) } else { *earlier };
            assert!(*later - on_time >= HOUR, "{algorithm:?}: {earlier:?} and {later:?}");
        }
    }
}

#[test]
fn while_time_passes_a_raced_log_holds_no_more_than_its_limit_in_any_span() {
    let admitted = admitted_while_time_passes(&quota(LIMIT, "1h", Algorithm::Log));
    let admissions: Vec<_> = admitted.into_iter().map(|(_, one)| one).collect();
    assert_eq!(admissions.iter().map(|one| admitted_in(&admissions, HOUR, one.at)).max(), Some(LIMIT));
}

#[test]
fn racing_decisions_admit_the_tightest_limit_and_refusals_leave_no_charge() {
    const KEYS: u64 = 50;
    for tight in each_kind(5) {
        let (arena, table) = (Arena::new(), large_table());
        let loose =
            [rate("1r/s", 999, u64::MAX), quota(1000, "1d", Algorithm::Sliding), quota(1000, "1d", Algorithm::Log)];
        until_contended(&arena, 4, |round| {
            let admitted = counters(KEYS as usize);
            let keys = || (round * KEYS..).zip(admitted.iter());
            race(|worker| {
                let (racer, mut client) = (arena.racer(round * WORKERS + worker, 16), Client::of(&table, 0));
                let watched = [&loose[0], &loose[1], &loose[2], &tight].map(|limit| racer.watch(limit));
                for (number, admitted) in keys() {
                    let key = client.numbered(number).key;
                    for _ in 0..5 {
                        let mut checks = watched.each_ref().map(|limit| Check::new(limit, &table, key));
                        admitted.fetch_add((decide(&mut checks, &racer) == Verdict::Pass).into(), SeqCst);
                    }
                }
            });
            for (number, admitted) in keys() {
                let [rate, sliding, log] = loose.map(|limit| Client::of(&table, number).usage(&limit));
                assert_eq!([admitted.load(SeqCst), sliding.count, log.count], [5; 3], "{tight:?}");
                assert_eq!(rate.ends_in, secs(5));
            }
        });
        println!("{} races lost by combined limits", arena.lost_races());
    }
}

#[test]
fn racing_processes_never_hold_more_slots_than_there_are() {
    let (arena, limit, client) = (Arena::new(), concurrency(2, 0, secs(1)), Client::new());
    let (holding, most) = (counters(1), counters(1));
    until_contended(&arena, 3, |round| {
        race(|worker| {
            let racer = arena.racer(round * WORKERS + worker, 8);
            let handle = KeyHandle { clock: &racer, ..client.handle() };
            for _ in 0..2000 {
                let receipt = racer.watch(&limit).commit(handle, 1).receipt;
                most[0].fetch_max(holding[0].fetch_add(receipt.units, SeqCst) + receipt.units, SeqCst);
                racer.now();
                holding[0].fetch_sub(receipt.units, SeqCst);
                limit.undo(handle, receipt);
            }
        });
    });
    assert_eq!((most[0].load(SeqCst), client.usage(&limit).count), (2, 0));
}

#[test]
fn racing_strikes_all_count_and_start_one_ban() {
    let (arena, table, totals) = (Arena::new(), large_table(), counters(2));
    let policy = BanPolicy { duration: HOUR, after: WORKERS, within: HOUR };
    race(|worker| {
        let (racer, mut client) = (arena.racer(worker, 16), Client::of(&table, 0));
        for number in 0..2000 {
            let handle = KeyHandle { clock: &racer, ..client.numbered(number).handle() };
            totals[0].fetch_add(policy.strike(handle).into(), SeqCst);
            totals[1].fetch_add(ban_for(HOUR).start(handle).unwrap().into(), SeqCst);
        }
    });
    assert_eq!([totals[0].load(SeqCst), totals[1].load(SeqCst)], [2000; 2]);
    assert_eq!(Ban::list(&table, 0..table.cells(), START).count(), 2000);
}
