#![no_main]

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Nanos, Rate, RateLimit, Usage};

const YEAR: Nanos = Nanos::from_secs(365 * 86_400);

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Some(rate) = Rate::parse(text) else { return };
    for burst in [0, 1, u64::MAX] {
        let limit = Limit::Rate(RateLimit::new(rate, burst, 0));
        assert!((1..=YEAR.0).contains(&limit.terms(1).unit));
        assert!(limit.judge(Usage::default(), u64::MAX).admits());
        assert!(limit.allowance(Usage::default(), 1).is_none_or(|allowance| allowance.remaining < allowance.limit));
    }
});
