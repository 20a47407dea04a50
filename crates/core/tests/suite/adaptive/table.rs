//! The figures in `docs/adaptive.md`.

use std::ops::Range;

use super::cases::CASES;
use super::score::Score;
use super::simulation::{SETUPS, simulate};

/// Keep these out of any tuning, or the table will flatter the controller.
const SEEDS: Range<u64> = 7_300_000..7_300_020;

#[test]
#[ignore = "prints a table, and takes a minute"]
fn print_the_median_and_the_worst_of_twenty_seeds() {
    println!("| case | back end | overflow | goodput % | p99 | refused % | settled after | seeds on target |");
    println!("|---|---|---|---|---|---|---|---|");
    for case in CASES {
        for (kind, overflow) in SETUPS {
            let scores: Vec<Score> = SEEDS.map(|seed| simulate(case.scenario, kind, overflow, seed)).collect();
            let column = |figure: fn(&Score) -> f64, digits: usize, worst: usize| {
                let mut values: Vec<f64> = scores.iter().map(figure).collect();
                values.sort_by(f64::total_cmp);
                let median = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
                format!("{median:.digits$} ({:.digits$})", values[worst])
            };
            let (lowest, highest) = (0, scores.len() - 1);
            println!(
                "| {} | {kind:?} | {overflow:?} | {} | {} | {} | {} | {} |",
                case.name,
                column(|score| 100.0 * score.goodput, 1, lowest),
                column(|score| score.p99, 2, highest),
                column(|score| 100.0 * score.refused, 2, highest),
                column(|score| score.settled_after, 0, highest),
                scores.iter().filter(|&&score| case.target.is_met_by(score)).count(),
            );
        }
    }
}
