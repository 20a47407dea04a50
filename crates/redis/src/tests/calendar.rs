//! A zone and the store open the same windows in any time zone and from any anchor, and give the same time to retry.

use std::cell::RefCell;

use jiff::{SignedDuration, Timestamp};
use limit_traffic_core::internal::{Anchor, Calendar, Limit, load_time_zone};
use limit_traffic_core::{Admission, Algorithm, Mode, Nanos, Quota, Retry};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use super::backends::{Backend, Store, Subject, Zone};
use super::server::START;

const ZONES: [&str; 6] =
    ["Asia/Kathmandu", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Antarctica/Troll", "UTC"];
const ANCHORS: [&str; 5] = ["", "2023-01-31", "2024-02-29", "2030-11-03T06:30:00Z", "2020-03-08T02:30:17-05:00"];
const WINDOWS: [&str; 9] = ["7m", "1h", "90m", "6h", "1d", "1w", "1M", "3M", "1y"];

#[test]
fn both_refuse_until_the_calendar_turns() {
    let store = RefCell::new(Store::new());
    let config =
        ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let from_change = prop_oneof![-7_200_000..7_200_000i64, -3_000_000_000..3_000_000_000i64];
    let cases = (select(&ZONES[..]), select(&ANCHORS[..]), select(&WINDOWS[..]), 100..3000u64, from_change, -30..30i64);
    let result = TestRunner::new(config).run(&cases, |(name, anchor, window, days, millis, skew_secs)| {
        let (store, time_zone) = (&mut *store.borrow_mut(), load_time_zone(name.as_bytes()));
        let calendar = Calendar { time_zone, anchor: Anchor::parse(anchor.as_bytes()) };
        let quota = Quota::new(1, window.parse().unwrap(), Algorithm::Aligned).unwrap().with_calendar(calendar);
        let day = Timestamp::from_nanosecond((START + Nanos::from_secs(days * 86_400)).0.into()).unwrap();
        let change = time_zone.unwrap().following(day).next().map_or(day, |change| change.timestamp());
        let mut now = Nanos((change + SignedDuration::from_millis(millis)).as_nanosecond() as u64);
        // Beside a change of the clocks, a window of 7 minutes may be shorter than any skew.
        store.skew_secs = if window == "7m" { 0 } else { skew_secs };
        store.clear();

        let (mut zone, request) = (Zone::new(), [(Subject { key: 0, limit: Limit::Quota(quota) }, 1, Mode::Enforce)]);
        for _ in 0..3 {
            let end = calendar.window_end(quota.window(), now);
            let last_moment = end - Nanos::MILLISECOND;
            let refusal = |at| Admission::Refuse(Retry::After(end - at));
            for (at, expected) in [(now, Admission::PASS), (now, refusal(now)), (last_moment, refusal(last_moment))] {
                prop_assert_eq!([zone.take(&request, at)[0].ruling, store.take(&request, at)[0].ruling], [expected; 2]);
            }
            now = end;
        }
        Ok(())
    });
    result.unwrap();
}
