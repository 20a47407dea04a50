//! What clients and operators are told about decisions: headers, variables, log lines and statistics.

mod figures;
mod findings;
mod forms;
mod headers;
mod log_lines;
mod statistics;
mod summary;
mod thousandths;
mod variables;

pub use findings::{Finding, Footprint};
pub use forms::{Answer, Cause};
pub use log_lines::{BanStart, log_decision};
pub use statistics::{count_decision, count_settled};
pub use summary::Report;
pub use variables::{Variable, status_name};
