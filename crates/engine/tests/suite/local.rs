//! A session's states, with limits in the zone's own memory.

use limit_traffic_config::Stage;

use crate::world::world;

#[test]
fn a_rate_passes_delays_and_refuses() {
    let world = world("req_zone $k zone=z:1m rate=10r/s; req zone=z burst=2;");
    assert_eq!(world.serve(&["$k=a", "$k=a", "$k=a", "$k=a", "$k=b", ""]), "pass 100ms 200ms 503 pass pass");
    assert_eq!(world.runtime.lines.borrow()[2], "limiting requests, excess: 3.000 by zone \"z\"");
    world.pass_time(300);
    assert_eq!(world.serve(&["$k=a"]), "pass");
}

#[test]
fn a_delayed_request_is_charged_once_and_then_meets_stocks_conn_limit() {
    let world = world("req_zone $k zone=r:1m rate=10r/s; conn_zone $k zone=c:1m; req zone=r burst=9; conn c 1;");
    let [first, second, third] = [(); 3].map(|()| world.request("$k=a"));
    assert_eq!([first.admit(), second.admit(), third.admit()], ["pass", "100ms", "200ms"]);
    assert_eq!(second.admit(), "503");
    first.finish();
    assert_eq!(third.admit(), "pass");
    assert_eq!((third.read("status").unwrap(), third.read("delay").unwrap()), ("DELAYED".into(), "0.200".into()));
}

#[test]
fn a_refusal_charges_no_other_limit() {
    let world = world(
        "count_zone $k zone=a:1m limit=2 window=1h; count_zone $gate zone=b:1m limit=0 window=1h;
         count zone=a; count zone=b status=429;",
    );
    assert_eq!(world.serve(&["$k=a $gate=x", "$k=a $gate=x", "$k=a", "$k=a", "$k=a"]), "429 429 pass pass 503");
}

#[test]
fn after_a_refusal_no_limit_applies_unless_it_was_a_subrequests() {
    let world =
        world("count_zone $k zone=z:1m limit=0 window=1h; count zone=z; count zone=z phase=precontent status=429;");
    let (refused, parent) = (world.request("$k=a"), world.request("$k=a"));
    assert_eq!([refused.admit(), refused.admit_in(Stage::PreContent)], ["503", "pass"]);
    assert_eq!([parent.subrequest().admit(), parent.admit_in(Stage::PreContent)], ["503", "429"]);
}

#[test]
fn a_slot_is_released_once_with_or_without_a_log_phase() {
    let world = world("conn_zone $k zone=z:1m; conn zone=z max=2;");
    let held = [(); 2].map(|()| world.request("$k=a"));
    assert_eq!(held.map(|request| request.admit()), ["pass", "pass"]);
    assert!(held[0].session.holds_anything());
    held[0].session.release();
    held[0].finish();
    held[0].session.release();
    assert!(!held[0].session.holds_anything());
    assert_eq!([(); 2].map(|()| world.request("$k=a").admit()), ["pass", "503"]);
}

#[test]
fn a_cost_is_settled_unless_the_client_left_while_it_waited() {
    let world = world(
        "req_zone $slow zone=r:1m rate=1r/s; count_zone $k zone=z:1m limit=100 window=1h;
         req zone=r burst=9; count zone=z cost=10 settle=$true;",
    );
    assert_eq!(world.serve(&["$k=a $true=3 $slow=x", "$k=a $true=3 $slow=x"]), "pass 1000ms");
    let next = world.request("$k=a");
    next.admit();
    assert_eq!(next.read("remaining").unwrap(), (100 - 3 - 10 - 10).to_string());
}

#[test]
fn an_invalid_value_fails_the_request_and_charges_nothing() {
    let world = world(
        "count_zone $k zone=a:1m limit=1 window=1h; count_zone $k zone=b:1m limit=$limit window=1h;
         count zone=a; count zone=b;",
    );
    assert_eq!(world.serve(&["$k=a $limit=many", "$k=a $limit=off", "$k=a $limit=off"]), "500 pass 503");
    assert_eq!(world.runtime.lines.borrow()[0], "invalid limit \"many\" from \"$limit\" for zone \"b\"");
}

#[test]
fn a_ban_outlasts_the_window_that_earned_it() {
    let world = world("count_zone $k zone=z:1m limit=1 window=1s ban=1m ban_after=2; count zone=z;");
    assert_eq!(world.serve(&["$k=a"; 3]), "pass 503 503");
    world.pass_time(20_000);
    let banned = world.request("$k=a");
    assert_eq!((banned.admit(), banned.headers()), ("503".into(), vec!["Retry-After: 40".into()]));
    world.pass_time(40_000);
    assert_eq!(world.serve(&["$k=a"]), "pass");
}

#[test]
fn a_dry_run_is_reported_and_never_refuses() {
    let world = world("count_zone $k zone=z:1m limit=0 window=1h; count zone=z dry_run; headers on;");
    let request = world.request("$k=a");
    assert_eq!((request.read("status"), request.admit()), (None, "pass".into()));
    assert_eq!((request.read("status").unwrap(), request.headers()), ("REJECTED_DRY_RUN".into(), vec![]));
}
