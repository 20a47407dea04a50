//! What each client needs. A rate with `nodelay` refuses a request if the key owes more than `burst` units, so a client
//! is never refused if its burst is the most that it ever owes.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Nanos, Rate, RateLimit};

/// A client's user agent is kept from this request on. One with fewer is hardly ever listed.
const REQUESTS_FOR_AGENT: u64 = 2;

/// What one client owes at one rate.
#[derive(Clone, Copy, Default)]
struct Debt {
    paid_at: Nanos,
    highest: Nanos,
}

/// The debts of all clients at all rates, under one reading of the log's times.
pub struct Needs {
    /// How long one request takes to pay off, at each rate.
    units: Vec<Nanos>,
    /// By client, and then by rate.
    debts: Vec<Debt>,
}

impl Needs {
    pub fn new(rates: impl Iterator<Item = Rate>) -> Self {
        let unit = |rate| Nanos(Limit::Rate(RateLimit::without_delay(rate, 0)).terms(1).unit);
        Self { units: rates.map(unit).collect(), debts: Vec::new() }
    }

    pub fn add(&mut self, client: usize, now: Nanos) {
        let first = client * self.units.len();
        self.debts.resize(self.debts.len().max(first + self.units.len()), Debt::default());
        for (debt, unit) in self.debts[first..].iter_mut().zip(&self.units) {
            debt.highest = debt.highest.max(debt.paid_at - now);
            debt.paid_at = debt.paid_at.max(now) + *unit;
        }
    }

    /// The least burst that spares each client, at the rate with this index.
    pub fn bursts(&self, rate: usize) -> impl Iterator<Item = u64> {
        self.debts
            .iter()
            .skip(rate)
            .step_by(self.units.len())
            .map(move |debt| debt.highest.0.div_ceil(self.units[rate].0))
    }

    /// The requests that are paid off in this time, at the rate with this index.
    pub fn requests_in(&self, rate: usize, time: Nanos) -> u64 {
        time.0 / self.units[rate].0
    }
}

#[derive(Default)]
pub struct Client {
    pub requests: u64,
    /// As it was logged.
    pub agent: Box<[u8]>,
}

impl Client {
    pub fn add(&mut self, agent: &[u8]) {
        self.requests += 1;
        if self.requests == REQUESTS_FOR_AGENT {
            self.agent = agent.into();
        }
    }
}
