//! Costs that can never pass.

use limit_traffic_core::Usage;
use limit_traffic_core::internal::Limit;
use limit_traffic_rules::Rules;

/// A quota's limit, if `cost` is above it. A limit of 0 is meant to refuse everything, and a rate
/// admits any cost from a key that owes nothing.
pub fn limit_below_cost(limit: &Limit, cost: u64) -> Option<u64> {
    let is_quota = matches!(limit, Limit::Quota(_)) && limit.takes_cost();
    let most = is_quota.then(|| limit.standing(Usage::default(), 0))??.limit;
    (1..cost).contains(&most).then_some(most)
}

/// A warning about the first such limit in `rules`. Those without a cost of their own have `use_cost`.
pub fn warning(rules: &Rules, use_cost: u64) -> Option<String> {
    let mut limits = rules.all().iter().flat_map(|rule| rule.limits.iter().map(move |own| (&rule.name, own)));
    limits.find_map(|(name, own)| {
        let cost = own.cost.unwrap_or(use_cost);
        let most = limit_below_cost(&own.limit, cost)?;
        Some(format!("cost {cost} can never pass the limit of {most} of rule \"{name}\""))
    })
}
