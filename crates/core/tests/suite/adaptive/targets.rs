//! Every case against its target, or against its present bound where it is known to miss.

use super::back_end::Kind;
use super::cases::{CASES, Case, Target};
use super::misses::{Miss, RARE, USUAL};
use super::score::Score;
use super::simulation::{Overflow, SETUPS, simulate};

fn run(case: &Case, (kind, overflow): (Kind, Overflow), seed: u64, target: Target) -> Score {
    let score = simulate(case.scenario, kind, overflow, seed);
    assert!(target.is_met_by(score), "{}, {kind:?}, {overflow:?}, seed {seed}: {score:?}", case.name);
    score
}

fn assert_targets(kind: Kind) {
    for case in CASES {
        let is_missed =
            |setup| USUAL.iter().chain(RARE).any(|miss| miss.case == case.name && miss.setups.contains(&setup));
        for setup in SETUPS.into_iter().filter(|&setup| setup.0 == kind && !is_missed(setup)) {
            run(case, setup, 1, case.target);
        }
    }
}

/// Asserts the bound on three seeds, and gives for each setup how many of them met the target itself.
fn seeds_on_target(miss: &Miss) -> Vec<usize> {
    let case = CASES.iter().find(|case| case.name == miss.case).unwrap();
    let count = |&setup| (1..=3).filter(|&seed| case.target.is_met_by(run(case, setup, seed, miss.bound))).count();
    miss.setups.iter().map(count).collect()
}

#[test]
fn a_pool_is_held_to_the_targets() {
    assert_targets(Kind::Pool);
}

#[test]
fn a_degrading_back_end_is_held_to_the_targets() {
    assert_targets(Kind::Degrading);
}

#[test]
fn cases_that_rarely_miss_their_target_meet_it_on_most_seeds_and_keep_their_present_bound() {
    for miss in RARE {
        let counts = seeds_on_target(miss);
        assert!(counts.iter().all(|&count| count >= 2), "{}: {counts:?}", miss.case);
    }
}

#[test]
fn cases_that_usually_miss_their_target_keep_their_present_bound() {
    for miss in USUAL {
        let counts = seeds_on_target(miss);
        assert!(counts.iter().any(|&count| count < 3), "{} may no longer be a miss", miss.case);
    }
}
