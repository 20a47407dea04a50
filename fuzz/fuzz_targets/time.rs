#![no_main]

use limit_traffic_core::Period;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Some(period) = Period::parse(text) else { return };
    assert!(Period::new(period.length()).is_some());
    assert_eq!(Period::parse(period.to_string()), Some(period));
});
