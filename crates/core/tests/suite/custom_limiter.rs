//! A kind of limit that the crate does not have, built on its public items alone.

use limit_traffic_core::*;

const STREAK: RecordTag = RecordTag::named("streak");
const MINUTE: Nanos = Nanos::from_secs(60);
const START: Nanos = Nanos::from_secs(1000);

/// Admits `units` in a row, and more only after a rest of a minute.
struct Streak {
    units: u64,
}

impl Streak {
    fn judge(&self, record: Record, now: Nanos, cost: u64) -> Outcome {
        let count = if record.is_live(now) { record.count() } else { 0 };
        let usage = Usage { count, ends_in: record.expiry() - now, earlier: 0 };
        let admission =
            if count + cost <= self.units { Admission::PASS } else { Admission::Refuse(Retry::After(usage.ends_in)) };
        Outcome { usage, ..admission.into() }
    }
}

impl Limiter for Streak {
    fn check(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        self.judge(handle.table.read(handle.key, STREAK), handle.clock.now(), cost)
    }

    fn commit(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        let (now, mut outcome) = (handle.clock.now(), Admission::PASS.into());
        let written = handle.table.update(handle.key, STREAK, now, |record| {
            outcome = self.judge(record, now, cost);
            outcome.ruling.admits().then(|| {
                outcome.receipt.units = cost;
                Record::new(now + MINUTE, outcome.usage.count + cost)
            })
        });
        written.map_or_else(Outcome::from, |()| outcome)
    }

    fn undo(&self, handle: KeyHandle<'_>, receipt: Receipt) {
        let refund = |record: Record| Some(record.with_count(record.count().checked_sub(receipt.units)?));
        handle.table.update(handle.key, STREAK, handle.clock.now(), refund).unwrap();
    }
}

fn request(table: &Table, limiters: &[&dyn Limiter], now: Nanos) -> Verdict {
    let mut checks: Vec<Check> = limiters.iter().map(|limiter| Check::new(*limiter, table, table.key(b"k"))).collect();
    decide(&mut checks, &now)
}

fn used(table: &Table, limiter: &dyn Limiter, now: Nanos) -> u64 {
    limiter.check(KeyHandle { table, key: table.key(b"k"), clock: &now }, 1).usage.count
}

fn daily(limit: u64) -> Quota {
    Quota::new(limit, Period::parse("1d").unwrap(), Algorithm::Fixed).unwrap()
}

#[test]
fn it_refuses_for_the_built_in_limits_and_they_for_it() {
    let table = Table::new(4096, 1).unwrap();
    let rate = RateLimit::new(Rate::parse("1r/s").unwrap(), 5, 0);
    let (slots, quota, streak) = (ConcurrencyLimit::new(9, 0, MINUTE), daily(3), Streak { units: 2 });
    let limiters: [&dyn Limiter; 4] = [&rate, &slots, &quota, &streak];

    assert_eq!(request(&table, &limiters, START), Verdict::Pass);
    assert_eq!(request(&table, &limiters, START), Verdict::Delay { by: 0, wait: Nanos::SECOND });
    assert_eq!(request(&table, &limiters, START), Verdict::Refuse { by: 3, retry: Some(MINUTE) });
    assert_eq!([used(&table, &slots, START), used(&table, &quota, START)], [2, 2]);

    let rested = START + MINUTE;
    assert_eq!(request(&table, &limiters, rested), Verdict::Pass);
    assert!(matches!(request(&table, &limiters, rested), Verdict::Refuse { by: 2, .. }));
    assert_eq!(used(&table, &streak, rested), 1);
}

#[test]
fn it_is_undone_when_a_later_limit_refuses_at_the_last_moment() {
    let (table, streak, quota) = (Table::new(4096, 1).unwrap(), Streak { units: 5 }, daily(1));
    assert_eq!(request(&table, &[&streak], START), Verdict::Pass);
    // Both readings of the quota find room, which the first commit then takes.
    assert!(matches!(request(&table, &[&streak, &quota, &quota], START), Verdict::Refuse { by: 2, .. }));
    assert_eq!([used(&table, &streak, START), used(&table, &quota, START)], [1, 0]);
}
