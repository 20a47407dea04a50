//! What only a store does: spare units for a lease, slots that lapse, and calls that come too late.

use limit_traffic_core::{Admission, Mode, Nanos, Receipt};

use super::backends::{Backend, Store, Subject, limit};
use super::server::START;
use crate::Action;

fn subject(text: &str) -> Subject {
    Subject { key: 0, limit: limit(text) }
}

fn with_spare(spare: u64) -> Action {
    Action::Commit { cost: 1, mode: Mode::Enforce, spare }
}

fn spares(store: &mut Store, subject: Subject) -> [u64; 4] {
    [(); 4].map(|()| store.apply(&[&[(subject, with_spare(9))]], START)[0].spare)
}

#[test]
fn spare_units_are_taken_as_far_as_they_would_pass_at_once() {
    let store = &mut Store::new();
    assert_eq!(spares(store, subject("fixed 25 1h")), [9, 9, 4, 0]);
    assert_eq!(spares(store, subject("rate 1r/s 24 any")), [9, 9, 4, 0]);
    assert_eq!(spares(store, subject("rate 2r/s 24 12")), [9, 2, 0, 0]);
    assert_eq!(spares(store, subject("rate 4r/s 24 0")), [0; 4]);
}

#[test]
fn a_refused_request_takes_no_spare_units() {
    let (mut store, open, shut) = (Store::new(), subject("fixed 25 1h"), subject("fixed 0 1m"));
    assert_eq!(store.apply(&[&[(open, with_spare(9)), (shut, with_spare(0))]], START)[0].spare, 0);
    assert_eq!(store.change(open, Action::Look, START).usage.count, 0);
}

#[test]
fn spare_units_go_back_to_their_own_window_only() {
    let (mut store, quota) = (Store::new(), subject("fixed 25 1s"));
    let mark = store.apply(&[&[(quota, with_spare(9))]], START)[0].outcome.receipt.mark;
    let hand_back = Action::Refund(Receipt { units: 4, mark });
    assert_eq!(store.change(quota, hand_back, START).usage.count, 6);
    let later = START + Nanos::SECOND;
    store.apply(&[&[(quota, with_spare(9))]], later);
    assert_eq!(store.change(quota, hand_back, later).usage.count, 10);
}

#[test]
fn a_slot_lapses_nine_seconds_after_its_last_renewal() {
    let (mut store, conn) = (Store::new(), subject("conn 2 0 1s"));
    let [renewed, _] = [(); 2].map(|()| store.take(&[(conn, 1, Mode::Enforce)], START)[0].receipt);
    store.change(conn, Action::Renew(renewed), START + Nanos::from_secs(5));
    let held_after = |millis| store.change(conn, Action::Look, START + Nanos::from_millis(millis)).usage.count;
    assert_eq!([8999, 9000, 13_999, 14_000].map(held_after), [2, 1, 1, 0]);
}

#[test]
fn a_late_call_charges_no_request_but_still_refunds() {
    let mut store = Store::new();
    for text in ["rate 1r/h 0 0", "conn 1 0 1s", "fixed 1 1h", "aligned 1 1h", "sliding 1 1h", "log 1 1h"] {
        let (subject, too_late) = (subject(text), START + Nanos(1000));
        store.deadline = START;
        let receipt = store.take(&[(subject, 1, Mode::Enforce)], START)[0].receipt;
        assert!(!receipt.is_empty(), "{text}");
        assert_eq!(store.change(subject, Action::Refund(receipt), too_late).ruling, Admission::PASS, "{text}");
        assert!(store.take(&[(subject, 1, Mode::Enforce)], too_late)[0].receipt.is_empty(), "{text}");
        assert_eq!(store.change(subject, Action::Look, too_late).ruling, Admission::PASS, "{text}");
    }
}
