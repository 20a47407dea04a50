//! Small tables, and threads that race in them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use limit_traffic_core::internal::Limit;
use limit_traffic_core::*;

pub const NOW: Nanos = Nanos::from_secs(1000);
pub const KEY: Key = Key::from_bits(0x1234_5678_9abc);
pub const OTHER_KEY: Key = Key::from_bits(0xcba9_8765_4321);

pub fn explore(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.max_branches = 10_000;
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&runs);
    builder.check(move || {
        counter.fetch_add(1, Ordering::Relaxed);
        model();
    });
    let runs = runs.load(Ordering::Relaxed);
    println!("{}: {runs} orders", std::thread::current().name().unwrap_or_default());
    assert!(runs > 1, "nothing raced");
}

/// Under loom a bucket has two cells.
pub fn table(cells: usize) -> Table {
    Table::new(cells * 16, 1).unwrap()
}

/// Runs `work` for each of `inputs` at once, each with a clone of `shared`.
pub fn race<S: Clone + Send + 'static, T: Send + 'static, R: Send + 'static, const N: usize>(
    shared: &S,
    inputs: [T; N],
    work: impl Fn(&S, T) -> R + Copy + Send + 'static,
) -> [R; N] {
    let spawn = |input| {
        let shared = shared.clone();
        loom::thread::spawn(move || work(&shared, input))
    };
    inputs.map(spawn).map(|thread| thread.join().unwrap())
}

pub fn quota(limit: u64, algorithm: Algorithm) -> Limit {
    Limit::Quota(Quota::new(limit, Period::parse("10s").unwrap(), algorithm).unwrap())
}

pub fn rate(burst: u64) -> Limit {
    Limit::Rate(RateLimit::new(Rate::parse("1r/s").unwrap(), burst, u64::MAX))
}

pub fn slots(max: u64) -> Limit {
    Limit::Concurrency(ConcurrencyLimit::new(max, 0, Nanos::SECOND))
}

pub fn handle<'a>(table: &'a Table, key: Key, clock: &'a dyn Clock) -> KeyHandle<'a> {
    KeyHandle { table, key, clock }
}

pub fn admits(table: &Table, limit: Limit, key: Key, now: Nanos) -> bool {
    limit.commit(handle(table, key, &now), 1).ruling.admits()
}

pub fn usage(table: &Table, limit: Limit, key: Key, now: Nanos) -> Usage {
    limit.check(handle(table, key, &now), 1).usage
}

pub fn how_many(results: &[bool]) -> u64 {
    results.iter().filter(|result| **result).count() as u64
}

#[track_caller]
pub fn assert_no_duplicate(table: &Table) {
    let mut fingerprints: Vec<_> = table.fingerprints(NOW).collect();
    fingerprints.sort_unstable();
    assert!(fingerprints.windows(2).all(|pair| pair[0] != pair[1]), "a key has two cells");
}
