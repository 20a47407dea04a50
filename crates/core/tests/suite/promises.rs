//! What holds for every rate and quota, alone and combined.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::*;
use proptest::prelude::*;

use crate::support::*;

fn limits() -> impl Strategy<Value = Vec<Limit>> {
    prop::collection::vec(any_limit(), 1..4)
}

/// Each limit gets a key of its own, as zones of their own would give it.
fn request(client: &Client, limits: &[Limit], cost: u64) -> Verdict {
    let check = |(zone, limit)| Check::new(limit, &client.table, client.table.key(&[zone])).costing(cost);
    decide(&mut (0..).zip(limits).map(check).collect::<Vec<Check<Limit>>>(), client)
}

/// A copy with counts of its own.
fn twin_of(client: &Client) -> Client {
    let twin = Client { table: Table::new(8192, SECRET).unwrap(), ..client.clone() };
    assert_eq!(twin.table.absorb(&client.table, client.now, client.now), 0);
    twin
}

fn is_refusal(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Refuse { .. })
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_rate_admits_in_any_span_no_more_than_its_bucket_and_what_leaks(
        units in 1..20u64, burst in 0..10u64, steps in traffic(),
    ) {
        let (limit, mut client, mut admissions) = (rate(&format!("{units}r/s"), burst, 0), Client::new(), Vec::new());
        for step in steps {
            client.wait(step.pause);
            let cost = step.cost.min(burst + 1);
            if client.spend(&limit, cost).ruling.admits() {
                admissions.push(Admitted { at: client.now, units: cost });
            }
            let mut total = 0;
            for first in admissions.iter().rev() {
                total += first.units;
                let rounding = admissions.len() as u64;
                prop_assert!(total <= burst + 1 + ((client.now - first.at).0 + rounding) * units / secs(1).0);
            }
        }
    }

    #[test]
    fn refusals_and_free_requests_change_no_later_answer(limits in limits(), steps in traffic()) {
        let (mut noisy, mut polite) = (Client::new(), Client::new());
        for Step { pause, cost } in steps {
            noisy.wait(pause);
            polite.wait(pause);
            let verdict = request(&noisy, &limits, cost);
            let is_free = cost == 0 && limits.iter().all(Limit::takes_cost);
            if !is_refusal(verdict) && !is_free {
                prop_assert_eq!(request(&polite, &limits, cost), verdict);
            }
            for (zone, limit) in (0..).zip(&limits) {
                let usage = |client: &Client| Client { key: client.table.key(&[zone]), ..client.clone() }.usage(limit);
                prop_assert_eq!(usage(&noisy), usage(&polite));
            }
        }
    }

    #[test]
    fn a_check_foretells_the_commit_and_no_cost_is_ruled_as_one(limit in any_limit(), steps in traffic()) {
        let mut client = Client::new();
        for Step { pause, cost } in steps {
            client.wait(pause);
            prop_assert_eq!(limit.check(client.handle(), 0), limit.check(client.handle(), 1));
            let foretold = limit.check(client.handle(), cost);
            prop_assert!(foretold.receipt.is_empty());
            prop_assert_eq!(Outcome { receipt: foretold.receipt, ..client.spend(&limit, cost) }, foretold);
        }
    }

    #[test]
    fn what_is_said_to_remain_can_be_spent_at_once(limit in any_limit(), steps in traffic()) {
        let (mut client, mut remaining) = (Client::new(), 0);
        for Step { pause, cost } in steps {
            client.wait(pause);
            let outcome = client.spend(&limit, cost);
            remaining = limit.allowance(outcome.usage, outcome.receipt.units).unwrap().remaining;
        }
        prop_assert_eq!(client.drain(&limit), remaining);
    }

    #[test]
    fn a_client_that_waits_its_retry_time_passes_and_not_a_nanosecond_sooner(limits in limits(), steps in traffic()) {
        let mut client = Client::new();
        for Step { pause, cost } in steps {
            client.wait(pause);
            if let Verdict::Refuse { retry: Some(retry), .. } = request(&client, &limits, cost) {
                client.wait(retry - NANOSECOND);
                prop_assert!(is_refusal(request(&client, &limits, cost)));
                client.wait(NANOSECOND);
                prop_assert!(!is_refusal(request(&client, &limits, cost)));
            }
        }
    }

    #[test]
    fn a_retry_time_holds_after_the_limit_is_lowered(
        algorithm in prop::sample::select(&ALGORITHMS), lower in 1..20u64, steps in traffic(),
    ) {
        let mut client = Client::new();
        for step in steps {
            client.wait(step.pause);
            client.spend(&quota(20, "3s", algorithm), step.cost);
        }
        let lowered = quota(lower, "3s", algorithm);
        client.drain(&lowered);
        let Admission::Refuse(Retry::After(retry)) = client.request(&lowered) else { panic!("no retry time") };
        client.wait(retry);
        prop_assert_eq!(client.request(&lowered), Admission::PASS);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_client_that_waits_the_whole_seconds_of_retry_after_passes(limits in limits(), steps in traffic()) {
        let mut client = Client { table: Table::new(8192, SECRET).unwrap(), ..Client::new() };
        for Step { pause, cost } in steps {
            client.wait(pause);
            if let Verdict::Refuse { retry: Some(retry), .. } = request(&client, &limits, cost) {
                let mut patient = twin_of(&client);
                patient.wait(secs(retry.ceil_secs()));
                prop_assert!(!is_refusal(request(&patient, &limits, cost)));
            }
        }
    }
}

#[test]
fn a_reset_forgets_all_that_was_used() {
    for limit in each_kind(5) {
        let mut client = Client::new();
        for _ in 0..3 {
            client.drain(&limit);
            client.wait(secs(2500));
        }
        limit.reset(client.handle());
        assert_eq!(client.drain(&limit), 5, "{limit:?}");
    }
}
