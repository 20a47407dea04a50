//! A session's way through a queue.

use limit_traffic_config::Stage;
use limit_traffic_engine::{Attempt, Host};

use crate::world::{Request, World, world};

const ZONES: &str = "conn_zone $k zone=q:1m; count_zone $k zone=n:1m limit=10 window=1h; \
                     req_zone $k zone=r:1m rate=1r/m; headers on;";

fn queue(limits: &str) -> &'static World {
    world(&format!("{ZONES} {limits}"))
}

/// Whether the worker has been woken for this request, and for no other.
fn is_resumed(world: &World, request: Request) -> bool {
    if world.runtime.is_woken.take() {
        world.engine.deliver_news();
    }
    world.runtime.unparked.take() == [request.token()]
}

fn last_line(world: &World) -> String {
    world.runtime.lines.borrow().last().cloned().unwrap_or_default()
}

fn told(request: Request) -> String {
    ["status", "delay", "zone", "max"].map(|name| request.read(name).unwrap_or("-".into())).join(" ")
}

#[test]
fn a_waiter_gets_the_slot_that_is_freed() {
    let world = queue("conn zone=q max=1 queue=1;");
    let [first, second, third] = [(); 3].map(|()| world.request("$k=a"));
    assert_eq!([first.admit(), second.admit(), third.admit()], ["pass", "park 30000ms", "503"]);
    assert_eq!(last_line(world), "the queue is full, refused by zone \"q\"");
    world.pass_time(1234);
    assert_eq!(second.admit(), "park 28766ms");
    first.finish();
    assert!(is_resumed(world, second));
    assert_eq!([world.request("$k=a").admit(), second.admit()], ["park 30000ms", "pass"]);
    assert_eq!(last_line(world), "queued for 1.234s by zone \"q\"");
    assert_eq!([told(first), told(second)], ["PASSED 0.000 - 1", "DELAYED 1.234 q 1"]);
}

#[test]
fn a_time_out_charges_no_other_limit() {
    let world = queue("req zone=r burst=1 nodelay; count zone=n settle=5; conn zone=q max=1 queue=9 queue_timeout=2s;");
    let [first, second, third] = [(); 3].map(|()| world.request("$k=a"));
    assert_eq!([first.admit(), second.admit()], ["pass", "park 2000ms"]);
    world.pass_time(2000);
    assert_eq!((second.admit(), told(second)), ("503".into(), "REJECTED 2.000 q 1".into()));
    assert_eq!(last_line(world), "the wait timed out, refused by zone \"q\"");
    second.finish();
    assert_eq!(third.admit(), "park 2000ms");
    assert_eq!(third.read("state_n").unwrap(), "8");
}

#[test]
fn a_client_that_leaves_gets_its_quotas_back_but_not_its_rate() {
    let world = queue("req zone=r burst=2 nodelay; count zone=n; conn zone=q max=1 queue=1;");
    let [first, leaver, next] = [(); 3].map(|()| world.request("$k=a"));
    assert_eq!([first.admit(), leaver.admit()], ["pass", "park 30000ms"]);
    world.pass_time(500);
    assert_eq!(told(leaver), "DELAYED 0.500 q 1");
    leaver.finish();
    assert_eq!((next.admit(), next.read("state_n").unwrap()), ("park 30000ms".into(), "8".into()));
    let refused = world.request("$k=a");
    assert_eq!((refused.admit(), refused.read("zone").unwrap()), ("503".into(), "r".into()));
}

#[test]
fn a_rates_wait_comes_before_the_queue() {
    let world = queue("conn zone=q max=1 queue=1; req zone=r burst=1;");
    let [first, second] = [(); 2].map(|()| world.request("$k=a"));
    assert_eq!([first.admit(), second.admit()], ["pass", "60000ms"]);
    world.pass_time(60_000);
    assert_eq!(second.admit(), "park 30000ms");
    world.pass_time(1000);
    first.finish();
    assert_eq!((second.admit(), second.read("delay").unwrap()), ("pass".into(), "61.000".into()));
}

#[test]
fn a_displaced_waiter_is_refused_at_once() {
    let world = queue("conn zone=q max=1 queue=1 priority=$p status=429;");
    let [first, low, high] = ["$k=a", "$k=a $p=-3", "$k=a"].map(|variables| world.request(variables));
    assert_eq!([first.admit(), low.admit(), high.admit()], ["pass", "park 30000ms", "park 30000ms"]);
    assert!(is_resumed(world, low));
    assert_eq!(low.admit(), "429");
}

#[test]
fn an_invalid_value_fails_the_request_and_charges_nothing() {
    let world = queue("count zone=n; conn zone=q max=$m queue=$q priority=$p;");
    let requests = ["$k=a $m=1 $p=high", "$k=a $m=1 $q=100001", "$k=a", "$k=a $m=0 $q=5", "$k=a $m=off"];
    assert_eq!(world.serve(&requests), "500 500 500 503 pass");
    let next = world.request("$k=a $m=1");
    assert_eq!((next.admit(), next.read("state_n").unwrap()), ("pass".into(), "8".into()));
}

#[test]
fn a_slot_is_freed_with_the_upstream_that_was_asked_after_it_was_taken() {
    let world = queue("conn zone=q max=1 queue=1;");
    let [redirected, proxied, last] = [(); 3].map(|()| world.request("$k=a"));
    redirected.attempts.borrow_mut().push(Attempt::Answered(200));
    assert_eq!([redirected.admit(), proxied.admit()], ["pass", "park 30000ms"]);
    assert!(!redirected.session.start_response(redirected));
    redirected.finish();
    assert_eq!([proxied.admit(), last.admit()], ["pass", "park 30000ms"]);
    proxied.attempts.borrow_mut().push(Attempt::Answered(200));
    assert!(proxied.session.start_response(proxied));
    assert_eq!(last.admit(), "park 30000ms");
    proxied.session.end_upstream(proxied);
    assert_eq!(last.admit(), "pass");
    // Its log phase must not free the slot that another has by then.
    proxied.finish();
    assert_eq!(world.request("$k=a").admit(), "park 30000ms");
}

#[test]
fn a_request_does_not_wait_for_its_own_slot() {
    let request = queue("conn zone=q max=1 queue=1;").request("$k=a");
    assert_eq!([request.admit(), request.admit(), request.subrequest().admit()], ["pass"; 3]);
}

#[test]
fn a_slot_is_held_until_the_subrequest_that_runs_in_it_is_done() {
    let world = queue("conn zone=q max=1 queue=1;");
    let [parent, next] = [(); 2].map(|()| world.request("$k=a"));
    let child = parent.subrequest();
    assert_eq!([parent.admit(), child.admit(), next.admit()], ["pass", "pass", "park 30000ms"]);
    for (request, then) in [(parent, "park 30000ms"), (parent, "park 30000ms"), (child, "pass")] {
        request.attempts.borrow_mut().push(Attempt::Answered(200));
        request.session.end_upstream(request);
        assert_eq!(next.admit(), then);
    }
}

#[test]
fn a_redirect_to_another_key_trades_one_slot_for_a_place_in_the_other_queue() {
    let world = queue("conn zone=q max=1 queue=1;");
    let [failing, next, other] = ["$k=a", "$k=a", "$k=b"].map(|variables| world.request(variables));
    assert_eq!([failing.admit(), next.admit(), other.admit()], ["pass", "park 30000ms", "pass"]);
    assert_eq!([failing.redirected("$k=b").admit(), next.admit()], ["park 30000ms", "pass"]);
}

#[test]
fn a_dry_runs_slot_takes_no_request_past_a_queue() {
    let world = queue("conn zone=q max=2 dry_run queue=1 phase=rewrite; conn zone=q max=1 queue=1;");
    let [first, second] = [(); 2].map(|()| world.request("$k=a"));
    assert_eq!([first.admit_in(Stage::Rewrite), first.admit()], ["pass", "pass"]);
    assert_eq!([second.admit_in(Stage::Rewrite), second.admit()], ["pass", "park 30000ms"]);
}

#[test]
fn a_cached_response_before_the_queue_does_not_hide_the_upstream_after_it() {
    let request = queue("conn zone=q max=1 queue=1;").request("$k=a");
    request.attempts.replace(vec![Attempt::Cached]);
    assert_eq!(request.admit(), "pass");
    request.attempts.replace(vec![Attempt::Answered(200)]);
    assert!(request.session.start_response(request));
}

#[test]
fn a_dry_run_never_waits() {
    let world = queue("conn zone=q max=1 queue=1 dry_run;");
    let requests = [(); 3].map(|()| world.request("$k=a"));
    assert_eq!(requests.map(Request::admit), ["pass"; 3]);
    let statuses = requests.map(|request| request.read("status").unwrap());
    assert_eq!(statuses, ["PASSED", "DELAYED_DRY_RUN", "REJECTED_DRY_RUN"]);
}

#[test]
fn a_banned_key_takes_no_place() {
    let world = world("conn_zone $k zone=q:1m ban=1m; conn zone=q max=1 queue=0;");
    let holder = world.request("$k=a");
    assert_eq!((holder.admit(), world.serve(&["$k=a"])), ("pass".into(), "503".into()));
    holder.finish();
    assert_eq!(world.serve(&["$k=a", "$k=b"]), "503 pass");
}

#[test]
fn a_slot_that_is_held_outside_the_queue_is_asked_for_again_and_again() {
    let world = world(
        "store s redis://127.0.0.1:1; conn_zone $k zone=q:1m store=s;
         conn zone=q max=1 phase=rewrite; conn zone=q max=1 queue=5;",
    );
    let ask = |request: Request| {
        assert_eq!(request.admit(), "suspend");
        world.answer();
        request.admit()
    };
    let [outsider, first, second] = [(); 3].map(|()| world.request("$k=a"));
    outsider.admit_in(Stage::Rewrite);
    world.answer();
    assert_eq!(outsider.admit_in(Stage::Rewrite), "pass");
    for pause in [2, 4, 8, 16, 32, 40, 40] {
        assert_eq!(ask(first), format!("park {pause}ms"));
        assert!(second.admit().starts_with("park"));
        world.pass_time(pause);
    }
    outsider.finish();
    assert_eq!((ask(first), world.used_in_store()), ("pass".into(), 1));
    first.finish();
    assert!(is_resumed(world, second));
    assert_eq!(ask(second), "pass");
    second.finish();
    assert_eq!(world.used_in_store(), 0);
}

#[test]
fn a_newcomer_does_not_overtake_a_waiter_that_is_asking_the_store() {
    let world = world(
        "store s redis://127.0.0.1:1; conn_zone $k zone=q:1m store=s;
         conn zone=q max=2 phase=rewrite; conn zone=q max=2 queue=5;",
    );
    let [first, second, waiter, newcomer] = [(); 4].map(|()| world.request("$k=a"));
    for outsider in [first, second] {
        outsider.admit_in(Stage::Rewrite);
        world.answer();
        assert_eq!(outsider.admit_in(Stage::Rewrite), "pass");
    }
    waiter.admit();
    world.answer();
    assert_eq!(waiter.admit(), "park 2ms");
    world.pass_time(2);
    assert_eq!([waiter.admit(), newcomer.admit()], ["suspend", "park 30000ms"]);
}

#[test]
fn an_automatic_max_falls_while_the_upstream_is_overloaded() {
    let world = queue("conn zone=q max=auto floor=2 ceiling=30;");
    let round = |status| {
        let requests = [(); 40].map(|()| world.request("$k=a"));
        let admitted: Vec<_> = requests.into_iter().filter(|request| request.admit() == "pass").collect();
        world.pass_time(100);
        for request in &admitted {
            request.attempts.borrow_mut().push(Attempt::Answered(status));
            assert!(!request.session.start_response(*request));
        }
        requests.into_iter().for_each(Request::finish);
        admitted.len()
    };
    assert_eq!((0..50).map(|_| round(200)).max(), Some(30));
    assert_eq!(last_line(world), "limiting connections by zone \"q\"");
    assert_eq!((0..300).map(|_| round(503)).min(), Some(2));
}
