//! The rate limiter against a leaky bucket written straight from the manual.

use limit_traffic_core::*;
use proptest::prelude::*;

use crate::support::*;

/// Exact fractions: `excess` counts units times the period in nanoseconds.
struct Bucket {
    units: i128,
    period: i128,
    burst: i128,
    delay: i128,
    excess: i128,
}

impl Bucket {
    fn leak(&mut self, time: Nanos) {
        self.excess = (self.excess - i128::from(time.0) * self.units).max(0);
    }

    /// Above zero if the request is to be refused.
    fn overflow(&self, cost: u64) -> i128 {
        let cost = i128::from(cost.max(1));
        if cost > self.burst + 1 { self.excess } else { self.excess + (cost - 1 - self.burst) * self.period }
    }

    fn admit(&mut self, cost: u64) -> i128 {
        let wait = (self.excess - self.delay * self.period).max(0);
        self.excess += i128::from(cost) * self.period;
        wait
    }

    fn in_bucket_terms(&self, time: Nanos) -> i128 {
        i128::from(time.0) * self.units
    }
}

/// `rounding` is how many nanoseconds each charge may be short by.
fn follow_the_bucket(units: u64, period: u64, burst: u64, delay: u64, steps: &[Step], rounding: i128) {
    let limit = rate(&format!("{units}r/{period}ms"), burst, delay);
    let period = millis(period).0.into();
    let mut bucket = Bucket { units: units.into(), period, burst: burst.into(), delay: delay.into(), excess: 0 };
    let mut client = Client::new();
    for (sent, step) in (1..).zip(steps) {
        client.wait(step.pause);
        bucket.leak(step.pause);
        let slack = rounding * sent * bucket.units;
        let overflow = bucket.overflow(step.cost);
        match client.spend(&limit, step.cost).ruling {
            Admission::Admit(wait) => {
                assert!(overflow <= slack, "request {sent} should be refused");
                assert!((bucket.admit(step.cost) - bucket.in_bucket_terms(wait)).abs() <= slack, "wait of {sent}");
            }
            Admission::Refuse(Retry::After(retry)) => {
                assert!(overflow > 0, "request {sent} should pass");
                assert!((overflow - bucket.in_bucket_terms(retry)).abs() <= slack, "retry time of {sent}");
            }
            other => panic!("request {sent}: {other:?}"),
        }
    }
}

fn bound() -> impl Strategy<Value = u64> {
    prop_oneof![2 => Just(0), 6 => 0..20u64, 1 => Just(u64::MAX)]
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn equals_the_bucket_where_a_unit_takes_whole_nanoseconds(
        units in prop::sample::select(vec![1, 2, 4, 5, 10, 25, 100, 5000]),
        period in prop_oneof![Just(1000), Just(60_000), 1..3000u64],
        burst in bound(), delay in bound(), steps in traffic(),
    ) {
        follow_the_bucket(units, period, burst, delay, &steps, 0);
    }

    #[test]
    fn is_within_a_nanosecond_a_request_of_the_bucket_at_any_rate(
        units in 1..100u64, period in 1..10_000u64, burst in bound(), delay in bound(), steps in traffic(),
    ) {
        follow_the_bucket(units, period, burst, delay, &steps, 1);
    }

    #[test]
    fn an_idle_key_admits_one_more_than_the_burst(units in 1..10_000u64, burst in 0..500u64) {
        prop_assert_eq!(Client::new().drain(&rate(&format!("{units}r/s"), burst, 0)), burst + 1);
    }

    #[test]
    fn an_unlimited_burst_only_delays_and_keeps_arrival_order(delay in 0..10u64, steps in traffic()) {
        let (limit, mut client) = (rate("7r/s", u64::MAX, delay), Client::new());
        let mut last_to_leave = Nanos::ZERO;
        for step in steps {
            client.wait(step.pause);
            let Admission::Admit(wait) = client.spend(&limit, step.cost).ruling else { panic!("refused") };
            prop_assert!(client.now + wait >= last_to_leave);
            last_to_leave = client.now + wait;
        }
    }
}

#[test]
fn one_a_minute_is_one_in_sixty_seconds() {
    let (limit, mut client) = (rate("1r/m", 0, 0), Client::new());
    assert_eq!(client.drain(&limit), 1);
    client.wait(secs(60) - NANOSECOND);
    assert_eq!(client.request(&limit), refused_for(NANOSECOND));
    client.wait(NANOSECOND);
    assert_eq!(client.request(&limit), Admission::PASS);
}

#[test]
fn five_thousand_a_second_admits_five_thousand() {
    let (limit, mut client) = (rate("5000r/s", 0, 0), Client::new());
    let mut admitted = 0;
    for _ in 0..20_000 {
        admitted += client.drain(&limit);
        client.wait(Nanos(50_000));
    }
    assert_eq!(admitted, 5000);
}

#[test]
fn a_cost_above_the_bucket_passes_when_nothing_is_owed_and_leaves_a_debt() {
    let (limit, mut client) = (rate("1r/s", 4, u64::MAX), Client::new());
    client.request(&limit);
    assert_eq!(client.spend(&limit, 100).ruling, refused_for(secs(1)));
    client.wait(secs(1));
    assert_eq!(client.spend(&limit, 100).ruling, Admission::PASS);
    assert_eq!(client.request(&limit), refused_for(secs(96)));
}

#[test]
fn each_rate_has_a_bucket_of_its_own_however_it_is_written() {
    let client = Client::new();
    assert_eq!(client.drain(&rate("1r/s", 2, 0)), 3);
    assert_eq!(client.drain(&rate("60r/m", 2, 0)), 0);
    assert_eq!(client.drain(&rate("1r/s", 4, 0)), 2);
    assert_eq!(client.drain(&rate("10r/s", 2, 0)), 3);
}

#[test]
fn a_lagging_clock_neither_refuses_nor_delays() {
    struct Lagging;
    impl Clock for Lagging {
        fn now(&self) -> Nanos {
            START
        }
        fn recent(&self) -> Nanos {
            START - millis(4)
        }
        fn unix(&self) -> Nanos {
            START
        }
    }
    let (limit, client) = (rate("100r/s", 1, 1), Client::new());
    client.request(&limit);
    assert_eq!(limit.commit(KeyHandle { clock: &Lagging, ..client.handle() }, 1).ruling, Admission::PASS);
}

#[test]
fn a_rate_is_stated_exactly_in_whole_seconds() {
    let stated = |rate, least| RateLimit::new(Rate::parse(rate).unwrap(), 0, 0).in_whole_seconds(least);
    assert_eq!(stated("100r/s", 21), (100, 1));
    assert_eq!(stated("1r/s", 21), (21, 21));
    assert_eq!(stated("7r/m", 1), (7, 60));
    assert_eq!(stated("1r/300ms", 11), (20, 6));
    assert_eq!(stated("1r/y", 2), (2, 2 * 365 * 86_400));
}
