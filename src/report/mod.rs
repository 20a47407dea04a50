//! What clients and operators are told about a decision: headers, variables and log lines.

mod address;
mod headers;
mod log_lines;
mod summary;
mod variables;

use std::fmt;

pub use headers::add_headers;
pub use log_lines::{log_ban, log_decision};
pub use variables::{Variable, add_state_variable, add_variables};

/// Shown with three decimals.
pub struct Thousandths(pub u64);

impl fmt::Display for Thousandths {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}
