//! Which of the rules that match apply.

use std::cmp::Reverse;
use std::ops::Add;

use crate::pattern::Pattern;

/// How closely some patterns describe a request. The closer compares as greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Closeness {
    exact: u32,
    prefix_bits: u32,
}

impl Closeness {
    pub fn of(pattern: &Pattern) -> Self {
        match pattern {
            Pattern::Block(block) if !block.is_one_address() => Self { exact: 0, prefix_bits: block.length() as u32 },
            Pattern::Prefix(stem) => Self { exact: 0, prefix_bits: 8 * stem.len() as u32 },
            Pattern::Exact(_) | Pattern::Block(_) => Self { exact: 1, prefix_bits: 0 },
        }
    }
}

impl Add for Closeness {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { exact: self.exact + other.exact, prefix_bits: self.prefix_bits + other.prefix_bits }
    }
}

/// One way in which a request matches a rule.
#[derive(Clone, Copy, Debug, Default)]
pub struct Match {
    /// The index of the group's first rule. A rule without a group is one by itself.
    group: u32,
    priority: i32,
    pub(crate) closeness: Closeness,
    rule: u32,
}

impl Match {
    pub(crate) fn new(rule: u32, group: u32, priority: i32) -> Self {
        Self { group, priority, closeness: Closeness::default(), rule }
    }

    pub(crate) fn with_closeness(self, closeness: Closeness) -> Self {
        Self { closeness, ..self }
    }

    /// The rule's index in [`Rules::all`](crate::Rules::all).
    #[inline]
    pub fn rule(self) -> usize {
        self.rule as usize
    }
}

pub fn resolve(matches: &mut [Match]) -> &[Match] {
    matches.sort_unstable_by_key(|one| (one.group, Reverse((one.priority, one.closeness)), one.rule));
    let mut kept = 0;
    for next in 0..matches.len() {
        if kept == 0 || matches[kept - 1].group != matches[next].group {
            matches[kept] = matches[next];
            kept += 1;
        }
    }
    let winners = &mut matches[..kept];
    winners.sort_unstable_by_key(|winner| winner.rule);
    winners
}
