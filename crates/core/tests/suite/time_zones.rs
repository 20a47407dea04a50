//! Aligned windows in time zones and from anchors, against jiff's own arithmetic on zoned times.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ToSpan, Zoned};
use limit_traffic_core::internal::{Anchor, Calendar, Limit, TimeZones, load_time_zone};
use limit_traffic_core::*;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::*;

/// Among them they change their clocks at midnight, by half an hour and by two hours, and one has skipped a day.
const ZONES: [&str; 12] = [
    "UTC",
    "Asia/Singapore",
    "Asia/Kathmandu",
    "America/New_York",
    "Europe/Dublin",
    "America/Santiago",
    "America/Havana",
    "Australia/Lord_Howe",
    "Pacific/Chatham",
    "Pacific/Apia",
    "Antarctica/Troll",
    "Africa/Casablanca",
];

fn zone(name: &str) -> &'static TimeZone {
    load_time_zone(name.as_bytes()).unwrap()
}

fn calendar(name: &str, anchor: &str) -> Calendar {
    let anchor = (!anchor.is_empty()).then(|| Anchor::parse(anchor.as_bytes()).unwrap());
    Calendar { time_zone: Some(zone(name)), anchor }
}

fn three_in(window: &str, calendar: Calendar) -> Limit {
    Limit::Quota(Quota::new(3, window.parse().unwrap(), Algorithm::Aligned).unwrap().with_calendar(calendar))
}

fn unix(moment: Timestamp) -> Nanos {
    Nanos(moment.as_nanosecond().try_into().unwrap())
}

fn end_of(calendar: Calendar, window: &str, now: Timestamp) -> Timestamp {
    Timestamp::from_nanosecond(calendar.window_end(window.parse().unwrap(), unix(now)).0.into()).unwrap()
}

/// The first `count` turns after `from`, as the zone's clocks show them.
fn turns(name: &str, anchor: &str, window: &str, from: &str, count: usize) -> String {
    let next = |now: &Timestamp| Some(end_of(calendar(name, anchor), window, *now));
    let ends = std::iter::successors(from.parse().ok(), next).skip(1).take(count);
    ends.map(|end| end.to_zoned(zone(name).clone()).strftime("%m-%d %H:%M%:z").to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn a_day_spent_at_23_in_singapore_is_whole_again_in_an_hour() {
    let limit = three_in("1d", calendar("Asia/Singapore", ""));
    let mut client = Client { boot: unix("2026-11-03T23:00+08:00".parse().unwrap()) - START, ..Client::new() };
    assert_eq!(client.drain(&limit), 3);
    assert_eq!(client.request(&limit), refused_for(secs(3600)));
    client.wait(secs(3600));
    assert_eq!(client.drain(&limit), 3);
}

#[test]
fn a_change_of_calendar_applies_from_the_next_window() {
    let [old, new] = ["2026-01-03", "2026-01-20"].map(|it| three_in("1M", calendar("UTC", it)));
    let mut client = Client { boot: unix("2026-11-10T00:00Z".parse().unwrap()) - START, ..Client::new() };
    client.drain(&old);
    assert_eq!(client.request(&new), refused_for(secs(23 * 86_400)));
    client.wait(secs(23 * 86_400));
    assert_eq!(client.drain(&new), 3);
    assert_eq!(client.request(&new), refused_for(secs(17 * 86_400)));
}

#[test]
fn a_short_month_does_not_move_the_anchor_for_good() {
    let from_31st = turns("UTC", "2023-10-31", "1M", "2024-01-01T00:00Z", 4);
    assert_eq!(from_31st, "01-31 00:00+00:00, 02-29 00:00+00:00, 03-31 00:00+00:00, 04-30 00:00+00:00");
    let from_leap_day = turns("UTC", "2024-02-29", "1y", "2026-06-01T00:00Z", 2);
    assert_eq!(from_leap_day, "02-28 00:00+00:00, 02-29 00:00+00:00");
}

#[test]
fn turns_that_the_clocks_skip_or_repeat() {
    let new_york = |anchor, window, from, count| turns("America/New_York", anchor, window, from, count);
    assert_eq!(
        new_york("2026-01-01T02:30-05:00", "1d", "2026-03-07T12:00Z", 2),
        "03-08 03:30-04:00, 03-09 02:30-04:00"
    );
    assert_eq!(
        new_york("2026-01-01T01:30-05:00", "1d", "2026-10-31T12:00Z", 2),
        "11-01 01:30-04:00, 11-02 01:30-05:00"
    );
    assert_eq!(new_york("", "1h", "2026-11-01T04:30Z", 3), "11-01 01:00-04:00, 11-01 01:00-05:00, 11-01 02:00-05:00");
    assert_eq!(new_york("", "1h", "2026-03-08T05:30Z", 2), "03-08 01:00-05:00, 03-08 03:00-04:00");
    assert_eq!(new_york("", "6h", "2026-03-08T04:00Z", 2), "03-08 00:00-05:00, 03-08 06:00-04:00");
    assert_eq!(turns("Pacific/Apia", "", "1d", "2011-12-29T12:00-10:00", 2), "12-31 00:00+14:00, 01-01 00:00+14:00");
}

#[test]
fn an_anchor_is_a_date_or_a_time_with_an_offset() {
    for good in
        ["2026-11-03", "2024-02-29", "2026-11-03T09:30:00Z", "2026-11-03t09:30:00.25+05:45", "2026-11-03 09:30:00Z"]
    {
        assert!(Anchor::parse(good.as_bytes()).is_some(), "{good}");
    }
    for bad in [
        "",
        "3",
        "2026-02-29",
        "2026-13-01",
        "03/11/2026",
        "20261103",
        "2026-11-03T09:30:00",
        "1793698200",
        "2026-11-03 ",
    ] {
        assert_eq!(Anchor::parse(bad.as_bytes()), None, "{bad}");
    }
}

#[test]
fn all_zones_are_found_by_name_in_any_case_and_kept_once() {
    let zones = TimeZones::load().unwrap();
    for name in ZONES {
        assert!(std::ptr::eq(zones.find(name.to_uppercase().as_bytes()).unwrap(), zone(name)), "{name}");
    }
    for unknown in ["", "Mars/Olympus", "Etc/Unknown", "../../etc/passwd", "Europe", "+08:00", "zone.tab"] {
        assert!(zones.find(unknown.as_bytes()).is_none() && load_time_zone(unknown.as_bytes()).is_none(), "{unknown}");
    }
}

/// A zone, and a moment that is often within two days of a change of its clocks.
fn place_and_time() -> impl Strategy<Value = (&'static str, Timestamp)> {
    (select(&ZONES[..]), 946_684_800..4_200_000_000i64, any::<bool>(), -172_800_000..172_800_000i64).prop_map(
        |(name, second, is_near_change, millis)| {
            let moment = Timestamp::from_second(second).unwrap();
            let change = zone(name).following(moment).next().filter(|_| is_near_change);
            (name, change.map_or(moment, |change| change.timestamp()) + SignedDuration::from_millis(millis))
        },
    )
}

/// Half of them are at the end of a month, and some are leap days.
fn anchors() -> impl Strategy<Value = String> {
    let day = prop_oneof![1..=28i8, 28..=31i8];
    (
        1990..2110i16,
        1..=12i8,
        day,
        prop::option::of((0..24, select(&[0, 30][..]), select(&["Z", "+05:45", "-08:00"][..]))),
    )
        .prop_map(|(year, month, day, time)| {
            let date = jiff::civil::date(year, month, day.min(jiff::civil::date(year, month, 1).days_in_month()));
            time.map_or(date.to_string(), |(hour, minute, offset)| format!("{date}T{hour:02}:{minute:02}:00{offset}"))
        })
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_window_from_an_anchor_ends_where_adding_whole_windows_to_it_does(
        (name, now) in place_and_time(),
        anchor in anchors(),
        (window, step) in select(vec![
            ("1d", 1.day()), ("3d", 3.days()), ("1w", 1.week()), ("30d", 30.days()),
            ("1M", 1.month()), ("3M", 3.months()), ("1y", 1.year()),
        ]),
    ) {
        // A date stands for midnight, even if the clocks skip it on that very day.
        let origin = match anchor.parse::<Timestamp>() {
            Ok(moment) => zone(name).to_datetime(moment),
            Err(_) => anchor.parse().unwrap(),
        };
        let boundary = |count: i64| (origin + step * count).to_zoned(zone(name).clone()).unwrap().timestamp();
        let most = 50_000 / (origin.duration_until(origin + step).as_hours() / 24);
        let counts: Vec<i64> = (-most..most).collect();
        let first_later = counts[counts.partition_point(|count| boundary(*count) <= now)];
        prop_assert_eq!(end_of(calendar(name, &anchor), window, now), boundary(first_later));
    }

    #[test]
    fn days_weeks_and_months_without_an_anchor_end_at_the_start_of_a_day((name, now) in place_and_time()) {
        let today: Zoned = now.to_zoned(zone(name).clone());
        let start_of = |date: jiff::civil::Date| date.to_zoned(zone(name).clone()).unwrap().timestamp();
        let next_after = |first: jiff::civil::Date, step: Span| first.series(step).map(start_of).find(|it| *it > now);
        let monday = today.date().nth_weekday(1, jiff::civil::Weekday::Monday).unwrap();
        let end = |window| Some(end_of(calendar(name, ""), window, now));
        prop_assert_eq!(end("1d"), next_after(today.date(), 1.day()));
        prop_assert_eq!(end("1w"), next_after(monday, 1.week()));
        prop_assert_eq!(end("1M"), next_after(today.date().first_of_month(), 1.month()));
        prop_assert_eq!(end("1y"), next_after(today.date().first_of_year(), 1.year()));
    }

    #[test]
    fn a_short_window_ends_when_the_clocks_next_show_a_multiple_of_it(
        (name, now) in place_and_time(),
        minutes in select(&[1, 5, 15, 20, 30, 60][..]),
    ) {
        let whole_minutes = Timestamp::from_second(now.as_second() / 60 * 60).unwrap().series(1.minute()).skip(1);
        let expected = whole_minutes.take(200).find(|it| zone(name).to_datetime(*it).minute() % minutes == 0);
        prop_assert_eq!(Some(end_of(calendar(name, ""), &format!("{minutes}m"), now)), expected);
    }
}
