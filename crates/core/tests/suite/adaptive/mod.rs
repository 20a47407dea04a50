//! `max=auto`.

use limit_traffic_core::Key;
use limit_traffic_core::internal::{Bounds, Estimates, Sample};

use crate::support::{START, millis};

#[test]
fn max_rises_while_latency_is_flat_and_falls_when_it_rises() {
    let (estimates, key, bounds) = (Estimates::new(1).unwrap(), Key::from_bits(1), Bounds { floor: 1, ceiling: 50 });
    let mut now = START;
    let mut serve = |count, latency| {
        for _ in 0..count {
            estimates.note_full(key, &now);
            let probe = estimates.begin(key, bounds, estimates.max(key, bounds), &now);
            now = now + millis(latency);
            estimates.end(key, bounds, probe, Sample::Answered, &now);
        }
        estimates.max(key, bounds)
    };
    assert_eq!(serve(640, 10), 50);
    assert!(serve(320, 100) < 25);
}
