//! The API's replies, at once and after a wait for the store.

use std::cell::RefCell;
use std::rc::Rc;

use limit_traffic_engine::{ApiRequest, Reply, Responder, serve_api};
use serde_json::Value;

use crate::world::{World, world};

#[derive(Clone, Default)]
struct Caller(Rc<RefCell<Option<Reply>>>);

impl Responder for Caller {
    fn is_wanted(&self) -> bool {
        true
    }

    fn send(self: Box<Self>, reply: Reply) {
        self.0.replace(Some(reply));
    }
}

impl Caller {
    fn reply(&self, world: &World) -> Option<(u16, Value)> {
        world.runtime.jobs.take().into_iter().for_each(|job| job());
        self.0.take().map(|reply| (reply.status, serde_json::from_slice(&reply.body).unwrap()))
    }
}

fn call(world: &World, method: &str, route: &str) -> Caller {
    let (uri, caller) = (format!("/api/v1/zones/z/{route}"), Caller::default());
    let (uri, args) = uri.split_once('?').unwrap_or((&uri, ""));
    let variable =
        |name| [("uri", uri), ("args", args)].iter().find(|pair| pair.0 == name).map(|pair| pair.1.as_bytes());
    let request = ApiRequest { method: method.as_bytes(), client: b"127.0.0.1", variable: &variable };
    serve_api(&world.engine, &world.location, &request, Box::new(caller.clone()));
    caller
}

#[test]
fn a_ban_is_enforced_and_listed_until_it_ends() {
    let world = world("count_zone $k zone=z:1m limit=9 window=1h top=5; count zone=z; api write=on;");
    assert_eq!(call(world, "PUT", "bans?key=a&for=1m").reply(world).unwrap().0, 200);
    world.pass_time(15_000);
    let (_, list) = call(world, "GET", "bans").reply(world).unwrap();
    assert_eq!((&list["bans"][0]["key"], &list["bans"][0]["banned_for"]), (&"a".into(), &45.0.into()));
    assert_eq!(world.serve(&["$k=a", "$k=b"]), "503 pass");
    world.pass_time(45_000);
    assert_eq!(call(world, "GET", "bans").reply(world).unwrap().1["total"], 0);
}

#[test]
fn a_reply_waits_for_the_store_and_says_what_a_failure_leaves() {
    let world = world("store s redis://127.0.0.1; count_zone $k zone=z:1m limit=9 window=1h store=s; api write=on;");
    let charge = call(world, "POST", "keys?key=a&cost=4");
    for _ in ["the charge", "the state"] {
        assert_eq!(charge.reply(world), None);
        world.answer();
    }
    assert_eq!(charge.reply(world).unwrap().1["limits"][0]["remaining"], 5);

    let ban = call(world, "PUT", "bans?key=a&for=1m");
    world.store.fail();
    let (status, body) = ban.reply(world).unwrap();
    assert!(status == 503 && body["error"].as_str().unwrap().ends_with("on this machine only"), "{body}");
}
