//! When calls are sent, at a given time.

use std::time::{Duration, Instant};

use limit_traffic_core::{Mode, Receipt};

use super::client::op;
use crate::Action;
use crate::batch::MOST_OPS;
use crate::chores::{Chores, PAUSE, SPREAD};
use crate::queue::Queue;
use crate::window::{FIRST_SIZE, Window};

const COMMIT: Action = Action::Commit { cost: 1, mode: Mode::Enforce, spare: 0 };
const REFUND: Action = Action::Refund(Receipt { units: 1, mark: 1 });

fn queue_of(actions: impl IntoIterator<Item = Action>) -> Queue {
    let mut queue = Queue::new(b"lt:".into(), false, 0);
    actions.into_iter().for_each(|action| _ = queue.add(&[op("fixed 1 1s", action)], Box::new(|_| {})));
    queue
}

/// Each call's ops, and how many of them are requests'.
fn sizes(queue: &mut Queue, room: usize) -> Vec<(usize, usize)> {
    queue.take(room).iter().map(|(batch, requests)| (batch.len(), *requests)).collect()
}

#[test]
fn upkeep_goes_although_requests_fill_the_window() {
    let mut queue = queue_of([COMMIT; 1000].into_iter().chain([REFUND; 200]));
    assert_eq!(sizes(&mut queue, 0), [(128, 0), (72, 0)]);
    assert_eq!(sizes(&mut queue, 200), [(128, 128), (128, 128)]);
}

#[test]
fn a_few_releases_and_commits_take_one_call() {
    assert_eq!(sizes(&mut queue_of([COMMIT, REFUND, COMMIT]), FIRST_SIZE), [(3, 2)]);
}

#[test]
fn any_number_of_chores_is_sent_in_time_however_slowly_the_loop_runs() {
    for (count, interval) in [(1, PAUSE), (8000, PAUSE), (200_000, PAUSE), (200_000, Duration::from_millis(90))] {
        let (start, mut chores) = (Instant::now(), Chores::new());
        (0..count).for_each(|number| chores.add(number, start));
        let rounds = SPREAD.div_duration_f64(interval).ceil() as u32;
        let portions: Vec<_> = (0..=rounds).map(|number| chores.take_due(start + interval * number)).collect();
        assert_eq!(portions.concat(), (0..count).collect::<Vec<_>>());
        let even = MOST_OPS.max(2 * count / rounds as usize);
        assert!(portions.iter().all(|portion| portion.len() <= even), "{count} are spread evenly");
    }
}

#[test]
fn the_window_grows_on_a_slow_link_but_not_before_a_busy_store() {
    let (mut window, millis) = (Window::new(Duration::from_millis(130)), Duration::from_millis);
    window.note_answer(millis(80), 128);
    window.note_answer(millis(90), 128);
    window.note_answer(millis(110), 128);
    assert_eq!(window.size(), FIRST_SIZE + 256);
}

#[test]
fn the_window_halves_once_for_calls_that_fail_together() {
    let (mut window, start) = (Window::new(Duration::from_millis(50)), Instant::now());
    let at = |millis| start + Duration::from_millis(millis);
    window.note_failure(at(0), at(50));
    window.note_failure(at(1), at(51));
    assert_eq!(window.size(), FIRST_SIZE / 2);
    window.note_failure(at(52), at(102));
    assert_eq!(window.size(), FIRST_SIZE / 4);
}
