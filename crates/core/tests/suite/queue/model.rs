//! The queues against their rules, written out on a plain list.

use std::cmp::Reverse;
use std::collections::HashMap;

use limit_traffic_core::Key;
use limit_traffic_core::internal::{Arrival, Place, Position, Queues};
use proptest::prelude::*;

use super::{Bystander, arrival, joined};
use crate::support::seeded;

#[derive(Clone, Copy)]
struct Request {
    place: Option<Place>,
    client: u64,
    priority: i64,
    position: Position,
}

/// One key's requests, the oldest first.
#[derive(Default)]
struct Model {
    requests: Vec<Request>,
    /// When each client came, or last gave up a slot.
    stamps: HashMap<u64, usize>,
}

impl Model {
    fn count(&self, position: Position, is_counted: impl Fn(&Request) -> bool) -> u64 {
        self.requests.iter().filter(|it| it.position == position && is_counted(it)).count() as u64
    }

    fn waiters(&self) -> impl DoubleEndedIterator<Item = (usize, &Request)> {
        self.requests.iter().enumerate().filter(|(_, it)| it.position == Position::Waiting)
    }

    fn fill_slots(&mut self, max: u64) {
        while self.count(Position::Called, |_| true) < max {
            let in_progress = |client| self.count(Position::Called, |it| it.client == client);
            let turn = |it: &Request| (Reverse(it.priority), in_progress(it.client), self.stamps[&it.client]);
            let Some((next, _)) = self.waiters().min_by_key(|(_, it)| turn(it)) else { return };
            self.requests[next].position = Position::Called;
        }
    }

    /// Those that the last request may displace, which is itself if it must be refused.
    fn candidates(&self) -> Vec<usize> {
        let (own, newcomer) = self.waiters().next_back().unwrap();
        let (newest, lowest) = self.waiters().rev().min_by_key(|(_, it)| it.priority).unwrap();
        if lowest.priority < newcomer.priority {
            return vec![newest];
        }
        let line =
            |client| self.waiters().filter(move |(_, it)| (it.client, it.priority) == (client, newcomer.priority));
        let longest = self.stamps.keys().map(|client| line(*client).count()).max().unwrap();
        if lowest.priority > newcomer.priority || longest == line(newcomer.client).count() {
            return vec![own];
        }
        self.stamps.keys().filter_map(|client| line(*client).nth(longest - 1)).map(|(index, _)| index).collect()
    }
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Arrive { client: u64, priority: i64 },
    Leave(prop::sample::Index),
}

fn events() -> impl Strategy<Value = Vec<(usize, Event)>> {
    let arrive = (0..5u64, -1..2i64).prop_map(|(client, priority)| Event::Arrive { client, priority });
    let event = prop_oneof![3 => arrive, 2 => any::<prop::sample::Index>().prop_map(Event::Leave)];
    prop::collection::vec((0..2usize, event), 1..200)
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn every_request_stands_where_the_rules_say(max in 1..4u64, room in 1..14u64, secret: u64, events in events()) {
        let (queues, workers) = (joined(&Queues::new(200, secret).unwrap(), 1), Bystander::default());
        let mut models = [Model::default(), Model::default()];
        for (time, (key, event)) in events.into_iter().enumerate() {
            let (model, key) = (&mut models[key], Key::from_bits(key as u64));
            let position = |it: &Request| it.place.map_or(Position::Displaced, |place| queues.position(place));
            match event {
                Event::Arrive { client, priority } => {
                    let arrival = Arrival { key, client: Key::from_bits(client), priority, ..arrival(max, room) };
                    let place = queues.arrive(&arrival, &workers).ok();
                    if model.requests.iter().all(|it| it.client != client || it.position == Position::Displaced) {
                        model.stamps.insert(client, time);
                    }
                    model.requests.push(Request { place, client, priority, position: Position::Waiting });
                    model.fill_slots(max);
                    if model.count(Position::Waiting, |_| true) > room {
                        let is_displaced = |index: &usize| position(&model.requests[*index]) == Position::Displaced;
                        let displaced = model.candidates().into_iter().find(is_displaced);
                        model.requests[displaced.expect("the wrong one made room")].position = Position::Displaced;
                    }
                }
                Event::Leave(_) if model.requests.is_empty() => {}
                Event::Leave(index) => {
                    let request = model.requests.remove(index.index(model.requests.len()));
                    request.place.inspect(|place| queues.leave(*place, None, &workers));
                    if request.position == Position::Called {
                        model.stamps.insert(request.client, time);
                    }
                    model.fill_slots(max);
                }
            }
            prop_assert!(model.requests.iter().all(|request| position(request) == request.position));
            let (occupancy, count) = (queues.occupancy_of(key), |position| model.count(position, |_| true));
            prop_assert_eq!((occupancy.waiting, occupancy.in_progress), (count(Position::Waiting), count(Position::Called)));
        }
    }
}
