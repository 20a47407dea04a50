//! Where the controller misses a case's target on any seed that is run, and how badly it may do there.

use super::back_end::Kind::{self, Degrading, Pool};
use super::cases::Target;
use super::score::Score;
use super::simulation::Overflow::{self, Queue, Refuse};

pub struct Miss {
    pub case: &'static str,
    pub setups: &'static [(Kind, Overflow)],
    /// A little beyond the worst on the table's seeds and the tests' seeds.
    pub bound: Target,
}

const fn light(case: &'static str, setups: &'static [(Kind, Overflow)], refused: f64) -> Miss {
    Miss { case, setups, bound: Target(Score { refused, ..Target::ANYTHING }) }
}

const fn heavy(case: &'static str, setups: &'static [(Kind, Overflow)], goodput: f64, p99: f64) -> Miss {
    Miss { case, setups, bound: Target(Score { goodput, p99, ..Target::ANYTHING }) }
}

const fn settling(miss: Miss, settled_after: f64) -> Miss {
    Miss { bound: Target(Score { settled_after, ..miss.bound.0 }), ..miss }
}

const REFUSING: &[(Kind, Overflow)] = &[(Pool, Refuse), (Degrading, Refuse)];
const QUEUEING: &[(Kind, Overflow)] = &[(Pool, Queue), (Degrading, Queue)];
const DEGRADING: &[(Kind, Overflow)] = &[(Degrading, Refuse), (Degrading, Queue)];

/// These miss on most seeds.
pub const USUAL: &[Miss] = &[
    light("0.5x, 4 workers", DEGRADING, 0.06),
    light("0.5x, 400 workers", REFUSING, 0.18),
    light("0.5x, 400 workers", QUEUEING, 0.32),
    light("0.1x jumps to 0.8x", REFUSING, 0.025),
];

/// These miss on at most three seeds of twenty.
pub const RARE: &[Miss] = &[
    light("0.5x, 5% fail anyway", REFUSING, 0.03),
    light("0.1x jumps to 0.8x", QUEUEING, 0.007),
    heavy("3x, four proxies, slow mix", DEGRADING, 0.85, 1.7),
    settling(heavy("3x, four proxies, workers halve", &[(Pool, Queue)], 0.9, 1.5), 6.0),
    settling(heavy("3x, four proxies, workers halve", &[(Degrading, Queue)], 0.89, 1.8), 16.0),
    settling(heavy("3x, four proxies, workers double", QUEUEING, 0.9, 1.65), 5.0),
    heavy("3x, 4 workers", &[(Degrading, Refuse)], 0.87, 1.5),
    heavy("3x, widely spread latency", &[(Pool, Refuse), (Pool, Queue), (Degrading, Queue)], 0.88, 1.5),
];
