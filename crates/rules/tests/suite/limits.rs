//! A rule's limits are those that its directives would give.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::*;
use limit_traffic_rules::RuleLimit;

use crate::support::*;

fn with<T>(limit: &str, look: impl FnOnce(&RuleLimit) -> T) -> T {
    look(&parse(file_with_limits(limit)).unwrap().all()[0].limits[0])
}

#[track_caller]
fn is(limit: &str, expected: Limit) {
    assert_eq!(with(limit, |read| format!("{:?}", read.limit)), format!("{expected:?}"));
}

#[test]
fn a_rate_takes_burst_and_delay() {
    let rate = |text, burst, delay| Limit::Rate(RateLimit::new(Rate::parse(text).unwrap(), burst, delay));
    is(r#"{"rate": "30r/m"}"#, rate("30r/m", 0, 0));
    is(r#"{"rate": 0.5}"#, rate("30r/m", 0, 0));
    is(r#"{"rate": 1e3, "burst": 20, "delay": 10}"#, rate("1000r/s", 20, 10));
    is(r#"{"rate": "5", "burst": 20, "nodelay": true}"#, rate("5r/s", 20, u64::MAX));
    is(r#"{"rate": 5, "burst": "unlimited", "nodelay": false, "delay": 2}"#, rate("5r/s", u64::MAX, 2));
}

#[test]
fn a_quota_takes_a_window_and_an_algorithm() {
    let quota = |limit, window, how| Limit::Quota(Quota::new(limit, Period::parse(window).unwrap(), how).unwrap());
    is(r#"{"limit": 0, "window": 90}"#, quota(0, "1m30s", Algorithm::Fixed));
    is(r#"{"limit": 5e10, "window": "1M", "algorithm": "aligned"}"#, quota(50_000_000_000, "1M", Algorithm::Aligned));
    is(r#"{"limit": 7, "window": "1ms", "algorithm": "sliding"}"#, quota(7, "1ms", Algorithm::Sliding));
    is(r#"{"limit": 1000, "window": "1y", "algorithm": "log"}"#, quota(1000, "1y", Algorithm::Log));
}

#[test]
fn concurrency_has_a_queue_only_with_a_burst() {
    let burst_delay =
        |text| with(text, |read| read.burst_delay.as_ref().map(|it| (it.max, it.burst, it.unit_delay.get().millis())));
    assert_eq!(burst_delay(r#"{"max": 4, "burst": 0, "unit_delay": "1s"}"#), None);
    assert_eq!(burst_delay(r#"{"rate": 4, "burst": 2}"#), None);
    assert_eq!(burst_delay(r#"{"max": 4, "burst": 2}"#), Some((4, 2, 500)));

    let tuned = r#"{"max": 1000000, "burst": 2, "unit_delay": "20ms"}"#;
    assert_eq!(burst_delay(tuned), Some((1_000_000, 2, 20)));
    is(tuned, Limit::Concurrency(ConcurrencyLimit::new(1_000_000, 2, Nanos::from_millis(20))));
}

#[test]
fn options_are_unset_unless_written() {
    let options = |text| with(text, |read| (read.cost, read.status, read.dry_run));
    assert_eq!(options(r#"{"rate": 1}"#), (None, None, false));
    assert_eq!(options(r#"{"rate": 1, "cost": 0, "status": 400, "dry_run": true}"#), (Some(0), Some(400), true));
    assert_eq!(options(r#"{"max": 1, "status": 599, "dry_run": false}"#), (None, Some(599), false));
}

#[test]
fn limits_with_their_own_counts_go_together() {
    let limits = r#"{"rate": 1}, {"rate": 2}, {"max": 1}, {"limit": 1, "window": "1m"}, {"limit": 1, "window": "1h"},
        {"limit": 1, "window": "1m", "algorithm": "sliding"}"#;
    assert_eq!(parse(file_with_limits(limits)).unwrap().all()[0].limits.len(), 6);
}

#[test]
fn a_quota_may_have_a_calendar_and_a_counter() {
    let quota = |rest: &str| file_with_limits(&format!(r#"{{"limit": 1, "window": "1M", {rest}}}"#));
    let aligned = |rest: &str| quota(&format!(r#""algorithm": "aligned", {rest}"#));
    let read = parse(aligned(r#""counter": "Calls", "anchor": " 2026-01-31", "time_zone": "Asia/Tokyo ""#)).unwrap();
    assert!(jsons(&read)[0].ends_with(r#""time_zone":"Asia/Tokyo","anchor":"2026-01-31","counter":"Calls"}]}"#));

    assert!(
        cause(aligned(r#""time_zone": "Asia/Tokio""#))
            .starts_with(r#"invalid time_zone "Asia/Tokio", it must be a name"#)
    );
    assert!(
        cause(aligned(r#""anchor": "2026-02-30""#)).starts_with(r#"invalid anchor "2026-02-30", it must be a date"#)
    );
    assert_eq!(cause(quota(r#""anchor": "2026-01-31""#)), r#""anchor" cannot be used with "fixed""#);
    assert!(cause(quota(r#""counter": "a&b""#)).starts_with(r#"invalid counter "a&b""#));
    assert_eq!(cause(file_with_limits(r#"{"rate": 1, "counter": "a"}"#)), r#""counter" cannot be used with "rate""#);

    let twins = |other: &str| {
        format!(r#"{{"limit": 1, "window": "1d", "counter": "a"}}, {{"limit": 2, "window": "1d"{other}}}"#)
    };
    assert!(parse(file_with_limits(&twins(""))).is_ok());
    assert!(cause(file_with_limits(&twins(r#", "counter": "a""#))).contains("would share one count"));
}
