//! Every documented item of the first release, under the name that it had then. This file must keep
//! compiling and passing as it is.

use limit_traffic_core::Ruling::{Admit, Banned};
use limit_traffic_core::{
    Account, Algorithm, Check, Clock, ConcurrencyLimit, Full, Key, Limiter, Meaning, Mode, Nanos, OnFull, Outcome,
    Period, Quota, Rate, RateLimit, Receipt, Record, Retry, Ruling, Status, Table, Usage, Verdict, decide,
};

const NOW: Nanos = Nanos::from_secs(1000);

fn table() -> Table {
    Table::new(1 << 16, 1).unwrap()
}

#[test]
fn times() {
    struct Stopped;
    impl Clock for Stopped {
        fn now(&self) -> Nanos {
            NOW
        }

        fn unix(&self) -> Nanos {
            Nanos::ZERO
        }
    }
    assert_eq!((Stopped.recent(), NOW.now(), NOW.unix()), (NOW, NOW, NOW));

    let time = Nanos::SECOND + Nanos::MILLISECOND - Nanos(1);
    assert_eq!((time.0, time.millis(), time.ceil_millis(), time.ceil_secs()), (1_000_999_999, 1000, 1001, 2));
    assert_eq!(Period::new(Nanos::from_millis(90_000)), Period::parse("1m30s"));
    assert_eq!(
        Period::parse(b"60").map(|period| (period.to_string(), period.length().0)),
        Some(("1m".into(), 60_000_000_000))
    );
    assert_eq!(Rate::parse("60r/m"), Rate::parse(b"1r/s"));
}

#[test]
fn the_built_in_limiters() {
    let table = table();
    let account = Account { table: &table, key: table.key(b"a"), clock: &NOW };

    let rate = RateLimit::new(Rate::parse("1r/s").unwrap(), 1, 0);
    let rulings = [(); 3].map(|()| rate.commit(account, 1).ruling);
    assert_eq!(rulings, [Ruling::PASS, Admit(Nanos::SECOND), Ruling::Refuse(Retry::After(Nanos::SECOND))]);

    let slots = ConcurrencyLimit::new(1, 0, Nanos::ZERO);
    let Outcome { ruling, usage, receipt } = slots.commit(account, 1);
    assert!(ruling.admits() && usage == Usage::default() && !receipt.is_empty());
    assert_eq!(slots.check(account, 1).ruling, Ruling::Refuse(Retry::Unknown));
    slots.undo(account, receipt);
    assert_eq!(slots.check(account, 1).ruling, Ruling::PASS);

    let hour = Period::parse("1h").unwrap();
    for algorithm in [Algorithm::Fixed, Algorithm::Aligned, Algorithm::Sliding, Algorithm::Log] {
        assert_eq!(Algorithm::parse(algorithm.name()), Some(algorithm));
        assert!(Quota::new(algorithm.max_limit() + 1, hour, algorithm).is_none());
        let quota = Quota::new(1, hour, algorithm).unwrap();
        assert_eq!((quota.algorithm(), quota.window()), (algorithm, hour));
        assert_eq!(quota.with_limit(0).unwrap().check(account, 1).ruling, Ruling::Refuse(Retry::Never));
    }
}

/// Admits a key once a minute, and calls it banned in between.
struct Once;

const ONCE: Meaning = Meaning::named("once").with(60);

impl Limiter for Once {
    fn check(&self, account: Account<'_>, _cost: u64) -> Outcome {
        let (record, now) = (account.table.read(account.key, ONCE), account.clock.now());
        let usage = Usage { count: record.count(), ends_in: record.expiry() - now, earlier: 0 };
        Outcome { usage, ..if record.is_live(now) { Banned(usage.ends_in) } else { Ruling::PASS }.into() }
    }

    fn commit(&self, account: Account<'_>, cost: u64) -> Outcome {
        let (outcome, now) = (self.check(account, cost), account.clock.now());
        if !outcome.ruling.admits() {
            return outcome;
        }
        match account.table.update(account.key, ONCE, now, |_| Some(Record::new(now + Nanos::from_secs(60), 1))) {
            Ok(()) => Outcome { receipt: Receipt { units: 1, mark: 0 }, ..outcome },
            Err(Full) => Full.into(),
        }
    }

    fn undo(&self, account: Account<'_>, _receipt: Receipt) {
        account.table.update(account.key, ONCE, account.clock.now(), |_| Some(Record::EMPTY)).unwrap();
    }
}

#[test]
fn keys_and_records() {
    let key = table().key(b"a");
    assert_eq!(Key::from_bits(key.bits()), key);
    assert_ne!(ONCE.bits(), Meaning::named("once").bits());
    assert_eq!(Record::new(NOW, 1).with_count(u64::MAX).count(), Record::MAX_COUNT);
}

#[test]
fn a_full_table() {
    for (policy, ruling, passes) in [
        (OnFull::Evict, Ruling::PASS, true),
        (OnFull::Reject, Ruling::Full, false),
        (OnFull::Allow, Ruling::Full, true),
    ] {
        let table = Table::new(128, 1).unwrap().on_full(policy);
        let request = |number: u8| {
            let mut checks = [Check::new(&Once, &table, table.key(&[number]))];
            (decide(&mut checks, &NOW) == Verdict::Pass, checks[0].outcome().ruling)
        };
        assert_eq!((0..9).map(request).collect::<Vec<_>>()[8], (passes, ruling));
    }
}

/// A caller's own record around a check.
struct Named<'a>(&'static str, Check<'a>);

impl<'a> AsRef<Check<'a>> for Named<'a> {
    fn as_ref(&self) -> &Check<'a> {
        &self.1
    }
}

impl<'a> AsMut<Check<'a>> for Named<'a> {
    fn as_mut(&mut self) -> &mut Check<'a> {
        &mut self.1
    }
}

#[test]
fn deciding() {
    let (table, rate) = (table(), RateLimit::new(Rate::parse("1r/s").unwrap(), 9, 0));
    let key = table.key(b"a");
    let request = |rate_mode, once_mode| {
        let mut checks = [
            Named("rate", <Check>::new(&rate, &table, key).costing(2).in_mode(rate_mode)),
            Named("once", <Check>::new(&Once, &table, key).in_mode(once_mode)),
        ];
        (decide::<dyn Limiter, _>(&mut checks, &NOW), checks)
    };
    let statuses = |checks: &[Named<'_>; 2]| checks.each_ref().map(|check| check.1.status());

    let (verdict, mut first) = request(Mode::Enforce, Mode::Enforce);
    assert_eq!((verdict, statuses(&first)), (Verdict::Pass, [Status::Passed; 2]));
    let (verdict, checks) = request(Mode::Enforce, Mode::Enforce);
    assert_eq!(verdict, Verdict::Refuse { by: 1, retry: Some(Nanos::from_secs(60)) });
    assert_eq!((checks[1].0, checks[1].1.status()), ("once", Status::Rejected));
    let (verdict, checks) = request(Mode::Enforce, Mode::Trial);
    assert_eq!(verdict, Verdict::Delay { by: 0, wait: Nanos::from_secs(2) });
    assert_eq!(statuses(&checks), [Status::Delayed, Status::RejectedDryRun]);

    first[1].1.undo(&NOW);
    assert_eq!(statuses(&request(Mode::Rehearse, Mode::Enforce).1), [Status::DelayedDryRun, Status::Passed]);
}
