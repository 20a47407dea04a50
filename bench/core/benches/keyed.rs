//! One passing decision for a key drawn at random, by the core crate and by `governor`.
//!
//! Each hashes the same eight bytes with SipHash and reads its clock for every decision.

use std::hint::black_box;
use std::num::NonZeroU32;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion};
use limit_traffic_core::{
    Algorithm, Check, Limiter, Period, Quota, Rate, RateLimit, SystemClock, Table, Throttle, Verdict, decide,
};

const KEY_COUNTS: [(&str, u64); 3] = [("1", 1), ("10k", 10_000), ("1m", 1_000_000)];
const BYTES_PER_KEY: usize = 32;
/// No run uses this up, even on one key.
const BURST: u32 = 1_000_000_000;

/// `passes` decides for a key at a cost.
fn measure(group: &mut BenchmarkGroup<WallTime>, name: &str, keys: u64, passes: impl Fn([u8; 8], u32) -> bool) {
    let mut warmed_up = false;
    let mut chance = fastrand::Rng::with_seed(0);
    group.bench_function(name, |bencher| {
        if !warmed_up {
            // A debt that keeps every key live to the end.
            assert!((0..keys).all(|key| passes(key.to_le_bytes(), 100_000)));
            warmed_up = true;
        }
        bencher.iter(|| assert!(passes(black_box(chance.u64(..keys).to_le_bytes()), 1)));
    });
    if warmed_up {
        assert!(!passes((keys - 1).to_le_bytes(), BURST), "{name} has not counted");
    }
}

fn ours(limiter: impl Limiter, keys: u64) -> impl Fn([u8; 8], u32) -> bool {
    let table = Table::new((keys as usize * BYTES_PER_KEY).max(1 << 20), 0x5ec2e7).expect("memory for the table");
    move |key, cost| {
        let mut checks = [Check::new(&limiter, &table, table.key(&key)).costing(cost.into())];
        decide(&mut checks, &SystemClock) == Verdict::Pass
    }
}

fn throttle(rate: RateLimit, keys: u64) -> impl Fn([u8; 8], u32) -> bool {
    let throttle = Throttle::new((keys as usize).max((1 << 20) / BYTES_PER_KEY)).expect("memory for the table");
    move |key, cost| throttle.admit(&[rate.for_key(&key).costing(cost.into())]).is_ok()
}

fn governor() -> impl Fn([u8; 8], u32) -> bool {
    let count = |count| NonZeroU32::new(count).expect("a count above zero");
    let limiter = governor::RateLimiter::keyed(governor::Quota::per_second(count(100)).allow_burst(count(BURST)));
    move |key, cost| match cost {
        1 => limiter.check_key(&u64::from_le_bytes(key)).is_ok(),
        _ => matches!(limiter.check_key_n(&u64::from_le_bytes(key), count(cost)), Ok(Ok(()))),
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .nresamples(10_000)
        .configure_from_args();
    let rate = Rate::parse("100r/s").expect("a rate");
    let hour = Period::parse("1h").expect("a period");

    for (name, keys) in KEY_COUNTS {
        let quota = Quota::new(BURST.into(), hour, Algorithm::Fixed).expect("a quota");
        let mut group = criterion.benchmark_group(name);
        measure(&mut group, "governor", keys, governor());
        measure(&mut group, "rate", keys, ours(RateLimit::new(rate, BURST.into(), BURST.into()), keys));
        measure(&mut group, "throttle", keys, throttle(RateLimit::without_delay(rate, BURST.into()), keys));
        measure(&mut group, "quota", keys, ours(quota, keys));
        group.finish();
    }
    criterion.final_summary();
}
