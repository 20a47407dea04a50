//! The two places where limits keep their counts, behind one trait.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::*;

use super::server::{START, Server};
use crate::batch::Batch;
use crate::receipt::Receipts;
use crate::script::Reader;
use crate::{Action, Answer, Digest, Name, Op, Trace};

/// A limit on a key.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub key: u8,
    pub limit: Limit,
}

/// A subject's part in a request: its cost, and whether it is enforced.
pub type Part = (Subject, u64, Mode);

/// Times are since the Unix epoch.
pub trait Backend {
    fn clear(&mut self);
    /// Decides one request.
    fn take(&mut self, parts: &[Part], now: Nanos) -> Vec<Outcome>;
    /// Makes a change that is no request's. Returns what one unit would then be told.
    fn change(&mut self, subject: Subject, action: Action, now: Nanos) -> Outcome;
}

/// A table's clock must have started recently.
struct Time(Nanos);

impl Clock for Time {
    fn now(&self) -> Nanos {
        self.0 - START + Nanos::SECOND
    }

    fn unix(&self) -> Nanos {
        self.0
    }
}

pub struct Zone(Table);

impl Zone {
    pub fn new() -> Self {
        Self(Table::new(1 << 16, 1).unwrap())
    }
}

impl Backend for Zone {
    fn clear(&mut self) {
        *self = Self::new();
    }

    fn take(&mut self, parts: &[Part], now: Nanos) -> Vec<Outcome> {
        let table = &self.0;
        let mut checks: Vec<_> = (parts.iter())
            .map(|(on, cost, mode)| Check::new(&on.limit, table, table.key(&[on.key])).costing(*cost).in_mode(*mode))
            .collect();
        decide(&mut checks, &Time(now));
        checks.iter().map(|check| *check.outcome()).collect()
    }

    fn change(&mut self, Subject { key, limit }: Subject, action: Action, now: Nanos) -> Outcome {
        let handle = KeyHandle { table: &self.0, key: self.0.key(&[key]), clock: &Time(now) };
        match action {
            Action::Surcharge(units) => limit.surcharge(handle, units).unwrap(),
            Action::Refund(receipt) => limit.undo(handle, receipt),
            Action::Reset => limit.reset(handle),
            Action::Credit(units) => limit.credit(handle, units),
            Action::Look | Action::Renew(_) | Action::Correct(_) => {}
            Action::Commit { .. } => unreachable!("that is a request"),
        }
        limit.check(handle, 1)
    }
}

pub struct Store {
    pub server: Server,
    pub receipts: Receipts,
    last_mark: u64,
    /// The number of the next call.
    pub call: u64,
    /// How far the sender's clock is ahead of the store's.
    pub skew_secs: i64,
    pub deadline: Nanos,
}

impl Store {
    pub fn new() -> Self {
        let (server, receipts) = (Server::start(), Receipts::new(false));
        Self { server, receipts, last_mark: 0, call: 0, skew_secs: 0, deadline: Nanos(u64::MAX) }
    }

    /// The trace that the next call's op at `position` will have.
    pub fn trace(&self, position: u16) -> Trace {
        Trace { call: self.call, position }
    }

    /// Sends the jobs in one call.
    pub fn apply(&mut self, jobs: &[&[(Subject, Action)]], now: Nanos) -> Vec<Answer> {
        let mut batch = Batch::at(None, self.call, Nanos(now.0.saturating_add_signed(self.skew_secs * 1_000_000_000)));
        self.call += 1;
        let op = |&(Subject { key, limit }, action)| {
            let name = Name { zone: b"zone"[..].into(), digest: Digest::of(&[key]), tag: limit.tag() };
            Op { name, limit, action }
        };
        for job in jobs {
            batch.add(b"lt:", &job.iter().map(op).collect::<Vec<_>>(), &mut self.last_mark, Box::new(|_| {}));
        }
        let (call, jobs) = batch.split(b"lt:", &mut self.receipts);
        jobs.decode(Reader(&self.server.run(&call, now, self.deadline))).unwrap()
    }
}

pub fn job_of(parts: &[Part]) -> Vec<(Subject, Action)> {
    parts.iter().map(|&(subject, cost, mode)| (subject, Action::Commit { cost, mode, spare: 0 })).collect()
}

impl Backend for Store {
    fn clear(&mut self) {
        self.server.clear();
    }

    fn take(&mut self, parts: &[Part], now: Nanos) -> Vec<Outcome> {
        self.apply(&[&job_of(parts)], now).iter().map(|answer| answer.outcome).collect()
    }

    fn change(&mut self, subject: Subject, action: Action, now: Nanos) -> Outcome {
        self.apply(&[&[(subject, action)]], now);
        self.apply(&[&[(subject, Action::Look)]], now)[0].outcome
    }
}

/// Reads `rate RATE BURST DELAY`, `conn MAX BURST UNIT_DELAY` or `ALGORITHM LIMIT WINDOW`.
pub fn limit(text: &str) -> Limit {
    let number = |text: &str| if text == "any" { u64::MAX } else { text.parse().unwrap() };
    let period = |text| Period::parse(text).unwrap();
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        ["rate", rate, burst, delay] => {
            Limit::Rate(RateLimit::new(Rate::parse(rate).unwrap(), number(burst), number(delay)))
        }
        ["conn", max, burst, unit] => {
            Limit::Concurrency(ConcurrencyLimit::new(number(max), number(burst), period(unit).length()))
        }
        [algorithm, limit, window] => {
            Limit::Quota(Quota::new(number(limit), period(window), Algorithm::parse(algorithm).unwrap()).unwrap())
        }
        _ => panic!("cannot read the limit \"{text}\""),
    }
}
