//! Configurations that are valid, but can hardly be meant.

use crate::{LimitDirective, LimitSpec, Position, Reviewer, ZoneConfig};

/// These are empty until a handler has read the body.
const BODY_VARIABLES: [&str; 2] = ["request_body", "request_body_file"];

pub fn check_key(zone: &ZoneConfig, reviewer: &mut dyn Reviewer) {
    for key in zone.spec.names().chain(zone.spec.distinct()) {
        if let Some(name) = BODY_VARIABLES.iter().find(|name| key.text.has_variable(name)) {
            let cause = "limits apply before the body is read";
            reviewer.warn(&zone.position, format_args!("{cause}, so \"${name}\" is empty for zone \"{}\"", zone.name));
        }
    }
}

/// The limits of a rules file are not known yet: they are checked each time that it is loaded.
pub fn check_cost(limit: &LimitDirective, zone: &ZoneConfig, position: &Position, reviewer: &mut dyn Reviewer) {
    if let Some(cost) = limit.cost.constant()
        && let LimitSpec::Constant(constant) = &limit.spec
        && let Some(most) = constant.is_below_cost(cost)
    {
        let zone = &zone.name;
        reviewer.warn(position, format_args!("cost {cost} can never pass the limit of {most} of zone \"{zone}\""));
    }
}
