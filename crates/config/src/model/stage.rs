//! The decisions that a request can go through, and which of them it has had.

use std::ops::BitOr;

use super::ZoneKind;

/// A point in a request's life at which limits apply together, in order.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Stage {
    /// A connection has been accepted, and has no request yet.
    Accept,
    Rewrite,
    Access,
    /// Still in the access phase: conn limits in stock's spelling, which keep stock's order.
    AfterWait,
    /// In `stream`, this is `phase=preread`.
    PreContent,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: [Self; 5] = [Self::Accept, Self::Rewrite, Self::Access, Self::AfterWait, Self::PreContent];

    /// The stage that names its phase.
    pub fn phase(self) -> Self {
        if self == Self::AfterWait { Self::Access } else { self }
    }
}

/// Pairs of a stage and a kind of zone. Each pair applies to a request once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StageSet(u64);

const _: () = assert!(Stage::ALL.len() * ZoneKind::ALL.len() <= u64::BITS as usize, "each pair needs a bit");

impl StageSet {
    /// Every pair.
    pub const ALL: Self = Self(u64::MAX);

    /// The set of just this pair of stage and kind.
    pub fn of(stage: Stage, kind: ZoneKind) -> Self {
        Self(1 << (stage as usize * ZoneKind::ALL.len() + kind as usize))
    }

    /// Whether the two have a pair in common.
    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for StageSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
