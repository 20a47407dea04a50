//! The fast path against the general one, which a limit on a key that is always empty forces.

use crate::world::{Request, World, world};

const ZONES: &str = "req_zone $k zone=fast:1m rate=20r/s; req_zone $k zone=slow:1m rate=5r/s;
    req_zone $k zone=strict:1m rate=5r/s ban=1s ban_after=3; conn_zone $k zone=busy:1m;
    count_zone $k zone=fixed:1m limit=4 window=1s; count_zone $k zone=sliding:1m limit=6 window=2s algorithm=sliding;
    count_zone $k zone=log:1m limit=5 window=1s algorithm=log; conn_zone $none zone=idle:1m;
    conn_zone $none zone=stock_idle:1m;";

const LOCATIONS: [&str; 12] = [
    "req zone=slow burst=1; log_level info;",
    "count zone=fixed status=429; log_level info; headers off;",
    "req zone=slow;",
    "req zone=slow burst=3;",
    "req zone=strict burst=1 nodelay;",
    "conn zone=busy max=2;",
    "count zone=log;",
    "req zone=fast burst=2; req zone=slow burst=4 delay=2 status=429; conn busy 2;",
    "req zone=slow burst=2 nodelay; conn zone=busy max=3; count zone=sliding;",
    "req zone=fast burst=9; req zone=strict burst=2; count zone=fixed;",
    "count zone=fixed settle=$used; count zone=sliding;",
    "req zone=fast burst=1; count zone=fixed; api;",
];

const VARIABLES: [&str; 8] = ["status", "req_status", "zone", "delay", "retry_after", "limit", "remaining", "reset"];

/// All that can be seen of 400 requests, which `seed` times, overlaps and ends.
fn transcript(world: &'static World, mut seed: u64) -> Vec<String> {
    let mut random = |below: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % below
    };
    let (mut seen, mut running) = (Vec::new(), Vec::<Request>::new());
    for _ in 0..400 {
        world.pass_time([0, 0, 3, 40, 170][random(5)]);
        let request = world.request(["$k=a $used=0", "$k=a $used=2", "$k=a", "$k=b", ""][random(5)]);
        // A second call is the one after a delay or a redirect.
        let progress: Vec<_> = (0..=random(2)).map(|_| request.admit()).collect();
        seen.push(format!("{progress:?} {:?} {:?}", VARIABLES.map(|name| request.read(name)), request.headers()));
        running.push(request);
        while running.len() > random(6) {
            running.swap_remove(random(running.len())).finish();
        }
    }
    seen.extend(world.runtime.lines.take());
    seen
}

#[test]
fn both_paths_decide_and_report_alike() {
    let with_headers = LOCATIONS
        .map(|location| format!("{} headers x_ratelimit retry_after draft12;", location.replace("headers off;", "")));
    for (seed, location) in (1..).zip(with_headers.iter().map(String::as_str).chain(LOCATIONS)) {
        let plain = world(&format!("{ZONES} {location}"));
        let general = world(&format!("{ZONES} {location} conn zone=idle max=1; conn stock_idle 1;"));
        assert!(plain.plan.is_plain() && !general.plan.is_plain(), "{location}");
        let (plain, general) = (transcript(plain, seed), transcript(general, seed));
        for status in ["PASSED", "REJECTED"] {
            assert!(plain.iter().any(|line| line.contains(status)), "{location} has no {status}");
        }
        assert_eq!(plain.len(), general.len(), "{location}");
        plain.iter().zip(&general).for_each(|(plain, general)| assert_eq!(plain, general, "{location}"));
    }
}
