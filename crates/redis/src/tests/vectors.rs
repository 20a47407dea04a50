//! Runs `vectors.txt`, which explains its own syntax.

use std::collections::HashMap;

use jiff::Timestamp;
use limit_traffic_core::{Admission, Mode, Nanos, Outcome, Period, Receipt, Retry};

use super::backends::{Backend, Part, Store, Subject, Zone, limit};
use super::server::START;
use crate::Action;

#[test]
fn a_zone_gives_the_vectors() {
    run(&mut Zone::new());
}

#[test]
fn the_store_gives_the_vectors() {
    run(&mut Store::new());
}

#[test]
fn a_sender_whose_clock_is_days_off_changes_nothing() {
    let mut store = Store::new();
    for days in [-10, 10] {
        store.skew_secs = days * 86_400;
        run(&mut store);
    }
}

fn run(backend: &mut dyn Backend) {
    let mut case = Case::default();
    let mut checked = 0;
    for (line, number) in include_str!("../../vectors.txt").lines().zip(1..) {
        if line.starts_with("case ") {
            backend.clear();
            case = Case { now: START, ..Case::default() };
        } else if !line.is_empty() && !line.starts_with('#') {
            let (step, expected) = line.split_once("->").unwrap_or((line, ""));
            let (verb, rest) = step.trim().split_once(' ').unwrap();
            assert_eq!(case.step(backend, verb, rest.trim()), expected.trim(), "vectors.txt:{number}: {line}");
            checked += usize::from(!expected.is_empty());
        }
    }
    assert!(checked > 0);
}

#[derive(Default)]
struct Case {
    now: Nanos,
    subjects: HashMap<String, Subject>,
    receipts: HashMap<String, Vec<Receipt>>,
}

impl Case {
    /// Returns what the step comes to.
    fn step(&mut self, backend: &mut dyn Backend, verb: &str, rest: &str) -> String {
        let words: Vec<&str> = rest.split_whitespace().collect();
        let number = |index: usize| words[index].parse::<u64>().unwrap();
        match verb {
            "at" => self.now = Nanos(rest.parse::<Timestamp>().unwrap().as_nanosecond().try_into().unwrap()),
            "after" => self.now = self.now + read_time(rest),
            "limit" => {
                let subject = Subject { key: words[0].as_bytes()[0], limit: limit(&rest[1..]) };
                self.subjects.insert(words[0].into(), subject);
            }
            "take" => return self.take(backend, &words),
            "look" => return self.change(backend, words[0], Action::Look),
            "reset" => return self.change(backend, words[0], Action::Reset),
            "surcharge" => return self.change(backend, words[0], Action::Surcharge(number(1))),
            "credit" => return self.change(backend, words[0], Action::Credit(number(1))),
            "refund" => {
                let receipt =
                    self.receipts[words[0]][words[1].strip_prefix('#').unwrap().parse::<usize>().unwrap() - 1];
                let units = if words.len() > 2 { number(2) } else { receipt.units };
                return self.change(backend, words[0], Action::Refund(Receipt { units, ..receipt }));
            }
            _ => panic!("unknown step \"{verb}\""),
        }
        String::new()
    }

    fn part(&self, word: &str) -> Part {
        let (word, mode) = match word.split_once(':') {
            None => (word, Mode::Enforce),
            Some((word, "trial")) => (word, Mode::Trial),
            Some((word, "rehearse")) => (word, Mode::Rehearse),
            Some(_) => panic!("unknown mode in \"{word}\""),
        };
        let (name, cost) = word.split_once('*').unwrap_or((word, "1"));
        (self.subjects[name], cost.parse().unwrap(), mode)
    }

    fn take(&mut self, backend: &mut dyn Backend, words: &[&str]) -> String {
        let parts: Vec<Part> = words.iter().map(|word| self.part(word)).collect();
        let outcomes = backend.take(&parts, self.now);
        for (word, outcome) in words.iter().zip(&outcomes).filter(|(_, outcome)| !outcome.receipt.is_empty()) {
            self.receipts.entry(word[..1].into()).or_default().push(outcome.receipt);
        }
        outcomes.iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    fn change(&self, backend: &mut dyn Backend, name: &str, action: Action) -> String {
        let subject = self.subjects[name];
        let allowance = subject.limit.allowance(backend.change(subject, action, self.now).usage, 0).unwrap();
        let reset = allowance.reset.map(|reset| format!(" for {}", write_time(reset))).unwrap_or_default();
        format!("{} left{reset}", allowance.remaining)
    }
}

fn describe(outcome: &Outcome) -> String {
    match outcome.ruling {
        Admission::PASS => "pass".into(),
        Admission::Admit(wait) => format!("wait {}", write_time(wait)),
        Admission::Refuse(Retry::After(retry)) => format!("retry {}", write_time(retry)),
        Admission::Refuse(Retry::Never) => "never".into(),
        Admission::Refuse(Retry::Unknown) => "busy".into(),
        other => format!("{other:?}"),
    }
}

fn read_time(text: &str) -> Nanos {
    match text.strip_suffix("us") {
        Some(micros) => Nanos(micros.parse::<u64>().unwrap() * 1000),
        None => Period::parse(text).unwrap().length(),
    }
}

/// In the largest unit that fits exactly.
fn write_time(Nanos(time): Nanos) -> String {
    let second = Nanos::SECOND.0;
    let units = [("d", 86_400 * second), ("h", 3600 * second), ("s", second), ("ms", 1_000_000), ("us", 1000)];
    match units.iter().find(|(_, unit)| time.is_multiple_of(*unit)) {
        _ if time == 0 => "0s".into(),
        Some((name, unit)) => format!("{}{name}", time / unit),
        None => format!("{time}ns"),
    }
}
