//! A client with a clock of its own, and the limits and traffic that the properties range over.

use std::collections::HashSet;

use limit_traffic_core::internal::{Ban, Ledger, Limit};
use limit_traffic_core::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub const SECRET: u128 = 0x0123_4567_89ab_cdef_fedc_ba98_7654_3210;
pub const START: Nanos = Nanos::from_secs(1000);
pub const NANOSECOND: Nanos = Nanos(1);
pub const ALGORITHMS: [Algorithm; 4] = [Algorithm::Fixed, Algorithm::Aligned, Algorithm::Sliding, Algorithm::Log];

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn millis(millis: u64) -> Nanos {
    Nanos::from_millis(millis)
}

pub fn secs(secs: u64) -> Nanos {
    Nanos::from_secs(secs)
}

pub fn table() -> Table {
    Table::new(1 << 17, SECRET).unwrap()
}

pub fn rate(text: &str, burst: u64, delay: u64) -> Limit {
    Limit::Rate(RateLimit::new(Rate::parse(text).unwrap(), burst, delay))
}

pub fn concurrency(max: u64, burst: u64, unit_delay: Nanos) -> Limit {
    Limit::Concurrency(ConcurrencyLimit::new(max, burst, unit_delay))
}

pub fn quota(limit: u64, window: &str, algorithm: Algorithm) -> Limit {
    Limit::Quota(Quota::new(limit, Period::parse(window).unwrap(), algorithm).unwrap())
}

pub fn refused_for(retry: Nanos) -> Admission {
    Admission::Refuse(Retry::After(retry))
}

pub fn ban_for(time: Nanos) -> Ban {
    Ban { ends_in: time, retry: time }
}

/// One key in a table, and the time.
#[derive(Clone)]
pub struct Client {
    pub table: Table,
    pub key: Key,
    pub now: Nanos,
    /// The Unix time at which `now` was zero.
    pub boot: Nanos,
}

impl Clock for Client {
    fn now(&self) -> Nanos {
        self.now
    }

    fn unix(&self) -> Nanos {
        self.boot + self.now
    }
}

impl Client {
    pub fn new() -> Self {
        Self::of(&table(), 0)
    }

    pub fn of(table: &Table, number: u64) -> Self {
        Self { table: table.clone(), key: table.key(&number.to_le_bytes()), now: START, boot: Nanos::ZERO }
    }

    /// Becomes the client with another number.
    pub fn numbered(&mut self, number: u64) -> &mut Self {
        self.key = self.table.key(&number.to_le_bytes());
        self
    }

    pub fn handle(&self) -> KeyHandle<'_> {
        KeyHandle { table: &self.table, key: self.key, clock: self }
    }

    pub fn wait(&mut self, time: Nanos) {
        self.now = self.now + time;
    }

    pub fn spend(&self, limit: &impl Limiter, cost: u64) -> Outcome {
        limit.commit(self.handle(), cost)
    }

    pub fn request(&self, limit: &impl Limiter) -> Admission {
        self.spend(limit, 1).ruling
    }

    pub fn usage(&self, limit: &impl Limiter) -> Usage {
        limit.check(self.handle(), 1).usage
    }

    /// Sends requests until one is refused, and tells how many were not.
    pub fn drain(&self, limit: &impl Limiter) -> u64 {
        (0..100_000).find(|_| !self.request(limit).admits()).expect("the limit never refuses")
    }

    pub fn checks<'a>(&'a self, limits: &'a [Limit]) -> Vec<Check<'a, Limit>> {
        limits.iter().map(|limit| Check::new(limit, &self.table, self.key)).collect()
    }

    pub fn decide(&self, limits: &[Limit], cost: u64) -> Verdict {
        let mut checks: Vec<_> = self.checks(limits).into_iter().map(|check| check.costing(cost)).collect();
        decide(&mut checks, self)
    }
}

/// A concurrency limit whose slots are noted in a ledger.
pub struct Noted<'a>(&'a Ledger, ConcurrencyLimit);

impl<'a> Noted<'a> {
    pub fn new(ledger: &'a Ledger, max: u64) -> Self {
        Self(ledger, ConcurrencyLimit::new(max, 0, secs(1)))
    }
}

impl Limiter for Noted<'_> {
    fn check(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        self.1.check(handle, cost)
    }

    fn commit(&self, handle: KeyHandle<'_>, _cost: u64) -> Outcome {
        self.0.take_slot(&self.1, handle)
    }

    fn undo(&self, handle: KeyHandle<'_>, receipt: Receipt) {
        self.0.release(handle, receipt);
    }
}

/// A request, after a pause.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub pause: Nanos,
    pub cost: u64,
}

/// Bursts, trickles and long silences on the scale of a second. Round pauses land on boundaries.
pub fn traffic() -> impl Strategy<Value = Vec<Step>> {
    let pause = prop_oneof![
        8 => Just(Nanos::ZERO),
        4 => (1..10u64).prop_map(|tenths| millis(tenths * 100)),
        2 => (0..300_000_000u64).prop_map(Nanos),
        1 => (0..5_000_000_000u64).prop_map(Nanos),
    ];
    let cost = prop_oneof![6 => Just(1), 3 => 0..6u64, 1 => 0..40u64];
    prop::collection::vec((pause, cost).prop_map(|(pause, cost)| Step { pause, cost }), 1..150)
}

/// Rates and quotas that [`traffic`] fills and empties.
pub fn any_limit() -> impl Strategy<Value = Limit> {
    let quotas = (1..12u64, window_millis(), prop::sample::select(&ALGORITHMS));
    prop_oneof![
        1 => (1..20u64, 0..10u64, 0..10u64).prop_map(|(units, burst, delay)| rate(&format!("{units}r/3s"), burst, delay)),
        4 => quotas.prop_map(|(limit, window, algorithm)| quota(limit, &format!("{window}ms"), algorithm)),
    ]
}

pub fn window_millis() -> impl Strategy<Value = u64> {
    prop_oneof![3 => Just(1000), 3 => 1..4000u64, 1 => 1..4u64]
}

/// A rate and each kind of quota that admit `units` at once, and take an hour to forget them.
pub fn each_kind(units: u64) -> [Limit; 5] {
    let [fixed, aligned, sliding, log] = ALGORITHMS.map(|algorithm| quota(units, "1h", algorithm));
    [rate(&format!("{units}r/h"), units - 1, u64::MAX), fixed, aligned, sliding, log]
}

/// Units admitted at a moment.
#[derive(Clone, Copy, Debug)]
pub struct Admitted {
    pub at: Nanos,
    pub units: u64,
}

/// The units admitted in the `span` that ends with `end`.
pub fn admitted_in(admissions: &[Admitted], span: Nanos, end: Nanos) -> u64 {
    admissions.iter().filter(|one| one.at <= end && one.at + span > end).map(|one| one.units).sum()
}

pub fn has_duplicates(table: &Table, now: Nanos) -> bool {
    let mut seen = HashSet::new();
    !table.fingerprints(now).all(|fingerprint| seen.insert(fingerprint))
}
