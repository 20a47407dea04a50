//! Inserting, updating and evicting.

use limit_traffic_core::*;

use crate::support::*;

/// It takes three to need tickets: one is cancelled by the second, and meets the third's claim.
#[test]
fn three_inserts_of_one_key_leave_one_cell() {
    explore(3, || {
        let (table, limit) = (table(2), quota(1, Algorithm::Fixed));
        let admitted = race(&table, [(); 3], move |table, ()| admits(table, limit, KEY, NOW));
        assert_no_duplicate(&table);
        assert_eq!(how_many(&admitted), 1);
    });
}

#[test]
fn two_inserts_of_one_key_both_count_whichever_bucket_they_choose() {
    explore(4, || {
        let (table, limit) = (table(4), quota(2, Algorithm::Fixed));
        assert_eq!(race(&table, [(); 2], move |table, ()| admits(table, limit, KEY, NOW)), [true; 2]);
        assert_no_duplicate(&table);
        assert_eq!(usage(&table, limit, KEY, NOW).count, 2);
    });
}

#[test]
fn two_keys_that_want_the_same_cell_get_one_each() {
    explore(4, || {
        let (table, limit) = (table(2).on_full(OnFull::Reject), quota(1, Algorithm::Fixed));
        assert_eq!(race(&table, [KEY, OTHER_KEY], move |table, key| admits(table, limit, key, NOW)), [true; 2]);
        assert_eq!([KEY, OTHER_KEY].map(|key| usage(&table, limit, key, NOW).count), [1; 2]);
    });
}

#[test]
fn three_updates_admit_exactly_what_remains() {
    for limit in [rate(2), quota(3, Algorithm::Fixed), slots(3)] {
        explore(3, move || {
            let table = table(2);
            admits(&table, limit, KEY, NOW);
            assert_eq!(how_many(&race(&table, [(); 3], move |table, ()| admits(table, limit, KEY, NOW))), 2);
            assert!(!admits(&table, limit, KEY, NOW));
        });
    }
}

#[test]
fn an_expired_cell_goes_to_its_key_or_a_new_one_and_both_are_counted() {
    explore(2, || {
        let (table, limit) = (table(2).on_full(OnFull::Reject), quota(2, Algorithm::Fixed));
        admits(&table, limit, KEY, NOW - Nanos::from_secs(60));
        let admitted = race(&table, [KEY, KEY, OTHER_KEY], move |table, key| admits(table, limit, key, NOW));
        assert_no_duplicate(&table);
        let counts = [KEY, OTHER_KEY].map(|key| usage(&table, limit, key, NOW).count);
        assert_eq!(counts, [how_many(&admitted[..2]), how_many(&admitted[2..])]);
        assert!(how_many(&admitted) >= 2);
    });
}

#[test]
fn an_update_never_lands_on_the_key_that_evicted_it() {
    explore(4, || {
        let (table, limit) = (table(2), quota(1000, Algorithm::Fixed));
        let spend = move |table: &Table, (key, cost)| limit.commit(handle(table, key, &NOW), cost).ruling;
        admits(&table, slots(1), KEY, NOW);
        spend(&table, (KEY, 1));

        assert_eq!(race(&table, [(KEY, 10), (OTHER_KEY, 100)], spend), [Admission::PASS; 2]);
        let counts = [KEY, OTHER_KEY].map(|key| usage(&table, limit, key, NOW).count);
        assert!(counts == [10, 0] || counts == [0, 100], "{counts:?}");
        assert_eq!(usage(&table, slots(1), KEY, NOW).count, 1);
    });
}

#[test]
fn two_inserts_of_one_key_that_both_evict_leave_one_cell() {
    explore(4, || {
        let (table, limit) = (table(2), quota(1, Algorithm::Fixed));
        admits(&table, rate(0), KEY, NOW);
        admits(&table, limit, OTHER_KEY, NOW);
        let admitted = race(&table, [(); 2], move |table, ()| admits(table, limit, KEY, NOW));
        assert_no_duplicate(&table);
        assert_eq!(how_many(&admitted), 1);
    });
}
