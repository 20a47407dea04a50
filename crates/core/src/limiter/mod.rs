//! The kinds of limit.

mod calendar;
mod concurrency;
mod distinct;
mod fixed;
mod interface;
mod limit;
mod log;
mod outcome;
mod quota;
mod quota_dispatch;
mod rate;
mod remote;
mod single_record;
mod sliding;

pub use calendar::{Anchor, Calendar};
pub use concurrency::ConcurrencyLimit;
pub(crate) use concurrency::{NO_MARK, SlotOwner, release_slot};
pub use interface::{KeyHandle, Limiter};
pub use limit::Limit;
pub use outcome::{Admission, Allowance, Outcome, Receipt, Retry, Usage};
pub use quota::{Algorithm, Quota};
pub use rate::RateLimit;
pub use remote::Terms;
