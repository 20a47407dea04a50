//! The parsers of counts, sizes, times and rates.

use limit_traffic_core::internal::{Limit, parse_count, parse_size};
use limit_traffic_core::*;
use proptest::prelude::*;

use crate::support::*;

const DAY: u64 = 86_400_000;
/// In milliseconds.
const UNITS: [(&str, u64); 8] = [
    ("y", 365 * DAY),
    ("M", 30 * DAY),
    ("w", 7 * DAY),
    ("d", DAY),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1000),
    ("ms", 1),
];

fn any_magnitude() -> impl Strategy<Value = u128> {
    (any::<u128>(), 0..128u32).prop_map(|(number, shift)| number >> shift)
}

/// Pieces of valid values in any order, and now and then any byte.
fn jumble() -> impl Strategy<Value = Vec<u8>> {
    let words = vec!["0", "1", "7", "99999999999999999999", ".", "r/", "ms", "s", "m", "M", "y", "k", " ", "-"];
    let word = prop::sample::select(words).prop_map(|word| word.as_bytes().to_vec());
    let piece = prop_oneof![20 => word, 1 => any::<u8>().prop_map(|byte| vec![byte])];
    prop::collection::vec(piece, 0..7).prop_map(|pieces| pieces.concat())
}

fn time_to_pay(rate: Rate, units: u64) -> Nanos {
    let (limit, client) = (Limit::Rate(RateLimit::new(rate, 0, 0)), Client::new());
    client.spend(&limit, units);
    client.usage(&limit).ends_in
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn a_count_is_its_digits_and_saturates(number in any_magnitude(), width in 0..50usize) {
        let expected = u64::try_from(number).unwrap_or(u64::MAX);
        prop_assert_eq!(parse_count(format!("{number:0width$}").as_bytes()), Some(expected));
    }

    #[test]
    fn a_size_is_scaled_by_its_suffix_or_refused_if_too_large(
        number in any_magnitude(),
        (suffix, scale) in prop::sample::select(vec![("", 0), ("k", 10), ("K", 10), ("m", 20), ("M", 20), ("g", 30), ("G", 30)]),
    ) {
        let expected = isize::try_from(number.saturating_mul(1 << scale)).ok().map(isize::unsigned_abs);
        prop_assert_eq!(parse_size(format!("{number}{suffix}").as_bytes()), expected);
    }

    #[test]
    fn a_time_is_the_sum_of_its_parts_and_prints_as_an_equal_one(
        numbers in prop::array::uniform8(prop::option::weighted(0.3, prop_oneof![0..3u64, 0..400u64])),
        spaced in any::<bool>(),
    ) {
        let parts = || UNITS.iter().zip(numbers).filter_map(|(unit, number)| Some((number?, *unit)));
        let words: Vec<_> = parts().map(|(number, (name, _))| format!("{number}{name}")).collect();
        let sum: u64 = parts().map(|(number, (_, length))| number * length).sum();
        let period = Period::parse(words.join(if spaced { " " } else { "" }));
        prop_assert_eq!(period.map(Period::length), (1..=365 * DAY).contains(&sum).then_some(millis(sum)));
        prop_assert_eq!(period.and_then(|period| Period::parse(period.to_string())), period);
    }

    #[test]
    fn a_rate_pays_off_its_units_in_its_period(
        hundredths in 100..100_000u64, periods in 1..20u64, (name, length) in prop::sample::select(&UNITS[2..]),
    ) {
        let rate = Rate::parse(format!("{}.{:02}r/{periods}{name}", hundredths / 100, hundredths % 100)).unwrap();
        let expected = u128::from(millis(periods * length).0) * 100 / u128::from(hundredths);
        prop_assert_eq!(u128::from(time_to_pay(rate, 1).0), expected);
    }

    #[test]
    fn equal_rates_are_equal_however_written(units in 1..1_000_000u64, factor in 1..1000u64) {
        let per_second = Rate::parse(units.to_string()).unwrap();
        let spellings = [
            format!("{units}r/s"),
            format!("{units}.000r/1s"),
            format!("{}r/m", units * 60),
            format!("{}r/{factor}s", units * factor),
            format!("{}.{:03}r/ms", units / 1000, units % 1000),
        ];
        for text in spellings {
            prop_assert_eq!(Rate::parse(text), Some(per_second));
        }
    }

    #[test]
    fn any_text_is_refused_or_gives_a_value_in_range(text in jumble()) {
        prop_assert_eq!(parse_count(&text).is_some(), !text.is_empty() && text.iter().all(u8::is_ascii_digit));
        prop_assert!(parse_size(&text).is_none_or(|size| size <= isize::MAX as usize));
        prop_assert!(Period::parse(&text).is_none_or(|time| (millis(1)..=millis(365 * DAY)).contains(&time.length())));
        prop_assert!(Rate::parse(&text).is_none_or(|rate| (NANOSECOND..=millis(365 * DAY)).contains(&time_to_pay(rate, 1))));
    }
}

#[test]
fn the_manuals_rates_mean_what_they_say() {
    let gaps = [("10r/s", 100), ("30r/m", 2000), ("2r/h", 1_800_000), ("1r/d", DAY), ("0.5r/s", 2000), ("10r/5s", 500)];
    for (text, gap) in gaps.into_iter().chain([("1r/10ms", 10), ("4", 250)]) {
        assert_eq!(time_to_pay(Rate::parse(text).unwrap(), 1), millis(gap), "{text}");
    }
}

#[test]
fn a_time_without_a_unit_is_seconds() {
    assert_eq!(Period::parse("90"), Period::new(secs(90)));
    assert_eq!(Period::parse("1m30"), Period::new(secs(90)));
}

#[test]
fn malformed_values_are_refused() {
    for text in ["", " 1", "-1", "+1", "1e3", "0x10", "1,5", "１", "1\0"] {
        assert_eq!((parse_count(text.as_bytes()), parse_size(text.as_bytes())), (None, None), "{text:?}");
        assert_eq!((Period::parse(text), Rate::parse(text)), (None, None), "{text:?}");
    }
    for text in ["m", "1kb", "1t", "1.5m", "1 m"] {
        assert_eq!(parse_size(text.as_bytes()), None, "{text}");
    }
    for text in ["0", "s", "1S", "1.5s", "1s1m", "1s1s", "1us", "366d", "13M", "2y", "18446744073709551617s"] {
        assert_eq!(Period::parse(text), None, "{text}");
    }
    for text in ["0", "0r/s", "r/s", "1r", "1r/", "1/s", "1.r/s", ".5r/s", "1r/0s", "1r/2y", "0.5r/y", "1r/sec"] {
        assert_eq!(Rate::parse(text), None, "{text}");
    }
}
