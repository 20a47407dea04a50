//! What the directives that apply a zone yield, and what they are warned of.

use std::rc::Rc;

use limit_traffic_config::{LimitDirective, LimitSpec, QuotaSpec, Stage, Value};
use limit_traffic_core::Nanos;
use limit_traffic_core::internal::Limit;

use crate::host::{ZONES, load};

/// The limit is written before its zone.
fn limit(text: &str) -> Rc<LimitDirective> {
    let zones = "limit_traffic_req_zone $uri zone=by_rate:1m rate=$r;
                 limit_traffic_count_zone $uri zone=by_limit:1m limit=$l window=1s;";
    load(&format!("limit_traffic_{text}; {ZONES} {zones}")).config.limits.remove(0)
}

#[test]
fn a_limit_has_defaults() {
    let limit = limit("count zone=quota");
    assert_eq!((limit.zone, limit.stage, limit.cost.constant()), (3, Stage::Access, Some(1)));
    assert!(limit.settle.is_none() && limit.status.is_none() && limit.dry_run == Value::Constant(false));
}

#[test]
fn a_limit_has_options() {
    let limit = limit("count dry_run status=429 phase=precontent cost=0 settle=4 zone=quota");
    assert_eq!((limit.stage, limit.status, limit.cost.constant()), (Stage::PreContent, Some(429), Some(0)));
    assert!(matches!(limit.settle, Some(Value::Constant(4))) && limit.dry_run == Value::Constant(true));
}

#[test]
fn a_limit_is_constant_unless_something_varies() {
    use LimitSpec::{Concurrency, Constant, Quota, Rate, Rules};
    assert!(matches!(limit("req zone=rate burst=5").spec, Constant(Limit::Rate(_))));
    assert!(matches!(limit("conn zone=busy max=5").spec, Constant(Limit::Concurrency(_))));
    assert!(matches!(limit("conn busy 5").spec, Constant(Limit::Concurrency(_))));
    assert!(matches!(limit("count zone=quota").spec, Constant(Limit::Quota(_))));
    assert!(matches!(limit("rules zone=rules").spec, Rules));

    assert!(matches!(limit("req zone=rate burst=$b").spec, Rate { burst: Value::Variable(_), delay: 0, .. }));
    assert!(matches!(limit("req zone=by_rate burst=unlimited").spec, Rate { burst: Value::Constant(u64::MAX), .. }));
    assert!(matches!(limit("conn zone=busy max=$m").spec, Concurrency { max: Value::Variable(_), .. }));
    assert!(
        matches!(&limit("count zone=by_limit").spec, Quota(QuotaSpec { limit: Some(limit), .. }) if limit.text.is("$l"))
    );
}

#[test]
fn of_delay_and_nodelay_the_last_counts() {
    assert!(matches!(limit("req zone=by_rate nodelay delay=3").spec, LimitSpec::Rate { delay: 3, .. }));
    assert!(matches!(limit("req zone=by_rate delay=3 nodelay").spec, LimitSpec::Rate { delay: u64::MAX, .. }));
}

#[test]
fn a_conn_limit_with_a_burst_has_a_unit_delay() {
    for (option, millis) in [("", 500), ("unit_delay=2s", 2000)] {
        let limit = limit(&format!("conn zone=busy max=5 burst=2 {option}"));
        let LimitSpec::Concurrency { max, burst, unit_delay } = &limit.spec else { panic!() };
        assert_eq!((max.constant(), burst.constant(), *unit_delay), (Some(5), Some(2), Nanos::from_millis(millis)));
    }
}

#[test]
fn a_cost_that_can_never_pass_is_warned_of() {
    let warnings = |text: &str| load(&format!("{ZONES}\nlimit_traffic_{text};")).host.warnings;
    let expected = r#"cost 6 can never pass the limit of 5 of zone "quota" in test.conf:2"#;
    assert_eq!(warnings("count zone=quota cost=6"), [expected]);
    for text in ["count zone=quota cost=5 settle=6", "count zone=quota cost=$c", "req zone=rate cost=6"] {
        assert!(warnings(text).is_empty(), "{text}");
    }
}

#[test]
fn a_key_that_needs_the_body_is_warned_of() {
    let warnings = |text: &str| load(text).host.warnings;
    let expected = r#"limits apply before the body is read, so "$request_body" is empty for zone "z" in test.conf:1"#;
    assert_eq!(warnings("limit_traffic_conn_zone $uri:${Request_Body}x zone=z:1m;"), [expected]);
    assert_eq!(warnings("limit_traffic_rules_zone zone=z:1m file=f {\n body $request_body; }"), [expected]);
    assert!(warnings("limit_traffic_conn_zone $arg_request_body:request_body zone=z:1m;").is_empty());
}

#[test]
fn only_a_slot_or_a_cost_to_settle_needs_the_log_phase() {
    let needs_log = |limit| load(&format!("{ZONES} {limit};")).needs.log;
    assert!(!needs_log("limit_traffic_req zone=rate"));
    assert!(!needs_log("limit_traffic_count zone=quota"));
    assert!(needs_log("limit_traffic_conn zone=busy max=1"));
    assert!(needs_log("limit_traffic_count zone=quota settle=4"));
}
