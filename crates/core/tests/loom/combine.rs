//! Decisions that lose a race half way, and undo.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::*;

use crate::support::*;

fn passes<const N: usize>(table: &Table, limits: [Limit; N]) -> bool {
    decide(&mut limits.each_ref().map(|limit| Check::new(limit, table, KEY)), &NOW) == Verdict::Pass
}

#[test]
fn the_loser_of_the_last_unit_leaves_no_charge_on_the_other_limits() {
    explore(3, || {
        let (table, limits) = (table(16), [rate(5), slots(5), quota(1, Algorithm::Fixed)]);
        assert_eq!(how_many(&race(&table, [limits; 2], passes)), 1);
        let [rate, slots, quota] = limits.map(|limit| usage(&table, limit, KEY, NOW));
        assert_eq!((rate.ends_in, slots.count, quota.count), (Nanos::SECOND, 1, 1));
    });
}

#[test]
fn decisions_in_opposite_orders_never_both_pass_and_only_a_pass_is_charged() {
    explore(3, || {
        let (table, quota, slots) = (table(16), quota(1, Algorithm::Fixed), slots(1));
        let passed = how_many(&race(&table, [[quota, slots], [slots, quota]], passes));
        assert!(passed <= 1);
        assert_eq!([quota, slots].map(|limit| usage(&table, limit, KEY, NOW).count), [passed; 2]);
    });
}

#[test]
fn an_undo_beside_a_commit_takes_back_only_its_own() {
    for limit in [quota(2, Algorithm::Fixed), quota(2, Algorithm::Sliding), quota(2, Algorithm::Log), slots(2)] {
        explore(4, move || {
            let table = table(16);
            let receipt = limit.commit(handle(&table, KEY, &NOW), 1).receipt;
            let later = NOW + Nanos::SECOND;
            race(&table, [Some(receipt), None], move |table, receipt| match receipt {
                Some(receipt) => limit.undo(handle(table, KEY, &later), receipt),
                None => assert!(admits(table, limit, KEY, later)),
            });
            assert_eq!(usage(&table, limit, KEY, later).count, 1);
        });
    }
}
