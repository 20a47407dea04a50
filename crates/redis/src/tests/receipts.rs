//! Corrections of calls whose replies are lost, in whichever order the store gets them.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Key, Mode, Nanos, Receipt, Usage};

use super::backends::{Backend, Store, Subject, limit};
use super::server::START;
use crate::name::receipt_key;
use crate::{Action, Answer, Correction, Trace};

const MINUTE: Nanos = Nanos::from_secs(60);
const COUNTING: [&str; 3] = ["fixed 100 1m", "aligned 100 1m", "sliding 100 1m"];

struct Sender {
    store: Store,
    subject: Subject,
    now: Nanos,
}

impl Sender {
    fn new(text: &str) -> Self {
        Self { store: Store::new(), subject: Subject { key: 0, limit: limit(text) }, now: START }
    }

    /// Each action is a job of its own, and all are in one call.
    fn call(&mut self, actions: &[Action]) -> Vec<Answer> {
        let jobs: Vec<_> = actions.iter().map(|action| [(self.subject, *action)]).collect();
        self.store.apply(&jobs.iter().map(|job| &job[..]).collect::<Vec<_>>(), self.now)
    }

    fn usage(&mut self) -> Usage {
        self.call(&[Action::Look])[0].outcome.usage
    }

    /// Sends it twice, as after a lost reply, and returns the count.
    fn correct(&mut self, correction: Correction) -> u64 {
        for _ in 0..2 {
            assert_eq!(self.call(&[Action::Correct(correction)])[0].spare, 1);
        }
        self.usage().count
    }

    /// The trace of a call that has not reached the store.
    fn skip_call(&mut self) -> Trace {
        self.store.call += 1;
        Trace { call: self.store.call - 1, position: 0 }
    }

    fn receipts(&mut self) -> usize {
        self.store.server.command::<Vec<Vec<u8>>>(&[b"KEYS", b"*:receipt:*"]).len()
    }
}

fn commit(cost: u64) -> Action {
    Action::Commit { cost, mode: Mode::Enforce, spare: 0 }
}

fn wanted(trace: Trace, amount: i64) -> Correction {
    Correction { trace, is_wanted: true, amount, ends_in: MINUTE, mark: 0 }
}

fn unwanted(trace: Trace, amount: i64) -> Correction {
    Correction { is_wanted: false, ..wanted(trace, amount) }
}

#[test]
fn a_surcharge_and_a_refund_count_once_whether_or_not_they_ran() {
    for text in COUNTING {
        let mut sender = Sender::new(text);
        let Receipt { mark, .. } = sender.call(&[commit(20)])[0].outcome.receipt;
        let ran = [0, 1].map(|position| sender.store.trace(position));
        sender.call(&[Action::Surcharge(7), Action::Refund(Receipt { units: 2, mark })]);
        assert_eq!(sender.correct(wanted(ran[0], 7)), 25, "{text}");
        assert_eq!(sender.correct(Correction { mark, ..wanted(ran[1], -2) }), 25, "{text}");

        let lost = sender.skip_call();
        assert_eq!(sender.correct(Correction { mark, ..wanted(Trace { position: 3, ..lost }, -2) }), 23, "{text}");
        assert_eq!(sender.correct(wanted(lost, 7)), 30, "{text}");
    }
}

#[test]
fn a_commit_is_taken_back_only_if_it_charged() {
    for text in ["fixed 2 1m", "aligned 2 1m", "sliding 2 1m", "log 2 1m"] {
        let mut sender = Sender::new(text);
        let lost = sender.skip_call();
        let [_, admitted, refused] = [0, 1, 2].map(|position| sender.store.trace(position));
        sender.call(&[commit(1); 3]);
        let counts = [lost, refused, admitted].map(|trace| sender.correct(unwanted(trace, 1)));
        assert_eq!(counts, [2, 2, 1], "{text}");
    }
}

#[test]
fn a_lease_is_taken_back_with_its_commit() {
    let mut sender = Sender::new("fixed 10 1m");
    sender.call(&[commit(3)]);
    let trace = sender.store.trace(0);
    assert_eq!(sender.call(&[Action::Commit { cost: 1, mode: Mode::Enforce, spare: 50 }])[0].spare, 6);
    assert_eq!(sender.correct(unwanted(trace, 1)), 3);
}

#[test]
fn a_call_that_its_correction_has_overtaken_changes_no_quota() {
    let mut sender = Sender::new("fixed 100 1m");
    let slow = sender.skip_call();
    assert_eq!(sender.correct(wanted(slow, 7)), 7);

    let next = std::mem::replace(&mut sender.store.call, slow.call);
    sender.call(&[Action::Surcharge(7), Action::Surcharge(20), commit(1)]);
    sender.store.call = next;
    assert_eq!(sender.usage().count, 7);
    assert_eq!(sender.correct(wanted(Trace { position: 1, ..slow }, 20)), 27);
    assert_eq!(sender.correct(unwanted(Trace { position: 2, ..slow }, 1)), 27);
}

#[test]
fn a_late_call_makes_its_surcharge_but_no_commit_and_no_correction() {
    let mut sender = Sender::new("fixed 100 1m");
    let unsent = wanted(sender.skip_call(), 20);
    let late = [0, 1].map(|position| sender.store.trace(position));
    sender.store.deadline = START - Nanos::SECOND;
    assert_eq!(sender.call(&[Action::Surcharge(7), commit(1), Action::Correct(unsent)])[2].spare, 0);
    sender.store.deadline = Nanos(u64::MAX);
    assert_eq!([wanted(late[0], 7), unwanted(late[1], 1), unsent].map(|it| sender.correct(it)), [7, 7, 27]);
}

#[test]
fn nothing_is_taken_from_a_later_window() {
    let mut sender = Sender::new("aligned 100 1m");
    let trace = sender.store.trace(0);
    let Receipt { mark, .. } = sender.call(&[commit(5)])[0].outcome.receipt;
    sender.now = START + MINUTE;
    sender.call(&[commit(9)]);
    let refund = Correction { mark, ..wanted(sender.skip_call(), -5) };
    assert_eq!([unwanted(trace, 5), refund].map(|it| sender.correct(it)), [9, 9]);
}

#[test]
fn a_charge_opens_the_window_that_its_sender_had_and_none_that_has_ended() {
    let mut sender = Sender::new("aligned 100 1m");
    let ended = Correction { ends_in: Nanos::from_millis(30), ..wanted(sender.skip_call(), 5) };
    assert_eq!(sender.correct(ended), 0);
    let open = Correction { ends_in: Nanos::from_millis(20_030), ..wanted(sender.skip_call(), 500) };
    assert_eq!((sender.correct(open), sender.usage().ends_in), (500, Nanos::from_secs(20)));
}

#[test]
fn requests_of_one_moment_are_all_entered_in_a_log_and_leave_it_on_time() {
    let mut sender = Sender::new("log 100 1m");
    let counts = [2, 1, -1].map(|amount| {
        let trace = sender.skip_call();
        sender.correct(Correction { mark: 77, ends_in: Nanos::SECOND, ..wanted(trace, amount) })
    });
    assert_eq!(counts, [2, 3, 2]);
    sender.now = START + Nanos::SECOND;
    assert_eq!(sender.usage().count, 0);
}

#[test]
fn a_value_that_two_machines_have_admitted_counts_once() {
    let mut sender = Sender::new("fixed 100 1m");
    let Limit::Quota(quota) = sender.subject.limit else { unreachable!() };
    let counts = [(1, 1), (1, 1), (2, 1), (1, -1)].map(|(value, amount)| {
        sender.subject.limit = Limit::Quota(quota.counting_values().for_value(Key::from_bits(value)));
        let trace = sender.skip_call();
        sender.correct(wanted(trace, amount))
    });
    assert_eq!(counts, [1, 1, 2, 1]);
}

#[test]
fn only_a_change_to_a_quota_leaves_a_receipt_and_the_next_call_deletes_a_confirmed_one() {
    let mut sender = Sender::new("rate 1r/s 9 any");
    sender.call(&[commit(1), Action::Surcharge(1)]);
    sender.subject.limit = limit("fixed 5 1m");
    sender.call(&[commit(6), Action::Look]);
    assert_eq!(sender.receipts(), 0);
    for _ in 0..3 {
        let name = receipt_key(b"lt:", None, sender.store.call);
        sender.call(&[commit(1)]);
        assert_eq!(sender.receipts(), 1);
        sender.store.receipts.confirm(name);
    }
}

#[test]
fn the_receipt_of_a_correction_lasts_a_day_even_in_a_window_of_a_month() {
    let mut sender = Sender::new("fixed 100 1M");
    let trace = sender.skip_call();
    sender.correct(Correction { ends_in: Nanos::from_secs(30 * 86_400), ..wanted(trace, 1) });
    let expiry: f64 = sender.store.server.command(&[b"HGET", b"expiries", &receipt_key(b"lt:", None, trace.call)]);
    assert_eq!(Nanos(expiry as u64 * 1000) - START, Nanos::from_secs(86_400));
}

#[test]
fn a_credit_leaves_a_refund_nothing_to_take_below_zero() {
    let mut sender = Sender::new("fixed 10 1m");
    let receipt = sender.call(&[commit(5)])[0].outcome.receipt;
    assert_eq!(sender.store.change(sender.subject, Action::Credit(4), START).usage.count, 1);
    sender.call(&[Action::Refund(receipt), commit(2)]);
    assert_eq!(sender.usage().count, 2);
}
