//! Configurations that are valid, but can hardly be meant.

use super::{Recipe, Use};
use crate::nginx::{Conf, Position};
use crate::rules::limit_below_cost;
use crate::zone::Zone;

/// These are empty until a handler has read the body.
const BODY_VARIABLES: [&str; 2] = ["request_body", "request_body_file"];

pub fn check_key(conf: &Conf, zone: &Zone) {
    let attributes = zone.shape.rule_book().into_iter().flat_map(|book| &book.attributes);
    for key in zone.shape.key().into_iter().chain(attributes.map(|attribute| &attribute.value)) {
        if let Some(name) = BODY_VARIABLES.iter().find(|name| key.text.has_variable(name)) {
            let cause = "limits apply before the body is read";
            conf.warn(&zone.position, format_args!("{cause}, so \"${name}\" is empty for zone \"{}\"", zone.name));
        }
    }
}

pub fn check_cost(conf: &Conf, limit: &Use, position: &Position) {
    let Some(cost) = limit.cost.constant() else { return };
    if let Some(book) = limit.zone.shape.rule_book() {
        book.expect_cost(cost);
    } else if let Recipe::Constant(constant) = &limit.recipe
        && let Some(most) = limit_below_cost(constant, cost)
    {
        let zone = limit.zone.name;
        conf.warn(position, format_args!("cost {cost} can never pass the limit of {most} of zone \"{zone}\""));
    }
}
