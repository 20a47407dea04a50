//! Units that a machine has taken ahead from a store.

use std::cell::Cell;

use limit_traffic_core::internal::Lease;
use limit_traffic_core::*;

use crate::support::*;

/// Its first reading is from before the process was held up.
struct HeldUp(Cell<Nanos>, Nanos);

impl Clock for HeldUp {
    fn now(&self) -> Nanos {
        self.0.replace(self.1)
    }

    fn unix(&self) -> Nanos {
        self.1
    }
}

#[test]
fn a_late_deposit_never_joins_the_lease_of_the_next_window() {
    let (table, limit) = (table(), quota(100, "1s", Algorithm::Fixed));
    let (key, boundary) = (table.key(b"a"), START + secs(1));
    let lease = |clock| Lease::of(KeyHandle { table: &table, key, clock }, &limit);
    let held_up = HeldUp(Cell::new(START), boundary);

    assert!(lease(&boundary).deposit(10, boundary + secs(1)));
    assert!(!lease(&held_up).deposit(5, boundary));
    assert_eq!(lease(&boundary).withdraw(u64::MAX, 0), 10);
}

#[test]
fn only_the_latest_depositor_hands_back_and_it_hands_back_all() {
    let (table, limit) = (table(), quota(100, "1h", Algorithm::Fixed));
    let lease = Lease::of(KeyHandle { table: &table, key: table.key(b"a"), clock: &START }, &limit);
    let (earlier, later) = (START + secs(1), START + secs(2));

    assert!(lease.deposit(25, earlier) && lease.deposit(75, later));
    assert_eq!(lease.withdraw_as_latest(earlier), 0);
    assert_eq!(lease.withdraw_as_latest(later), 100);
    assert_eq!(lease.spend(1), None);
}
