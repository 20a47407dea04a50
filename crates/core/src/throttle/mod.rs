//! The library's front door: a table and a clock together, over [`decide`](crate::decide).

mod admit;
mod charge;
mod permit;
mod refusal;

pub use admit::Throttle;
pub use charge::Charge;
pub use permit::Permit;
pub use refusal::Refusal;
