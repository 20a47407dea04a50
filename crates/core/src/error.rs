//! Why a limit's parameter was not accepted.

use std::time::Duration;

/// A rate, period, algorithm or limit that is malformed or out of range. Its message says what is allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct ParameterError(Cause);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("invalid rate {0:?}, it must be like \"10r/s\", \"0.5r/m\" or \"10r/5s\", and at least one a year")]
    RateText(Box<str>),
    #[error("invalid rate of {0} in {1:?}, it must be at least one a year, in a time from 1ns to 584 years")]
    Rate(u64, Duration),
    #[error("invalid period {0:?}, it must be a time from 1ms to 1y, like \"500ms\" or \"1h30m\"")]
    PeriodText(Box<str>),
    #[error("invalid period {0:?}, it must be whole milliseconds from 1ms to 1y")]
    Period(Duration),
    #[error("invalid algorithm {0:?}, it must be \"fixed\", \"aligned\", \"sliding\" or \"log\"")]
    Algorithm(Box<str>),
    #[error("invalid limit {limit}, it must be at most {most} with \"{algorithm}\"")]
    Limit { limit: u64, most: u64, algorithm: &'static str },
}

impl Cause {
    pub(crate) fn into_error(self) -> ParameterError {
        ParameterError(self)
    }
}
