//! The range that an operator allows an estimate.

/// The least and the most that `max` may be. They may differ from one call to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// At least 1.
    pub floor: u64,
    /// From `floor` to 1,000,000.
    pub ceiling: u64,
}

impl Bounds {
    /// The nearest value to `max` that is allowed. It is never 0, even if the bounds are wrong.
    pub(super) fn apply(self, max: u64) -> u64 {
        max.min(self.ceiling).max(self.floor).max(1)
    }
}
