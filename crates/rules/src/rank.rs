//! Which of the rules that match apply.

use std::cmp::Reverse;

use crate::pattern::Pattern;

/// One way in which a request matches a rule.
#[derive(Clone, Copy, Debug)]
pub struct Match {
    /// The index of the group's first rule. A rule without a group is one by itself.
    group: u32,
    priority: i32,
    exact: u32,
    prefix_bits: u32,
    rule: u32,
}

impl Match {
    pub(crate) const UNSET: Self = Self { group: 0, priority: 0, exact: 0, prefix_bits: 0, rule: 0 };

    pub(crate) fn new<'p>(rule: u32, group: u32, priority: i32, patterns: impl Iterator<Item = &'p Pattern>) -> Self {
        let mut new = Self { group, priority, exact: 0, prefix_bits: 0, rule };
        for pattern in patterns {
            match pattern {
                Pattern::Exact(_) => new.exact += 1,
                Pattern::Block(block) if block.is_one_address() => new.exact += 1,
                Pattern::Block(block) => new.prefix_bits += block.length() as u32,
                Pattern::Prefix(stem) => new.prefix_bits += 8 * stem.len() as u32,
            }
        }
        new
    }

    /// The rule's index in [`Rules::all`](crate::Rules::all).
    #[inline]
    pub fn rule(self) -> usize {
        self.rule as usize
    }
}

pub fn resolve(matches: &mut [Match]) -> &[Match] {
    matches.sort_unstable_by_key(|one| (one.group, Reverse((one.priority, one.exact, one.prefix_bits)), one.rule));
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
