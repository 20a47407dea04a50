//! Processes that do nothing but use one queue, and are killed at random.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{sleep, yield_now};
use std::time::Duration;

use limit_traffic_core::Key;
use limit_traffic_core::internal::{Arrival, Position, Queues};

use super::{Bystander, arrival, joined};
use crate::processes::{Dice, WORKERS, Worker, counters};

const MAX: u64 = 3;
const ROOM: u64 = 8;
const CAPACITY: usize = 64;
const KILLS: u64 = 150;

/// Keeps a few requests in the queue.
fn work(queues: &Queues, seed: u64, served: &AtomicU64) {
    let (dice, workers, mut places) = (Dice::new(seed), Bystander::default(), [None; 4]);
    loop {
        let (client, priority) = (Key::from_bits(dice.below(3)), dice.below(2) as i64);
        let place = &mut places[dice.below(4) as usize];
        match place.map(|place| (place, queues.position(place))) {
            None => *place = queues.arrive(&Arrival { client, priority, ..arrival(MAX, ROOM) }, &workers).ok(),
            Some((_, Position::Waiting)) if dice.below(20) > 0 => yield_now(),
            Some((held, position)) => {
                if position == Position::Called {
                    assert!(queues.occupancy().in_progress <= MAX);
                    served.fetch_add(1, SeqCst);
                }
                queues.leave(held, None, &workers);
                *place = None;
            }
        }
        queues.take_news(&workers);
        workers.woken.borrow_mut().clear();
    }
}

#[test]
fn kills_neither_wedge_a_queue_nor_leave_anything_in_it() {
    let shared = Queues::new(CAPACITY, 7).unwrap();
    let (reaper, workers, dice) = (joined(&shared, u64::MAX), Bystander::default(), Dice::new(0));
    let served = counters(1);
    let spawn = |number: u64| {
        let own = joined(&shared, number);
        (number, Worker::spawn(|| work(&own, number, &served[0])))
    };
    let mut alive: Vec<_> = (1..=WORKERS).map(spawn).collect();
    for next in WORKERS + 1..=KILLS + WORKERS {
        let enough = served[0].load(SeqCst) + 1 + dice.below(20);
        let goes_on = (0..200_000).any(|_| {
            sleep(Duration::from_micros(100));
            served[0].load(SeqCst) >= enough
        });
        assert!(goes_on, "the queue is stuck");
        let (dead, worker) = alive.swap_remove(dice.below(alive.len() as u64) as usize);
        worker.kill();
        assert!(reaper.reap(|owner| owner.get() == dead, &workers));
        alive.extend((next <= KILLS).then(|| spawn(next)));
    }

    assert_eq!((reaper.occupancy().waiting, reaper.occupancy().in_progress), (0, 0));
    let fits = |key| reaper.arrive(&Arrival { key: Key::from_bits(key), ..arrival(1, 0) }, &workers).is_ok();
    assert_eq!((0..100).filter(|key| fits(*key)).count(), CAPACITY);
}
