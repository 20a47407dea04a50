//! What a matching rule applies to a request.

use std::cell::Cell;

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::Limit;

/// One rule, without its conditions.
#[derive(Debug)]
pub struct Rule {
    /// At most 128 bytes of `A-Za-z0-9_.-`.
    pub name: Box<str>,
    /// The attributes that split the budget. They are ordered by name, so that counts survive a reordering.
    pub per: Box<[usize]>,
    /// In written order. No two have the same [`Limit::tag`] and `counter`.
    pub limits: Box<[RuleLimit]>,
    /// The rule in our own format, on one line, and the same however the file spelt it.
    pub json: Box<str>,
    /// The same with each list of patterns left empty, if it has any.
    pub json_without_lists: Option<Box<str>>,
}

/// One limit of a rule, with its options.
#[derive(Debug)]
pub struct RuleLimit {
    /// A concurrency limit has its configured unit delay.
    pub limit: Limit,
    /// Overrides the directive's `cost` and `settle`.
    pub cost: Option<u64>,
    /// Overrides the directive's refusal status.
    pub status: Option<u16>,
    /// It counts requests, but never refuses or delays them.
    pub dry_run: bool,
    /// The name of a count that a quota shares with those of other rules.
    pub counter: Option<Box<str>>,
    /// Only for a concurrency limit with a burst.
    pub burst_delay: Option<BurstDelay>,
}

/// What it takes to make a concurrency limit anew as its unit delay adapts.
#[derive(Debug)]
pub struct BurstDelay {
    /// How many requests run at once.
    pub max: u64,
    /// How many more may wait.
    pub burst: u64,
    /// Starts as configured.
    pub unit_delay: Cell<Nanos>,
}
