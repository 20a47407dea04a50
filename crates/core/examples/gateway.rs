//! A rate, a concurrency limit and a quota as one decision, outside nginx.
//!
//! Run it with `cargo run -p limit-traffic-core --example gateway`.

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

use limit_traffic_core::{
    Algorithm, Check, Clock, ConcurrencyLimit, Nanos, Period, Quota, Rate, RateLimit, Table, Verdict, decide,
};

struct SystemClock {
    started: Instant,
}

impl Clock for SystemClock {
    fn now(&self) -> Nanos {
        Nanos(self.started.elapsed().as_nanos() as u64)
    }

    fn unix(&self) -> Nanos {
        Nanos(UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let clock = SystemClock { started: Instant::now() };
    let secret = RandomState::new().hash_one("secret");
    let table = Table::new(1 << 20, secret.into())?;

    let rate = RateLimit::new(Rate::parse("5r/s").ok_or("bad rate")?, 2, 0);
    let slots = ConcurrencyLimit::new(10, 0, Nanos::from_millis(500));
    let tokens = Quota::new(1000, Period::parse("1h").ok_or("bad window")?, Algorithm::Fixed).ok_or("bad limit")?;
    let names = ["rate", "concurrency", "token quota"];

    for (user, cost) in [("ada", 400), ("ada", 400), ("ada", 400), ("ada", 200), ("bob", 5000), ("bob", 400)] {
        let key = table.key(user.as_bytes());
        // `<Check>` takes any kind of limiter, so that one array can hold all three.
        let mut checks = [
            <Check>::new(&rate, &table, key),
            <Check>::new(&slots, &table, key),
            <Check>::new(&tokens, &table, key).costing(cost),
        ];
        print!("{user} asks for {cost} tokens: ");
        match decide(&mut checks, &clock) {
            Verdict::Pass => println!("served"),
            Verdict::Delay { by, wait } => {
                sleep(Duration::from_nanos(wait.0));
                println!("served after {} ms, for the {}", wait.ceil_millis(), names[by]);
            }
            Verdict::Refuse { by, retry: Some(retry) } => {
                println!("refused by the {}; retry in {} s", names[by], retry.ceil_secs());
            }
            Verdict::Refuse { by, retry: None } => println!("refused by the {}", names[by]),
        }
        // The request is over, so its slot is free. After a refusal this does nothing.
        checks[1].undo(&clock);
    }
    Ok(())
}
