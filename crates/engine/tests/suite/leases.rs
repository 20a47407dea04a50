//! A session's states, with units that are leased from a store.

use crate::world::{World, world};

fn leased(limit: u64, lease: u64) -> &'static World {
    world(&format!(
        "store s redis://127.0.0.1 on_error=reject;
         count_zone $k zone=z:1m limit={limit} window=1h store=s lease={lease}; count zone=z;
         count_zone $gate zone=gate:1m limit=0 window=1h; count zone=gate;"
    ))
}

#[test]
fn one_call_serves_a_lease_of_requests_and_the_rest_goes_back() {
    let world = leased(100, 10);
    assert_eq!((world.serve(&["$k=a"]), world.used_in_store()), ("pass".into(), 10));
    assert_eq!([(); 3].map(|()| world.request("$k=a").admit()), ["pass"; 3]);
    assert!(world.engine.is_busy());
    world.pass_time(750);
    world.engine.tick();
    assert_eq!((world.used_in_store(), world.store.commits.get(), world.engine.is_busy()), (4, 1, false));
}

#[test]
fn requests_wait_for_a_fetch_that_is_under_way_but_only_once() {
    let world = leased(100, 2);
    let requests = [(); 4].map(|()| world.request("$k=a"));
    assert_eq!(requests.map(|request| request.admit()), ["suspend"; 4]);
    world.answer();
    assert_eq!(requests.map(|request| request.admit()), ["pass", "pass", "suspend", "suspend"]);
    world.answer();
    assert_eq!([requests[2].admit(), requests[3].admit()], ["pass"; 2]);
    assert_eq!(world.store.commits.get(), 3);
}

#[test]
fn those_who_wait_for_a_fetch_share_its_fate() {
    for (is_lost, status) in [(false, "503"), (true, "500")] {
        let world = leased(100, 10);
        let requests = [(); 2].map(|()| world.request("$k=a"));
        assert_eq!(requests.map(|request| request.admit()), ["suspend"; 2]);
        if is_lost {
            world.store.lose()
        } else {
            world.store.fail()
        }
        assert_eq!(requests.map(|request| request.admit()), [status; 2]);
        assert_eq!(world.serve(&["$k=a"]), "pass");
    }
}

#[test]
fn a_refused_request_puts_its_units_back() {
    let world = leased(3, 3);
    let refused = "$k=a $gate=shut";
    assert_eq!(world.serve(&["$k=a", refused, refused, "$k=a", "$k=a", "$k=a"]), "pass 503 503 pass pass 503");
}

#[test]
fn a_lease_is_topped_up_at_its_last_quarter() {
    let world = leased(1000, 40);
    world.serve(&["$k=a"; 29]);
    assert_eq!(world.used_in_store(), 40);
    assert_eq!((world.request("$k=a").admit(), world.used_in_store()), ("pass".into(), 70));
}
