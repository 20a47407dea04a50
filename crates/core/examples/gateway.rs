//! A rate, a concurrency limit and a quota of tokens as one decision, outside nginx.
//!
//! Run it with `cargo run -p limit-traffic-core --example gateway`.

use std::error::Error;
use std::thread::sleep;

use limit_traffic_core::{Algorithm, ConcurrencyLimit, Quota, RateLimit, Throttle};

/// Who asks, the tokens that the request may take, and those that it turns out to take.
const REQUESTS: [(&str, u64, u64); 6] =
    [("ada", 400, 350), ("ada", 400, 450), ("ada", 400, 400), ("ada", 200, 120), ("bob", 5000, 5000), ("bob", 400, 90)];

fn main() -> Result<(), Box<dyn Error>> {
    let throttle = Throttle::new(10_000)?;
    let rate = RateLimit::new("5r/s".parse()?, 2, 0);
    let slots = ConcurrencyLimit::without_delay(10);
    let tokens = Quota::try_new(1000, "1h".parse()?, Algorithm::Fixed)?;
    let names = ["rate", "concurrency", "token quota"];

    for (user, estimate, cost) in REQUESTS {
        print!("{user} asks for {estimate} tokens: ");
        match throttle.admit(&[rate.for_key(user), slots.for_key(user), tokens.for_key(user).estimating(estimate)]) {
            Ok(permit) => {
                let delay = permit.delay();
                sleep(delay);
                permit.settle(cost)?;
                let remaining = throttle.remaining(tokens.for_key(user));
                println!("served after {delay:.0?}, took {cost}, has {remaining} left");
            }
            Err(refusal) => println!("{}: {refusal}", names[refusal.by]),
        }
    }
    Ok(())
}
