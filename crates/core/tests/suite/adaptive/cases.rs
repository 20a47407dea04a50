//! The scenarios that are simulated, and what each must achieve.

use super::scenario::Scenario;
use super::score::Score;

/// The worst score that passes.
#[derive(Clone, Copy)]
pub struct Target(pub Score);

impl Target {
    pub const ANYTHING: Score = Score { goodput: 0.0, p99: f64::INFINITY, refused: 1.0, settled_after: f64::INFINITY };
    const LIGHT: Self = Self(Score { refused: 0.001, ..Self::ANYTHING });
    const HEAVY: Self = Self(Score { goodput: 0.9, p99: 1.5, ..Self::ANYTHING });
    const HEAVY_MIX: Self = Self(Score { goodput: 0.85, ..Self::HEAVY.0 });
    const CHANGE: Self = Self(Score { settled_after: 5.0, ..Self::HEAVY.0 });

    pub fn is_met_by(self, score: Score) -> bool {
        score.goodput >= self.0.goodput
            && score.p99 <= self.0.p99
            && score.refused <= self.0.refused
            && score.settled_after <= self.0.settled_after
    }
}

pub struct Case {
    pub name: &'static str,
    pub scenario: Scenario,
    pub target: Target,
}

const fn case(name: &'static str, scenario: Scenario, target: Target) -> Case {
    Case { name, scenario, target }
}

const HALF: Scenario = Scenario::at(0.5);
const TRIPLE: Scenario = Scenario::at(3.0);

pub const CASES: &[Case] = &[
    case("0.5x", HALF, Target::LIGHT),
    case("0.5x, slow mix", HALF.slow_mix(), Target::LIGHT),
    case("0.5x, four proxies", HALF.proxies(4), Target::LIGHT),
    case("0.5x, 4 workers", HALF.workers(4), Target::LIGHT),
    case("0.5x, 400 workers", Scenario { length: 30, ..HALF.workers(400) }, Target::LIGHT),
    case("0.5x, 400 workers, once warm", Scenario { length: 20, ..HALF.workers(400).then_load(0.5) }, Target::LIGHT),
    case("0.5x, 5% fail anyway", Scenario { failing_share: 0.05, ..HALF }, Target::LIGHT),
    case("0.3x, latency doubles", Scenario::at(0.3).then_slowdown(2.0), Target::LIGHT),
    case("0.1x jumps to 0.8x", Scenario::at(0.1).then_load(0.8), Target::LIGHT),
    case("3x", TRIPLE, Target::HEAVY),
    case("3x, slow mix", TRIPLE.slow_mix(), Target::HEAVY_MIX),
    case("0.5x jumps to 3x", HALF.then_load(3.0), Target::CHANGE),
    case("3x, workers halve", TRIPLE.then_workers(25), Target::CHANGE),
    case("3x, workers double", TRIPLE.then_workers(100), Target::CHANGE),
    case("3x, latency doubles", TRIPLE.then_slowdown(2.0), Target::CHANGE),
    case("3x, latency halves", TRIPLE.then_slowdown(0.5), Target::CHANGE),
    case("3x, four proxies", TRIPLE.proxies(4), Target::HEAVY),
    case("3x, four proxies, slow mix", TRIPLE.proxies(4).slow_mix(), Target::HEAVY_MIX),
    case("3x, four proxies, workers halve", TRIPLE.proxies(4).then_workers(25), Target::CHANGE),
    case("3x, four proxies, workers double", TRIPLE.proxies(4).then_workers(100), Target::CHANGE),
    case("3x, 4 workers", TRIPLE.workers(4), Target::HEAVY),
    case("3x, 16 workers", TRIPLE.workers(16), Target::HEAVY),
    case("3x, 400 workers", Scenario { length: 30, ..TRIPLE.workers(400) }, Target::HEAVY),
    case("3x, 10 s requests", Scenario { service_time: 10.0, ..TRIPLE }, Target::HEAVY),
    case("3x, widely spread latency", Scenario { sigma: 1.5, ..TRIPLE }, Target::HEAVY),
    case("3x, half are cache hits", Scenario { cached_share: 0.5, ..TRIPLE }, Target::HEAVY),
    case("3x, 5% fail anyway", Scenario { failing_share: 0.05, ..TRIPLE }, Target::HEAVY),
    case("3x, 2% are never reported", Scenario { lost_share: 0.02, ..TRIPLE }, Target::HEAVY),
    case("3x, 503 when busy", Scenario { sheds: true, ..TRIPLE }, Target::HEAVY),
];
