//! The library as its first page shows it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, UNIX_EPOCH};
use std::{panic, thread};

use limit_traffic_core::*;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
struct SetClock(Arc<AtomicU64>);

impl SetClock {
    fn advance(&self, time: Duration) {
        self.0.fetch_add(Nanos::from(time).0, SeqCst);
    }
}

impl Clock for SetClock {
    fn now(&self) -> Nanos {
        Nanos(self.0.load(SeqCst))
    }

    fn unix(&self) -> Nanos {
        self.now()
    }
}

fn throttle() -> (Throttle, SetClock) {
    let clock = SetClock::default();
    (Throttle::with_clock(Table::new(1 << 16, 1).unwrap(), clock.clone()), clock)
}

fn per_minute(limit: u64, algorithm: Algorithm) -> Quota {
    Quota::try_new(limit, MINUTE.try_into().unwrap(), algorithm).unwrap()
}

fn refusal(throttle: &Throttle, charges: &[Charge<'_>]) -> (usize, Option<Duration>, bool) {
    let refusal = throttle.admit(charges).unwrap_err();
    (refusal.by, refusal.retry_after, refusal.is_banned)
}

#[test]
fn a_refusal_names_its_cause_and_charges_nothing() {
    let ((throttle, clock), quota) = (throttle(), per_minute(10, Algorithm::Fixed));
    let rate = RateLimit::without_delay(Rate::new(1, SECOND).unwrap(), 0);
    let request = [quota.for_key("team").costing(3), rate.for_key("ada")];
    assert!(throttle.admit(&request).is_ok());
    assert_eq!(refusal(&throttle, &request), (1, Some(SECOND), false));
    assert_eq!(throttle.admit(&request).unwrap_err().to_string(), "over the limit, retry in 1.0s");
    assert_eq!(refusal(&throttle, &[quota.for_key("team").costing(11)]), (0, None, false));
    assert_eq!(request.map(|charge| throttle.remaining(charge)), [7, 0]);
    clock.advance(SECOND);
    assert!(throttle.admit(&request).is_ok());
}

#[test]
fn any_number_of_charges_is_decided_and_released_together() {
    let ((throttle, _), slots) = (throttle(), ConcurrencyLimit::without_delay(1));
    let keys: Vec<_> = (0..20u8).map(|number| [number]).collect();
    let request: Vec<_> = keys.iter().map(|key| slots.for_key(key)).collect();
    let last = throttle.admit(&request[19..]).unwrap();
    assert_eq!(refusal(&throttle, &request), (19, None, false));
    drop(last);
    drop(throttle.admit(&request).unwrap());
    assert!(request.iter().all(|charge| throttle.remaining(*charge) == 1));
    assert!(throttle.admit(&[]).is_ok());
}

#[test]
fn a_permit_tells_the_longest_delay() {
    let (throttle, _) = throttle();
    let [slow, fast] = ["1r/s", "10r/s"].map(|rate| RateLimit::new(rate.parse().unwrap(), u64::MAX, 0));
    let delays = [(); 3].map(|()| throttle.admit(&[slow.for_key("a"), fast.for_key("a")]).unwrap().delay());
    assert_eq!(delays, [Duration::ZERO, SECOND, 2 * SECOND]);
    assert_eq!(throttle.remaining(slow.for_key("a")), u64::MAX);
}

#[test]
fn a_slot_is_freed_once_by_a_drop_a_settling_or_a_panic() {
    let ((throttle, _), slot) = (throttle(), ConcurrencyLimit::without_delay(5).for_key("a"));
    let admit = || throttle.admit(&[slot.estimating(3)]).unwrap();
    let [_kept, dropped, settled] = [(); 3].map(|()| admit());
    drop(dropped);
    settled.settle(0).unwrap();
    let unwind = || {
        let _permit = admit();
        panic::resume_unwind(Box::new(()));
    };
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(unwind)).is_err());
    assert_eq!(throttle.remaining(slot), 4);
}

#[test]
fn settling_corrects_estimates_and_nothing_else() {
    let rate = RateLimit::without_delay("100r/m".parse().unwrap(), 99);
    let [fixed, sliding, log] = [Algorithm::Fixed, Algorithm::Sliding, Algorithm::Log].map(|it| per_minute(100, it));
    for (estimate, cost, remaining) in
        [(40, Some(10), 90), (40, Some(0), 100), (0, Some(70), 30), (40, Some(500), 0), (40, None, 60)]
    {
        let (throttle, _) = throttle();
        let [rate, fixed, sliding, log, exact] =
            [rate.for_key("a"), fixed.for_key("a"), sliding.for_key("a"), log.for_key("a"), fixed.for_key("b")];
        let estimates = [rate, fixed, sliding, log].map(|charge| charge.estimating(estimate));
        let request = [&estimates[..], &[exact.costing(5)]].concat();
        let permit = throttle.admit(&request).unwrap();
        match cost {
            Some(cost) => permit.settle(cost).unwrap(),
            None => drop(permit),
        }
        let left: Vec<_> = request.iter().map(|charge| throttle.remaining(*charge)).collect();
        assert_eq!(left, [remaining, remaining, remaining, 99, 95], "{estimate} settled to {cost:?}");
    }
}

#[test]
fn a_ban_refuses_its_key_until_it_ends_or_is_lifted() {
    let ((throttle, clock), quota) = (throttle(), per_minute(10, Algorithm::Fixed));
    let request = [quota.for_key("team"), quota.for_key("ada")];
    throttle.ban("ada", 5 * SECOND).unwrap();
    assert_eq!(refusal(&throttle, &request), (1, Some(5 * SECOND), true));
    assert_eq!(request.map(|charge| throttle.remaining(charge)), [10, 0]);
    clock.advance(5 * SECOND);
    assert!(throttle.admit(&request).is_ok());

    throttle.ban("ada", Duration::MAX).unwrap();
    clock.advance(1000 * MINUTE);
    assert!(throttle.admit(&request[1..]).unwrap_err().is_banned);
    throttle.unban("ada");
    assert!(throttle.admit(&request).is_ok());
}

#[test]
fn a_banned_key_is_told_to_wait_for_its_limit_too() {
    let ((throttle, _), quota) = (throttle(), per_minute(1, Algorithm::Fixed));
    assert!(throttle.admit(&[quota.for_key("a")]).is_ok());
    throttle.ban("a", SECOND).unwrap();
    assert_eq!(refusal(&throttle, &[quota.for_key("a")]), (0, Some(MINUTE), true));
    assert_eq!(refusal(&throttle, &[quota.for_key("a").costing(2)]), (0, None, true));
}

#[test]
fn refusals_earn_a_ban_for_their_own_key_and_do_not_prolong_it() {
    let ((throttle, clock), quota) = (throttle(), per_minute(9, Algorithm::Fixed));
    let rate = RateLimit::without_delay("1r/s".parse().unwrap(), 0);
    let request = [quota.for_key("team"), rate.for_key("ada")].map(|charge| charge.banning_after(2, MINUTE));
    assert!(throttle.admit(&request).is_ok());
    assert_eq!(refusal(&throttle, &request), (1, Some(SECOND), false));
    assert_eq!(refusal(&throttle, &request), (1, Some(MINUTE), true));
    assert!(throttle.admit(&request[..1]).is_ok());
    clock.advance(MINUTE - SECOND);
    for _ in 0..3 {
        assert_eq!(refusal(&throttle, &request), (1, Some(SECOND), true));
    }
    clock.advance(SECOND);
    assert!(throttle.admit(&request).is_ok());
    assert_eq!(refusal(&throttle, &request), (1, Some(SECOND), false));
}

#[test]
fn threads_share_one_throttle_and_hand_permits_to_each_other() {
    static THROTTLE: LazyLock<Throttle> = LazyLock::new(|| Throttle::new(1000).unwrap());
    let slot = ConcurrencyLimit::without_delay(1000).for_key("a");
    let take_all = move || std::iter::from_fn(|| THROTTLE.admit(&[slot]).ok()).collect::<Vec<Permit<'static>>>();
    let permits = [(); 4].map(|()| thread::spawn(take_all)).map(|thread| thread.join().unwrap());
    assert_eq!(permits.iter().map(Vec::len).sum::<usize>(), 1000);
    drop(permits);
    assert_eq!(THROTTLE.remaining(slot), 1000);
}

#[test]
fn what_a_server_keeps_is_send_and_sync() {
    const fn is_shareable<T: Send + Sync>() {}
    const { is_shareable::<(Table, Throttle, Permit<'_>, Charge<'_>, Refusal, ParameterError, SystemClock)>() }
}

#[test]
fn the_system_clock_keeps_time_with_the_standard_library() {
    let (outer, unix_before) = (Instant::now(), UNIX_EPOCH.elapsed().unwrap());
    let start = SystemClock.now();
    thread::sleep(Duration::from_millis(2));
    let (passed, unix) = (Duration::from(SystemClock.now() - start), Duration::from(SystemClock.unix()));
    assert!((Duration::from_millis(2)..=outer.elapsed()).contains(&passed));
    assert!(unix.abs_diff(unix_before) < 10 * MINUTE && start < Nanos::CLOCK_RANGE);
}

#[test]
fn durations_and_text_give_the_same_parameters() {
    assert_eq!(Rate::new(30, MINUTE), "0.5r/s".parse());
    assert_eq!(Period::try_from(90 * SECOND), "1m30s".parse());
    assert_eq!("log".parse(), Ok(Algorithm::Log));
}

#[test]
fn an_error_names_the_value_and_what_is_allowed() {
    let errors = [
        ("10/s".parse::<Rate>().err(), r#"invalid rate "10/s", it must be like "10r/s""#),
        (Rate::new(0, SECOND).err(), "invalid rate of 0 in 1s, it must be at least one a year"),
        (Rate::new(1, Duration::ZERO).err(), "invalid rate of 1 in 0ns"),
        (Rate::new(u64::MAX, Duration::MAX).err(), "invalid rate of"),
        ("2y".parse::<Period>().err(), r#"invalid period "2y", it must be a time from 1ms to 1y"#),
        (Period::try_from(Duration::from_micros(1500)).err(), "invalid period 1.5ms, it must be whole milliseconds"),
        (Period::try_from(Duration::MAX).err(), "invalid period"),
        ("leaky".parse::<Algorithm>().err(), r#"invalid algorithm "leaky", it must be "fixed""#),
        (
            Quota::try_new(1001, "1s".parse().unwrap(), Algorithm::Log).err(),
            "invalid limit 1001, it must be at most 1000",
        ),
    ];
    for (error, start) in errors {
        let message = error.expect(start).to_string();
        assert!(message.starts_with(start), "{message}");
    }
}
