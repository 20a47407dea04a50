//! A session's states, with a store that answers late or fails.

use std::cell::Cell;
use std::rc::Rc;

use limit_traffic_config::Stage;
use limit_traffic_engine::Progress;

use crate::world::{World, world};

fn quota(on_error: &str, more: &str) -> &'static World {
    world(&format!(
        "store s redis://127.0.0.1 on_error={on_error}; count_zone $k zone=z:1m limit=2 window=1h store=s; {more}"
    ))
}

#[test]
fn a_request_is_woken_by_its_answer_and_decided_only_then() {
    let world = quota("reject", "count zone=z;");
    let (request, is_woken) = (world.request("$k=a"), Rc::new(Cell::new(false)));
    let Progress::Suspend(ticket) = request.progress(Stage::Access) else { panic!("it does not wait") };
    let flag = Rc::clone(&is_woken);
    ticket.when_ready(move || flag.set(true));
    world.pass_time(5000);
    assert_eq!((is_woken.get(), request.read("status")), (false, None));
    world.answer();
    assert_eq!((is_woken.get(), request.admit()), (true, "pass".into()));
    assert_eq!((request.read("remaining").unwrap(), world.used_in_store()), ("1".into(), 1));
}

#[test]
fn a_refusal_is_cached_for_a_second() {
    let world = quota("reject", "count zone=z;");
    assert_eq!((world.serve(&["$k=a"; 5]), world.store.commits.get()), ("pass pass 503 503 503".into(), 3));
    world.pass_time(1000);
    assert_eq!((world.serve(&["$k=a"]), world.store.commits.get()), ("503".into(), 4));
}

#[test]
fn each_policy_applies_when_the_store_fails() {
    let cases = [
        ("local", true, ["pass", "503"]),
        ("allow", true, ["pass", "pass"]),
        ("allow", false, ["pass", "503"]),
        ("reject", true, ["503", "503"]),
    ];
    for (policy, is_down, expected) in cases {
        let world = quota(policy, "count zone=z;");
        assert_eq!(world.serve(&["$k=a"]), "pass");
        world.store.is_down.set(is_down);
        let requests = [(); 2].map(|()| world.request("$k=a"));
        assert_eq!(requests.map(|request| request.admit()), ["suspend"; 2]);
        world.store.fail();
        assert_eq!(requests.map(|request| request.admit()), expected, "{policy}");
    }
}

#[test]
fn a_client_that_cannot_be_started_is_a_store_that_fails() {
    let world = quota("reject", "count zone=z;");
    world.runtime.store.take();
    let request = world.request("$k=a");
    assert_eq!(request.admit(), "suspend");
    world.engine.flush();
    assert_eq!(request.admit(), "503");
    assert!(world.runtime.lines.borrow()[0].starts_with("could not start the client of store \"s\""));
}

#[test]
fn a_request_that_ends_before_or_after_its_answer_is_charged_nothing() {
    for is_answered_first in [false, true] {
        let world = quota("reject", "count zone=z;");
        let request = world.request("$k=a");
        assert_eq!(request.admit(), "suspend");
        if is_answered_first {
            assert_eq!(world.used_in_store(), 1);
        }
        request.finish();
        assert_eq!((world.used_in_store(), world.store.commits.get()), (0, 1));
    }
}

#[test]
fn an_answer_that_is_lost_fails_the_request() {
    let world = quota("allow", "count zone=z;");
    let request = world.request("$k=a");
    assert_eq!(request.admit(), "suspend");
    world.store.lose();
    assert_eq!(request.admit(), "500");
}

#[test]
fn a_local_refusal_spares_the_store_or_else_refunds_it() {
    let world = quota("reject", "count_zone $k zone=here:1m limit=1 window=1h; count zone=z; count zone=here;");
    let racing = [(); 2].map(|()| world.request("$k=a"));
    assert_eq!(racing.map(|request| request.admit()), ["suspend"; 2]);
    assert_eq!(world.used_in_store(), 2);
    assert_eq!(racing.map(|request| request.admit()), ["pass", "503"]);
    assert_eq!(world.used_in_store(), 1);
    assert_eq!((world.request("$k=a").admit(), world.store.commits.get()), ("503".into(), 2));
}

#[test]
fn a_cost_is_settled_in_the_store() {
    let world = quota("reject", "count zone=z settle=$true;");
    assert_eq!((world.serve(&["$k=a $true=0"]), world.used_in_store()), ("pass".into(), 0));
    assert_eq!((world.serve(&["$k=a $true=7"]), world.used_in_store()), ("pass".into(), 7));
}

#[test]
fn a_slot_in_the_store_counts_here_too_until_it_is_released() {
    let world = world("store s redis://127.0.0.1; conn_zone $k zone=z:1m store=s; conn zone=z max=1;");
    let while_failing = || {
        let request = world.request("$k=a");
        request.admit();
        world.store.fail();
        (request.admit(), request.finish()).0
    };
    let holder = world.request("$k=a");
    assert_eq!((holder.admit(), world.used_in_store(), holder.admit()), ("suspend".into(), 1, "pass".into()));
    assert_eq!(while_failing(), "503");
    holder.finish();
    assert_eq!((world.used_in_store(), while_failing()), (0, "pass".into()));
}

#[test]
fn a_subrequests_wait_does_not_keep_its_parent_from_settling() {
    let world = quota(
        "reject",
        "count_zone $k zone=here:1m limit=9 window=1h; count zone=here phase=rewrite settle=5; count zone=z;",
    );
    let request = world.request("$k=a");
    assert_eq!([request.admit_in(Stage::Rewrite), request.subrequest().admit()], ["pass", "suspend"]);
    request.finish();
    let next = world.request("$k=a");
    next.admit_in(Stage::Rewrite);
    assert_eq!((next.read("remaining").unwrap(), world.used_in_store()), ("3".into(), 0));
}

/// Runs a walk over the backlog, whose calls `store` answers or fails.
fn write_back(world: &World, mut store: impl FnMut()) {
    world.pass_time(1000);
    world.engine.tick();
    for _ in 0..10 {
        store();
        world.runtime.jobs.take().into_iter().for_each(|job| job());
    }
}

#[test]
fn a_refund_is_not_written_back_before_its_charge() {
    let world = quota("local", "count zone=z cost=2 settle=$true;");
    let request = world.request("$k=a $true=1");
    request.admit();
    world.store.fail();
    assert_eq!(request.admit(), "pass");
    write_back(world, || world.store.fail());
    request.finish();

    let mut is_first_call = true;
    write_back(world, || if std::mem::take(&mut is_first_call) { world.store.fail() } else { world.answer() });
    for _ in 0..2 {
        write_back(world, || world.answer());
        assert_eq!(world.used_in_store(), 1);
    }
}
