//! Proxies that call the real `Estimates` as the engine does, before a simulated back end. Times are in seconds.

use std::collections::VecDeque;

use limit_traffic_core::internal::{Bounds, Estimates, Probe, Sample};
use limit_traffic_core::{Clock, Key, Nanos};

use super::back_end::{BackEnd, Kind};
use super::random::Random;
use super::scenario::{Conditions, Scenario};
use super::score::{Recorder, Score};

const KEY: Key = Key::from_bits(1);
const BOUNDS: Bounds = Bounds { floor: 1, ceiling: 1000 };
const TICKS_BEFORE_CHANGE: f64 = 30.0;
/// The wall clocks of two machines differ by up to this much.
const CLOCK_SKEW: f64 = 0.02;

/// What a proxy does with a request that finds no slot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overflow {
    Refuse,
    /// `order=adaptive`, with a `queue_timeout` of one tick and no bound on the queue's length.
    Queue,
}

/// Every case is simulated in each of these.
pub const SETUPS: [(Kind, Overflow); 4] = [
    (Kind::Pool, Overflow::Refuse),
    (Kind::Pool, Overflow::Queue),
    (Kind::Degrading, Overflow::Refuse),
    (Kind::Degrading, Overflow::Queue),
];

struct MachineClock {
    steady: f64,
    unix: f64,
}

impl Clock for MachineClock {
    fn now(&self) -> Nanos {
        Nanos((self.steady * 1e9) as u64)
    }

    fn unix(&self) -> Nanos {
        Nanos((self.unix * 1e9) as u64)
    }
}

struct Proxy {
    estimates: Estimates,
    /// What its clocks show when the run starts.
    origin: MachineClock,
    in_progress: u64,
    /// When each waiter arrived, oldest first.
    queue: VecDeque<f64>,
    last_empty: f64,
}

impl Proxy {
    fn clock(&self, now: f64) -> MachineClock {
        MachineClock { steady: self.origin.steady + now, unix: self.origin.unix + now }
    }

    fn has_room(&self) -> bool {
        self.in_progress < self.estimates.max(KEY, BOUNDS)
    }
}

struct Request {
    proxy: usize,
    probe: Probe,
    arrived: f64,
    began: f64,
    work: f64,
}

struct Simulation {
    scenario: Scenario,
    conditions: Conditions,
    overflow: Overflow,
    random: Random,
    now: f64,
    proxies: Vec<Proxy>,
    back_end: BackEnd<Request>,
    recorder: Recorder,
}

/// The seed also picks the time of day, so a change may come at any point between two dips.
pub fn simulate(scenario: Scenario, kind: Kind, overflow: Overflow, seed: u64) -> Score {
    let mut random = Random(Random(seed).bits());
    let unix = 86_400.0 * random.uniform();
    let proxy = |number| Proxy {
        estimates: Estimates::new(1).unwrap(),
        origin: MachineClock { steady: 1000.0 * (number + 1) as f64, unix: unix + CLOCK_SKEW * random.uniform() },
        in_progress: 0,
        queue: VecDeque::new(),
        last_empty: 0.0,
    };
    let change_at = if scenario.after.is_some() { TICKS_BEFORE_CHANGE * scenario.tick() } else { 0.0 };
    let mut simulation = Simulation {
        scenario,
        conditions: scenario.before,
        overflow,
        proxies: (0..scenario.proxies).map(proxy).collect(),
        random,
        now: 0.0,
        back_end: BackEnd::new(kind, scenario.before.workers),
        recorder: Recorder::new(scenario, change_at),
    };
    simulation.run(scenario.before, change_at);
    simulation.run(scenario.after.unwrap_or(scenario.before), change_at + scenario.length as f64 * scenario.tick());
    simulation.recorder.score()
}

impl Simulation {
    fn run(&mut self, conditions: Conditions, until: f64) {
        self.conditions = conditions;
        self.back_end.workers = conditions.workers;
        let rate = self.scenario.arrival_rate(conditions);
        let mut next_arrival = self.now + self.random.exponential() / rate;
        loop {
            self.now = next_arrival.min(self.back_end.next_answer()).min(until);
            self.back_end.advance(self.now);
            if self.now == until {
                return;
            } else if self.now == next_arrival {
                next_arrival += self.random.exponential() / rate;
                self.arrive();
            } else {
                self.answer();
            }
        }
    }

    fn arrive(&mut self) {
        self.recorder.offer(self.now);
        let number = self.random.bits() as usize % self.proxies.len();
        let proxy = &mut self.proxies[number];
        if proxy.queue.is_empty() {
            proxy.last_empty = self.now;
            if proxy.has_room() {
                return self.begin(number, self.now);
            }
        }
        proxy.estimates.note_full(KEY, &proxy.clock(self.now));
        match self.overflow {
            Overflow::Refuse => self.recorder.refuse(self.now),
            Overflow::Queue => proxy.queue.push_back(self.now),
        }
    }

    fn begin(&mut self, number: usize, arrived: f64) {
        let proxy = &mut self.proxies[number];
        let clock = proxy.clock(self.now);
        let probe = proxy.estimates.begin(KEY, BOUNDS, proxy.in_progress + 1, &clock);
        let is_shed = self.scenario.sheds && self.back_end.in_progress() >= self.back_end.workers;
        if self.random.chance(self.scenario.cached_share) {
            proxy.estimates.end(KEY, BOUNDS, probe, Sample::Void, &clock);
        } else if is_shed || self.random.chance(self.scenario.failing_share) {
            proxy.estimates.end(KEY, BOUNDS, probe, Sample::Overloaded, &clock);
        } else {
            proxy.in_progress += 1;
            let work = self.scenario.work(&mut self.random) * self.conditions.slowdown;
            self.back_end.accept(Request { proxy: number, probe, arrived, began: self.now, work }, work);
        }
    }

    fn answer(&mut self) {
        let request = self.back_end.answer();
        self.recorder.answer(request.arrived, request.began, self.now, request.work);
        let proxy = &mut self.proxies[request.proxy];
        proxy.in_progress -= 1;
        if !self.random.chance(self.scenario.lost_share) {
            proxy.estimates.end(KEY, BOUNDS, request.probe, Sample::Answered, &proxy.clock(self.now));
        }
        while let Some(arrived) = self.next_waiter(request.proxy) {
            self.begin(request.proxy, arrived);
        }
    }

    fn next_waiter(&mut self, number: usize) -> Option<f64> {
        let proxy = &mut self.proxies[number];
        while let Some(&arrived) = proxy.queue.front().filter(|&arrived| self.now - arrived > self.scenario.tick()) {
            proxy.queue.pop_front();
            self.recorder.refuse(arrived);
        }
        if proxy.queue.is_empty() || !proxy.has_room() {
            return None;
        }
        let is_standing = self.now - proxy.last_empty > self.scenario.service_time;
        if is_standing { proxy.queue.pop_back() } else { proxy.queue.pop_front() }
    }
}
