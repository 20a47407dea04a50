//! Examples of who goes next, who makes room, and who is told.

use limit_traffic_core::internal::{Arrival, Occupancy, Order, Place, Position, Queues, TurnedAway};
use limit_traffic_core::{Key, Nanos};

use super::{Bystander, arrival, joined};
use crate::support::millis;

/// A queue whose requests have names like `a1`, where the letter is the client.
struct Scene {
    queues: Queues,
    workers: Bystander,
    template: Arrival,
    places: Vec<(&'static str, Place)>,
}

impl Scene {
    fn new(template: Arrival) -> Self {
        Self {
            queues: joined(&Queues::new(64, 7).unwrap(), 1),
            workers: Bystander::default(),
            template,
            places: vec![],
        }
    }

    /// Returns those who are turned away.
    fn arrive(&mut self, names: &'static str, priority: i64) -> String {
        let is_turned_away = |name: &&'static str| {
            let client = Key::from_bits(name.as_bytes()[0].into());
            let place = self.queues.arrive(&Arrival { client, priority, ..self.template }, &self.workers);
            place.map(|place| self.places.push((name, place))).is_err()
        };
        names.split(' ').filter(is_turned_away).collect::<Vec<_>>().join(" ")
    }

    fn place(&self, name: &str) -> Place {
        self.places.iter().find(|(own, _)| *own == name).unwrap().1
    }

    fn those(&self, position: Position) -> String {
        let those = self.places.iter().filter(|(_, place)| self.queues.position(*place) == position);
        those.map(|(name, _)| *name).collect::<Vec<_>>().join(" ")
    }

    fn leave(&mut self, name: &str, held: Nanos) {
        self.workers.elapsed.update(|elapsed| elapsed + held);
        self.queues.leave(self.place(name), Some(held), &self.workers);
        self.places.retain(|(own, _)| *own != name);
    }

    /// The order in which all are served, for 10 ms each.
    fn serve_all(&mut self) -> String {
        let mut served = Vec::new();
        while let Some(name) = self.those(Position::Called).split_whitespace().next() {
            self.leave(name, millis(10));
            served.push(name.to_owned());
        }
        served.join(" ")
    }
}

#[test]
fn higher_priorities_go_first_and_then_clients_take_turns() {
    let mut scene = Scene::new(arrival(1, 20));
    scene.arrive("a1 a2 a3 a4 b1 b2 c1", 0);
    scene.arrive("d1", i64::MIN);
    scene.arrive("e1", -1);
    scene.arrive("f1 f2", i64::MAX);
    assert_eq!(scene.serve_all(), "a1 f1 f2 b1 c1 a2 b2 a3 a4 e1 d1");
}

#[test]
fn the_client_with_the_fewest_in_progress_goes_first() {
    let mut scene = Scene::new(arrival(3, 20));
    scene.arrive("a1 a2 a3 a4 b1 b2 b3", 0);
    scene.leave("a1", millis(1));
    scene.leave("b1", millis(1));
    assert_eq!(scene.those(Position::Called), "a2 a3 b2");
}

#[test]
fn a_full_queue_makes_room_for_a_higher_priority_or_a_shorter_line() {
    let mut scene = Scene::new(arrival(1, 4));
    assert_eq!(scene.arrive("a1 a2 a3 a4 a5 a6 b1 b2 b3", 0), "a6 b3");
    assert_eq!(scene.those(Position::Displaced), "a4 a5");
    assert_eq!((scene.arrive("c1", -1), scene.arrive("d1", 1)), ("c1".into(), String::new()));
    assert_eq!(scene.those(Position::Waiting), "a2 a3 b1 d1");
}

#[test]
fn an_adaptive_queue_serves_the_newest_once_it_has_been_busy_for_a_requests_time() {
    let mut scene = Scene::new(Arrival { order: Order::Adaptive, ..arrival(1, 20) });
    scene.arrive("a1 a2 a3 a4 a5", 0);
    assert_eq!(scene.serve_all(), "a1 a2 a5 a4 a3");
}

#[test]
fn waiters_follow_a_max_that_changes() {
    let mut scene = Scene::new(Arrival { follows_max: true, ..arrival(1, 20) });
    scene.arrive("a1 a2 a3 a4", 0);
    scene.queues.set_max(scene.template.key, 3, &scene.workers);
    scene.queues.set_max(scene.template.key, 2, &scene.workers);
    scene.leave("a1", millis(1));
    assert_eq!(scene.those(Position::Called), "a2 a3");
    assert_eq!(scene.queues.occupancy(), Occupancy { waiting: 1, in_progress: 2, max: Some(2) });
}

#[test]
fn while_others_have_the_real_slots_one_waiter_at_a_time_looks_for_them() {
    let mut scene = Scene::new(arrival(9, 20));
    scene.arrive("a1", 0);
    scene.queues.put_back(scene.place("a1"), 20, &scene.workers);
    scene.arrive("a2 a3 a4", 0);
    assert_eq!(scene.those(Position::Called), "");
    // Its pause ends, and then it finds a slot.
    for called in ["a1", "a1 a2"] {
        scene.queues.pass_on(scene.place("a1"), &scene.workers);
        assert_eq!(scene.those(Position::Called), called);
    }
    scene.queues.put_back(scene.place("a2"), 20, &scene.workers);
    scene.leave("a2", millis(1));
    assert_eq!(scene.those(Position::Called), "a1 a3");
}

#[test]
fn a_process_is_woken_once_for_all_its_news() {
    let (queues, workers) = (Queues::new(8, 7).unwrap(), Bystander::default());
    let (one, other) = (joined(&queues, 1), joined(&queues, 2));
    let held = [(); 2].map(|()| one.arrive(&arrival(2, 2), &workers).unwrap());
    for token in [10, 11] {
        other.arrive(&Arrival { token, ..arrival(2, 2) }, &workers).unwrap();
    }
    held.into_iter().for_each(|place| one.leave(place, None, &workers));
    assert_eq!((workers.woken.take(), one.take_news(&workers)), (vec![2], None));
    assert_eq!([(); 3].map(|()| other.take_news(&workers)), [Some(10), Some(11), None]);
}

#[test]
fn the_capacity_holds_with_a_key_and_a_client_for_each_request_and_is_reused() {
    let (queues, workers) = (joined(&Queues::new(5000, 7).unwrap(), 1), Bystander::default());
    for _ in 0..2 {
        let arrive = |key| queues.arrive(&Arrival { key: Key::from_bits(key), ..arrival(1, 1) }, &workers);
        let places: Vec<_> = (0..5000).map(|key| arrive(key).unwrap()).collect();
        places.iter().for_each(|place| queues.put_back(*place, 1, &workers));
        assert_eq!((arrive(5000).unwrap_err(), queues.occupancy().waiting), (TurnedAway::NoMemory, 5000));
        places.into_iter().for_each(|place| queues.leave(place, None, &workers));
    }
}
