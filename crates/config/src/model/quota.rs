//! A count zone's quota, with the parts of it that only a request tells.

use std::rc::Rc;

use limit_traffic_core::Quota;
use limit_traffic_core::internal::TimeZones;

use super::Expression;

/// Each variable takes the place of what `quota` has.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct QuotaSpec {
    pub quota: Quota,
    pub limit: Option<Expression>,
    /// The value whose different ones it counts.
    pub distinct: Option<Expression>,
    /// With all the zones that it may name.
    pub time_zone: Option<(Expression, Rc<TimeZones>)>,
    pub anchor: Option<Expression>,
}

impl QuotaSpec {
    /// All that is evaluated for a request.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let time_zone = self.time_zone.as_ref().map(|(name, _)| name);
        [self.limit.as_ref(), self.distinct.as_ref(), time_zone, self.anchor.as_ref()].into_iter().flatten()
    }

    /// The quota, if it is the same for every request.
    pub fn constant(&self) -> Option<Quota> {
        self.expressions().next().is_none().then_some(self.quota)
    }
}
