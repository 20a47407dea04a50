//! Aligned windows against a calendar counted out day by day.

use limit_traffic_core::internal::Calendar;
use limit_traffic_core::*;
use proptest::prelude::*;

use crate::support::*;

const DAY: u64 = 86_400;

fn days_in(year: u64, month: u64) -> u64 {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    [31, 28 + u64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month as usize - 1]
}

fn midnight(year: u64, month: u64, day: u64) -> Nanos {
    let months = (1970..=year).flat_map(|year| (1..=12).map(move |month| (year, month)));
    let days: u64 = months.take_while(|it| *it < (year, month)).map(|(year, month)| days_in(year, month)).sum();
    secs((days + day - 1) * DAY)
}

fn end_of(window: &str, unix: Nanos) -> Nanos {
    Calendar::default().window_end(Period::parse(window).unwrap(), unix)
}

fn client_at(unix: Nanos) -> Client {
    Client { boot: unix - START, ..Client::new() }
}

/// A quota spent at `from` refuses until `end`, and is whole again then.
#[track_caller]
fn assert_resets(window: &str, from: Nanos, end: Nanos) {
    let (limit, mut client) = (quota(3, window, Algorithm::Aligned), client_at(from));
    assert_eq!(client.drain(&limit), 3);
    assert_eq!(client.request(&limit), refused_for(end - from));
    client.wait(end - from - NANOSECOND);
    assert_eq!(client.request(&limit), refused_for(NANOSECOND));
    client.wait(NANOSECOND);
    assert_eq!(client.drain(&limit), 3);
}

#[test]
fn the_counted_calendar_agrees_with_known_unix_times() {
    assert_eq!(midnight(2000, 3, 1), secs(951_868_800));
    assert_eq!(midnight(2024, 2, 29), secs(1_709_164_800));
    assert_eq!(midnight(2100, 3, 1), secs(4_107_542_400));
}

#[test]
fn months_quarters_and_years_end_where_the_calendar_says_until_2400() {
    let mut starts = vec![Nanos::ZERO];
    for (year, month) in (1970..=2400).flat_map(|year| (1..=12).map(move |month| (year, month))) {
        starts.push(starts[starts.len() - 1] + secs(days_in(year, month) * DAY));
    }
    for (window, months) in [("1M", 1), ("3M", 3), ("6M", 6), ("12M", 12), ("1y", 12)] {
        for (month, bounds) in starts.windows(2).enumerate() {
            let end = starts[(month + 1).next_multiple_of(months)];
            assert_eq!([end_of(window, bounds[0]), end_of(window, bounds[1] - NANOSECOND)], [end; 2], "{window}");
        }
    }
}

#[test]
fn february_has_a_leap_day_in_2000_and_2024_but_not_in_2023_or_2100() {
    for (year, days_left) in [(2000, 2), (2023, 1), (2024, 2), (2100, 1)] {
        let from = midnight(year, 2, 28);
        assert_resets("1M", from, from + secs(days_left * DAY));
    }
    assert_resets("1d", midnight(2024, 2, 29) + secs(5), midnight(2024, 3, 1));
    assert_resets("1y", midnight(2024, 1, 1), midnight(2024, 1, 1) + secs(366 * DAY));
}

#[test]
fn days_months_and_years_all_end_with_the_year() {
    let new_year = midnight(2026, 1, 1);
    for window in ["1s", "1h", "1d", "1M", "3M", "1y"] {
        assert_resets(window, new_year - millis(1), new_year);
    }
}

#[test]
fn a_week_runs_across_the_new_year_to_monday() {
    assert_resets("1w", midnight(2025, 12, 29), midnight(2026, 1, 5));
    assert_resets("7d", midnight(2026, 1, 4), midnight(2026, 1, 5));
}

#[test]
fn thirty_days_are_not_a_month() {
    assert_eq!(end_of("30d", midnight(1970, 1, 2)), midnight(1970, 1, 31));
    let client = client_at(midnight(2025, 1, 2));
    assert_eq!(["1M", "30d"].map(|window| client.drain(&quota(3, window, Algorithm::Aligned))), [3, 3]);
}

#[test]
fn a_step_of_the_wall_clock_neither_refills_nor_locks_out() {
    let (limit, noon) = (quota(3, "1d", Algorithm::Aligned), midnight(2025, 6, 1) + secs(DAY / 2));
    for stepped in [noon - secs(40 * DAY), noon + secs(40 * DAY)] {
        let mut client = client_at(noon);
        client.drain(&limit);
        client.boot = stepped - client.now;
        assert_eq!(client.request(&limit), refused_for(secs(DAY / 2)));
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_monthly_quota_resets_on_the_first(year in 1971..2200u64, month in 1..=12u64, millis_in in any::<u64>()) {
        let (start, length) = (midnight(year, month, 1), secs(days_in(year, month) * DAY));
        assert_resets("1M", start + millis(millis_in % length.millis()), start + length);
    }

    #[test]
    fn weeks_end_on_a_monday(weeks in 1..=52u64, since in 0..secs(100 * 365 * DAY).0) {
        let (monday, week) = (midnight(2024, 1, 1), secs(7 * DAY).0);
        let (window, now) = (format!("{weeks}w"), monday + Nanos(since));
        let end = end_of(&window, now);
        prop_assert_eq!((end - monday).0 % week, 0);
        prop_assert!((1..=weeks * week).contains(&(end - now).0));
        prop_assert_eq!(end_of(&window, end), end + Nanos(weeks * week));
    }
}
