//! Undoing and settling charges, and costs of any size.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::*;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::*;

const WEIGHED: [Algorithm; 3] = [Algorithm::Fixed, Algorithm::Aligned, Algorithm::Sliding];

fn huge() -> impl Strategy<Value = u64> {
    prop_oneof![Just(u64::MAX), (36..64u32).prop_map(|bits| 1 << bits), (1u64 << 36)..]
}

/// With each request, perhaps one of the receipts so far to undo.
fn traffic_with_refunds() -> impl Strategy<Value = Vec<(Step, Option<Index>)>> {
    let refunds = prop::collection::vec(prop::option::weighted(0.4, any::<Index>()), 150);
    (traffic(), refunds).prop_map(|(steps, refunds)| steps.into_iter().zip(refunds).collect())
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_charge_undone_at_once_changes_no_later_answer(limit in any_limit(), steps in traffic()) {
        let (mut fickle, mut steady) = (Client::new(), Client::new());
        for Step { pause, cost } in steps {
            limit.undo(fickle.handle(), fickle.spend(&limit, cost).receipt);
            fickle.wait(pause);
            steady.wait(pause);
            prop_assert_eq!(fickle.spend(&limit, cost), steady.spend(&limit, cost));
        }
    }

    #[test]
    fn a_refund_returns_no_more_than_was_charged_and_takes_nothing(
        limit in any_limit(), steps in traffic_with_refunds(),
    ) {
        let (mut client, mut receipts) = (Client::new(), Vec::new());
        let remaining = |client: &Client| limit.allowance(client.usage(&limit), 0).unwrap().remaining;
        for (Step { pause, cost }, refund) in steps {
            receipts.push(client.spend(&limit, cost).receipt);
            client.wait(pause);
            if let Some(refund) = refund {
                let (receipt, before) = (receipts.remove(refund.index(receipts.len())), remaining(&client));
                limit.undo(client.handle(), receipt);
                prop_assert!((before..=before + receipt.units).contains(&remaining(&client)));
            }
        }
    }

    #[test]
    fn what_was_not_refunded_still_counts_in_full(
        algorithm in prop::sample::select(&ALGORITHMS), most in 1..12u64, steps in traffic_with_refunds(),
    ) {
        let (limit, mut client) = (quota(most, "1s", algorithm), Client::new());
        // Each receipt with the end of the window that it was charged to.
        let mut kept = Vec::new();
        for (Step { pause, cost }, refund) in steps {
            let outcome = client.spend(&limit, cost);
            let lasts = if algorithm == Algorithm::Log { secs(1) } else { outcome.usage.ends_in };
            kept.push((outcome.receipt, client.now + lasts));
            client.wait(pause);
            if let Some(refund) = refund {
                limit.undo(client.handle(), kept.remove(refund.index(kept.len())).0);
            }
            let owed: u64 = kept.iter().filter(|(_, end)| *end > client.now).map(|(receipt, _)| receipt.units).sum();
            let counted = client.usage(&limit).count;
            prop_assert!(owed <= counted && counted <= most, "{owed} owed, {counted} counted");
            // A log moves the places before a refunded request later, which errs towards refusing.
            prop_assert!(owed == counted || algorithm == Algorithm::Log);
        }
    }

    #[test]
    fn settling_leaves_the_true_cost_even_past_the_limit(reserved in 0..100u64, actual in 0..300u64) {
        for limit in each_kind(100).iter().filter(|limit| limit.takes_cost()) {
            let client = Client::new();
            client.request(limit);
            limit.settle(client.handle(), client.spend(limit, reserved).receipt, actual).unwrap();
            match (limit, client.usage(limit)) {
                (Limit::Rate(_), usage) => prop_assert_eq!(usage.ends_in, secs(36 * (1 + actual))),
                (_, usage) => prop_assert_eq!(usage.count, 1 + actual),
            }
        }
    }

    #[test]
    fn a_huge_cost_is_refused_by_a_quota_and_changes_nothing(cost in huge()) {
        for limit in WEIGHED.map(|algorithm| quota(10, "1h", algorithm)) {
            let client = Client::new();
            client.request(&limit);
            prop_assert_eq!(client.spend(&limit, cost).ruling, Admission::Refuse(Retry::Never));
            prop_assert_eq!(client.drain(&limit), 9);
        }
    }

    #[test]
    fn a_huge_cost_passes_a_rate_once_and_then_it_refuses_for_years(
        cost in huge(), burst in prop_oneof![0..100u64, huge()], units in 1..100u64,
    ) {
        let (limit, mut client) = (rate(&format!("{units}r/s"), burst, 0), Client::new());
        prop_assert_eq!(client.spend(&limit, cost).ruling, Admission::PASS);
        client.wait(secs(4 * 365 * 86_400));
        for cost in [0, 1, cost] {
            prop_assert!(!client.spend(&limit, cost).ruling.admits());
        }
    }

    #[test]
    fn huge_surcharges_saturate_and_leave_the_key_refused(costs in prop::collection::vec(huge(), 1..5)) {
        let quotas = WEIGHED.map(|algorithm| quota(50_000_000_000, "1y", algorithm));
        for limit in quotas.into_iter().chain([rate("1r/s", u64::MAX, 0), rate("1r/y", 0, 0)]) {
            let client = Client::new();
            for cost in &costs {
                limit.surcharge(client.handle(), *cost).unwrap();
                prop_assert!(!client.request(&limit).admits());
                prop_assert_eq!(limit.allowance(client.usage(&limit), *cost).map_or(0, |it| it.remaining), 0);
            }
        }
    }
}

#[test]
fn a_refund_never_touches_a_later_window() {
    for limit in each_kind(5) {
        let mut client = Client::new();
        let receipt = client.spend(&limit, 3).receipt;
        client.wait(secs(7200));
        assert_eq!(client.drain(&limit), 5, "{limit:?}");
        limit.undo(client.handle(), receipt);
        assert_eq!(client.drain(&limit), 0, "{limit:?}");
    }
}

#[test]
fn a_sliding_refund_after_its_window_lightens_only_the_previous_window() {
    let (limit, mut client) = (quota(10, "10s", Algorithm::Sliding), Client::new());
    let receipt = client.spend(&limit, 4).receipt;
    client.spend(&limit, 2);
    client.wait(secs(15));
    client.spend(&limit, 5);
    limit.undo(client.handle(), receipt);
    assert_eq!(client.usage(&limit), Usage { count: 5, ends_in: secs(5), earlier: 2 });
}

#[test]
fn a_rate_refunds_only_what_time_has_not_paid() {
    let (limit, mut client) = (rate("1r/s", 100, 0), Client::new());
    let receipt = client.spend(&limit, 10).receipt;
    client.spend(&limit, 20);
    client.wait(secs(7));
    limit.undo(client.handle(), receipt);
    assert_eq!(client.usage(&limit).ends_in, secs(20));
}

#[test]
fn a_refund_does_not_lift_a_count_that_has_saturated() {
    for limit in WEIGHED.map(|algorithm| quota(50_000_000_000, "1h", algorithm)) {
        let client = Client::new();
        let receipt = client.spend(&limit, 40_000_000_000).receipt;
        limit.surcharge(client.handle(), u64::MAX).unwrap();
        limit.undo(client.handle(), receipt);
        assert!(!client.request(&limit).admits(), "{limit:?}");
    }
}

#[test]
fn a_huge_reservation_at_a_rate_is_settled_to_the_true_cost() {
    for reserved in [1_000_000_000, u64::MAX] {
        let (limit, client) = (rate("1r/s", 100, 0), Client::new());
        limit.settle(client.handle(), client.spend(&limit, reserved).receipt, 500).unwrap();
        assert_eq!(client.usage(&limit).ends_in, secs(500));
    }
}
