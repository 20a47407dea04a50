#![no_main]

use limit_traffic_core::internal::parse_size;

fn expected(text: &[u8]) -> Option<usize> {
    let text = str::from_utf8(text).ok().filter(|text| !text.starts_with(['+', '-']))?.to_ascii_lowercase();
    let units = [("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30), ("", 1)];
    let (digits, scale) = units.into_iter().find_map(|(unit, scale)| Some((text.strip_suffix(unit)?, scale)))?;
    digits.parse::<isize>().ok()?.checked_mul(scale)?.try_into().ok()
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| assert_eq!(parse_size(text), expected(text)));
