//! One version of a zone's rules.

use std::cell::OnceCell;

use limit_traffic_rules::Rules;

use crate::stats::Stats;

pub struct RulesVersion {
    /// The same in every worker.
    pub number: u64,
    pub rules: Rules,
    stats_rows: Vec<OnceCell<Option<usize>>>,
}

impl RulesVersion {
    pub(super) fn new(number: u64, rules: Rules) -> Self {
        Self { number, stats_rows: vec![OnceCell::new(); rules.all().len()], rules }
    }

    /// Where a rule is counted.
    pub fn stats_row(&self, rule: usize, stats: &Stats) -> Option<usize> {
        *self.stats_rows[rule].get_or_init(|| stats.rule_row(&self.rules.all()[rule].name))
    }
}
