//! Random histories come to the same in a zone and in the store.

use std::cell::RefCell;

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Admission, Algorithm, Key, Mode, Nanos, Outcome, Receipt, Record, Usage};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

use super::backends::{Backend, Part, Store, Subject, Zone, job_of, limit};
use super::server::START;
use crate::Action;

const SUBJECTS: usize = 3;

/// For each subject that has a part in it, a cost and a mode.
type Request = Vec<Option<(u64, Mode)>>;

#[derive(Clone, Debug)]
enum Step {
    Wait(Nanos),
    /// Requests that reach the store in one call.
    Take(Vec<Request>),
    Surcharge(usize, u64),
    Credit(usize, u64),
    /// Which of the subject's charges, and at most how many of its units.
    Refund(usize, Index, u64),
    Reset(usize),
}

/// The store keeps microseconds, so the rates are those whose unit is a whole number of them.
fn limits() -> impl Strategy<Value = String> {
    let rates = select(&["1r/s", "8r/s", "30r/m", "5000r/s", "1r/d"]);
    let (algorithms, windows) =
        (select(&["fixed", "aligned", "sliding", "log"]), select(&["7ms", "1s", "3s", "1w", "1M"]));
    prop_oneof![
        2 => (rates, 0..8, 0..9).prop_map(|(rate, burst, delay)| format!("rate {rate} {burst} {delay}")),
        5 => (algorithms, 0..12, windows).prop_map(|(algorithm, limit, window)| format!("{algorithm} {limit} {window}")),
        1 => (0..4, 0..4).prop_map(|(max, burst)| format!("conn {max} {burst} 100ms")),
    ]
}

fn steps() -> impl Strategy<Value = Step> {
    let cost = prop_oneof![3 => Just(1), 2 => 0..6u64];
    let mode = prop_oneof![6 => Just(Mode::Enforce), 1 => Just(Mode::Rehearse), 1 => Just(Mode::Trial)];
    let request = vec(proptest::option::of((cost, mode)), SUBJECTS);
    let micros =
        prop_oneof![4 => 0..3000u64, 4 => (0..12u64).prop_map(|quarters| quarters * 250_000), 1 => 0..1u64 << 41];
    prop_oneof![
        5 => micros.prop_map(|micros| Step::Wait(Nanos(micros * 1000))),
        10 => vec(request, 1..4).prop_map(Step::Take),
        1 => (0..SUBJECTS, prop_oneof![9 => 0..20u64, 1 => Just(Record::MAX_COUNT)])
            .prop_map(|(subject, units)| Step::Surcharge(subject, units)),
        4 => (0..SUBJECTS, any::<Index>(), 1..6u64).prop_map(|(subject, which, units)| Step::Refund(subject, which, units)),
        2 => (0..SUBJECTS, 0..8u64).prop_map(|(subject, units)| Step::Credit(subject, units)),
        1 => (0..SUBJECTS).prop_map(Step::Reset),
    ]
}

/// All but the mark, which each side makes in its own way.
fn told(outcome: &Outcome) -> (Admission, Usage, u64) {
    (outcome.ruling, outcome.usage, outcome.receipt.units)
}

struct Pair<'a> {
    zone: Zone,
    store: &'a mut Store,
    subjects: Vec<Subject>,
    /// For each subject, its charges as the zone and the store noted them.
    receipts: [Vec<[Receipt; 2]>; SUBJECTS],
    now: Nanos,
}

impl Pair<'_> {
    fn step(&mut self, step: Step) {
        match step {
            Step::Wait(time) => self.wait(time),
            Step::Take(requests) => self.take(&requests),
            Step::Surcharge(subject, units) => self.surcharge(subject, units),
            Step::Credit(subject, units) => self.change(subject, [Action::Credit(units); 2]),
            Step::Refund(subject, which, units) => self.refund(subject, which, units),
            Step::Reset(subject) => self.change(subject, [Action::Reset; 2]),
        }
    }

    /// Slots lapse in a store alone, so those that are held are taken anew.
    fn wait(&mut self, time: Nanos) {
        self.now = self.now + time;
        for (subject, receipts) in self.subjects.iter().zip(&self.receipts) {
            for [_, slot] in receipts.iter().filter(|_| matches!(subject.limit, Limit::Concurrency(_))) {
                self.store.change(*subject, Action::Renew(*slot), self.now);
            }
        }
    }

    fn take(&mut self, requests: &[Request]) {
        let parts_of = |request: &Request| -> Vec<Part> {
            let parts = self.subjects.iter().zip(request);
            parts.filter_map(|(subject, part)| part.map(|(cost, mode)| (*subject, cost, mode))).collect()
        };
        let requests: Vec<_> = requests.iter().map(parts_of).filter(|parts| !parts.is_empty()).collect();
        let jobs: Vec<_> = requests.iter().map(|parts| job_of(parts)).collect();
        let answers = self.store.apply(&jobs.iter().map(Vec::as_slice).collect::<Vec<_>>(), self.now);
        let outcomes: Vec<_> = requests.iter().flat_map(|parts| self.zone.take(parts, self.now)).collect();
        for (((subject, ..), local), answer) in requests.iter().flatten().zip(outcomes).zip(answers) {
            assert_eq!(told(&local), told(&answer.outcome), "{subject:?}");
            if !local.receipt.is_empty() {
                self.receipts[usize::from(subject.key)].push([local.receipt, answer.outcome.receipt]);
            }
        }
    }

    /// Past 104 days of debt a double rounds nanoseconds, so a rate's surcharge stays below that.
    fn surcharge(&mut self, subject: usize, units: u64) {
        let units = if matches!(self.subjects[subject].limit, Limit::Rate(_)) { units.min(20) } else { units };
        self.change(subject, [Action::Surcharge(units); 2]);
    }

    fn refund(&mut self, subject: usize, which: Index, units: u64) {
        let receipts = &mut self.receipts[subject];
        // A zone undoes exactly only the newest entry of a log, and errs toward refusing for others.
        let is_log = matches!(self.subjects[subject].limit, Limit::Quota(quota) if quota.algorithm() == Algorithm::Log);
        let Some(last) = receipts.len().checked_sub(1) else { return };
        let charge = receipts.remove(if is_log { last } else { which.index(last + 1) });
        if is_log {
            receipts.clear();
        }
        self.change(
            subject,
            charge.map(|receipt| Action::Refund(Receipt { units: units.min(receipt.units), ..receipt })),
        );
    }

    fn change(&mut self, index: usize, [local, stored]: [Action; 2]) {
        let subject = self.subjects[index];
        let outcomes = [self.zone.change(subject, local, self.now), self.store.change(subject, stored, self.now)];
        assert_eq!(told(&outcomes[0]), told(&outcomes[1]), "{local:?} on {subject:?}");
    }
}

#[test]
fn the_store_rules_as_a_zone_does() {
    let store = RefCell::new(Store::new());
    let config =
        ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let histories = (vec(limits(), SUBJECTS), vec(steps(), 1..50));
    let result = TestRunner::new(config).run(&histories, |(limits, steps)| {
        let store = &mut *store.borrow_mut();
        store.clear();
        let subjects = limits.iter().zip(0..).map(|(text, key)| Subject { key, limit: limit(text) }).collect();
        let mut pair = Pair { zone: Zone::new(), store, subjects, receipts: Default::default(), now: START };
        steps.into_iter().for_each(|step| pair.step(step));
        Ok(())
    });
    result.unwrap();
}

#[test]
fn the_store_counts_different_values_as_a_zone_does() {
    let store = RefCell::new(Store::new());
    let config =
        ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let histories = (select(&["fixed", "aligned"]), 0..4, vec((0..5u64, 0..3u64, 0..8), 1..40));
    let result = TestRunner::new(config).run(&histories, |(algorithm, most, steps)| {
        let store = &mut *store.borrow_mut();
        store.clear();
        let Limit::Quota(quota) = limit(&format!("{algorithm} {most} 7s")) else { unreachable!() };
        let mut pair = Pair { zone: Zone::new(), store, subjects: vec![], receipts: Default::default(), now: START };
        for (value, seconds, action) in steps {
            let sending = |value| Limit::Quota(quota.counting_values().for_value(Key::from_bits(value)));
            (pair.subjects, pair.receipts) = (vec![Subject { key: 0, limit: sending(value) }], Default::default());
            pair.wait(Nanos::from_secs(seconds));
            pair.take(&[vec![Some((1, Mode::Enforce))]]);
            match (action, pair.receipts[0].pop()) {
                (0, _) => pair.change(0, [Action::Reset; 2]),
                (1, Some(receipts)) => pair.change(0, receipts.map(Action::Refund)),
                _ => {}
            }
        }
        Ok(())
    });
    result.unwrap();
}
