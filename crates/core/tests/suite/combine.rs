//! Several limits as one decision, and dry runs beside them.

use limit_traffic_core::internal::{Decidable, Limit, decide_together};
use limit_traffic_core::*;

use crate::support::*;

fn hourly(limit: u64, algorithm: Algorithm) -> Limit {
    quota(limit, "1h", algorithm)
}

fn decide_in<const N: usize>(client: &Client, limits: &[Limit; N], modes: [Mode; N]) -> (Verdict, [Status; N]) {
    let mut checks: Vec<_> =
        client.checks(limits).into_iter().zip(modes).map(|(check, mode)| check.in_mode(mode)).collect();
    (decide(&mut checks, client), std::array::from_fn(|index| checks[index].status()))
}

#[test]
fn four_limits_wait_for_the_slowest_and_a_refusal_spends_nothing() {
    let limits = [rate("3r/s", 2, 0), rate("2r/s", 3, 0), concurrency(4, 1, millis(500)), hourly(10, Algorithm::Fixed)];
    let client = Client::new();
    assert_eq!(client.decide(&limits, 1), Verdict::Pass);
    assert_eq!(client.decide(&limits, 1), Verdict::Delay { by: 1, wait: millis(500) });
    assert_eq!(client.decide(&limits, 1), Verdict::Delay { by: 1, wait: secs(1) });
    assert!(matches!(client.decide(&limits, 1), Verdict::Refuse { by: 0, .. }));

    assert_eq!(client.usage(&limits[1]).ends_in, millis(1500));
    assert_eq!(client.usage(&limits[2]).count, 3);
    assert_eq!(client.drain(&limits[3]), 7);
}

#[test]
fn no_limits_pass() {
    assert_eq!(Client::new().decide(&[], 1), Verdict::Pass);
}

#[test]
fn the_first_to_refuse_is_named_and_the_slowest_gives_the_retry_time() {
    let limits = [hourly(9, Algorithm::Log), rate("1r/s", 0, 0), hourly(1, Algorithm::Fixed), rate("1r/m", 0, 0)];
    let client = Client::new();
    client.decide(&limits, 1);
    assert_eq!(client.decide(&limits, 1), Verdict::Refuse { by: 1, retry: Some(secs(3600)) });
}

#[test]
fn there_is_no_retry_time_for_concurrency_or_a_cost_above_the_limit() {
    let client = Client::new();
    assert_eq!(client.decide(&[concurrency(0, 0, secs(1))], 1), Verdict::Refuse { by: 0, retry: None });
    let limits = [rate("1r/s", 0, 0), hourly(5, Algorithm::Fixed)];
    client.decide(&limits, 1);
    assert_eq!(client.decide(&limits, 6), Verdict::Refuse { by: 0, retry: None });
}

#[test]
fn a_wait_under_a_millisecond_is_none() {
    let (limits, client) = ([rate("2000r/s", 5, 0)], Client::new());
    assert_eq!([client.decide(&limits, 1), client.decide(&limits, 1)], [Verdict::Pass; 2]);
    assert_eq!(client.decide(&limits, 1), Verdict::Delay { by: 0, wait: millis(1) });
}

#[test]
fn two_checks_that_fit_alone_but_not_together_leave_no_charge() {
    let quotas = ALGORITHMS.map(|algorithm| hourly(1, algorithm));
    for limit in quotas.into_iter().chain([rate("1r/s", 0, 0), concurrency(1, 0, secs(1))]) {
        let client = Client::new();
        assert!(matches!(client.decide(&[limit, limit], 1), Verdict::Refuse { by: 1, .. }), "{limit:?}");
        assert_eq!(client.drain(&limit), 1, "{limit:?}");
    }
}

#[test]
fn a_dry_run_counts_requests_but_never_refuses_or_delays() {
    for mode in [Mode::Rehearse, Mode::Trial] {
        let (limits, client) = ([rate("1r/s", 1, 0)], Client::new());
        for status in [Status::Passed, Status::DelayedDryRun, Status::RejectedDryRun] {
            assert_eq!(decide_in(&client, &limits, [mode]), (Verdict::Pass, [status]));
        }
        assert_eq!(client.request(&limits[0]), refused_for(secs(1)));
    }
}

#[test]
fn a_dry_run_that_would_refuse_does_not_spare_the_enforced_limits() {
    for mode in [Mode::Rehearse, Mode::Trial] {
        let (limits, client) = ([hourly(0, Algorithm::Fixed), rate("1r/s", 1, 0)], Client::new());
        let request = || decide_in(&client, &limits, [mode, Mode::Enforce]);
        assert_eq!(request(), (Verdict::Pass, [Status::RejectedDryRun, Status::Passed]));
        assert_eq!(request(), (Verdict::Delay { by: 1, wait: secs(1) }, [Status::RejectedDryRun, Status::Delayed]));
        let refusal = Verdict::Refuse { by: 1, retry: Some(secs(1)) };
        assert_eq!(request(), (refusal, [Status::RejectedDryRun, Status::Rejected]));
    }
}

#[test]
fn a_refused_request_is_not_charged_to_dry_runs() {
    let limits = [hourly(5, Algorithm::Fixed), hourly(5, Algorithm::Log), hourly(0, Algorithm::Aligned)];
    let client = Client::new();
    let (verdict, _) = decide_in(&client, &limits, [Mode::Rehearse, Mode::Trial, Mode::Enforce]);
    assert_eq!(verdict, Verdict::Refuse { by: 2, retry: None });
    assert_eq!(limits.map(|limit| client.usage(&limit).count), [0; 3]);
}

#[test]
fn rehearsals_are_charged_all_or_nothing_and_trials_each_alone() {
    let limits = [hourly(9, Algorithm::Fixed), hourly(2, Algorithm::Log)];
    for (mode, counts) in [(Mode::Rehearse, [2, 2]), (Mode::Trial, [5, 2])] {
        let client = Client::new();
        for _ in 0..5 {
            assert_eq!(decide_in(&client, &limits, [mode; 2]).0, Verdict::Pass);
        }
        assert_eq!(limits.map(|limit| client.usage(&limit).count), counts, "{mode:?}");
    }
}

/// A check whose answers are given, and that notes what is asked of it.
struct Scripted {
    admission: Admission,
    /// What it says once it is committed, as if it had lost a race since it was looked at.
    at_commit: Admission,
    is_granted: bool,
    calls: Vec<&'static str>,
}

impl Scripted {
    fn new(admission: Admission, at_commit: Admission) -> Self {
        Self { admission, at_commit, is_granted: false, calls: Vec::new() }
    }
}

impl Decidable for Scripted {
    fn mode(&self) -> Mode {
        Mode::Enforce
    }

    fn look(&mut self, _: &dyn Clock) {
        self.calls.push("look");
    }

    fn commit(&mut self, _: &dyn Clock) {
        self.calls.push("commit");
        (self.admission, self.is_granted) = (self.at_commit, self.at_commit.admits());
    }

    fn revoke(&mut self, _: &dyn Clock) {
        self.calls.push("revoke");
        self.is_granted = false;
    }

    fn admission(&self) -> Admission {
        self.admission
    }

    fn refuses(&self) -> bool {
        !self.admission.admits()
    }

    fn is_granted(&self) -> bool {
        self.is_granted
    }
}

#[test]
fn a_ban_in_any_place_refuses_for_all_and_no_other_check_is_committed() {
    let banned = Admission::Banned(secs(7));
    for by in 0..2 {
        let mut checks =
            [0, 1].map(|index| if index == by { banned } else { Admission::PASS }).map(|it| Scripted::new(it, it));
        decide_together(&mut checks, &START);
        assert_eq!(Verdict::of(&checks, Mode::Enforce), Verdict::Refuse { by, retry: Some(secs(7)) });
        assert!(!checks[1 - by].calls.contains(&"commit"));
    }
}

#[test]
fn a_lost_race_revokes_what_was_committed_and_its_delay() {
    let delay = Admission::Admit(secs(1));
    let mut checks = [Scripted::new(delay, delay), Scripted::new(Admission::PASS, refused_for(secs(2)))];
    decide_together(&mut checks, &START);
    assert_eq!(checks[0].calls, ["commit", "revoke"]);
    assert_eq!(checks.each_ref().map(Decidable::status), [Status::Passed, Status::Rejected]);
}
