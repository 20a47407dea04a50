//! What one limiter says about one request.

use crate::{Full, Nanos};

/// When a refused request could pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Retry {
    /// It depends on other requests.
    Unknown,
    /// After this long, if nothing else is charged.
    After(Nanos),
    /// It costs more than the limit.
    Never,
}

/// A limiter's answer to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
// A tag of its own is cheaper to test than one in a niche.
#[repr(u64)]
pub enum Admission {
    /// Go on, after this wait.
    Admit(Nanos),
    /// Over the limit.
    Refuse(Retry),
    /// The key is banned, and could pass after this long.
    Banned(Nanos),
    /// The key is new and the table has no room. Its [`OnFull`](crate::OnFull) decides.
    Full,
    /// For the module: no limiter decided, since a store did not answer or a rule has no limits.
    #[doc(hidden)]
    Unanswered { refuses: bool },
}

impl Admission {
    /// Go on at once.
    pub const PASS: Self = Self::Admit(Nanos::ZERO);

    /// Whether this is [`Admit`](Self::Admit).
    #[inline]
    pub fn admits(self) -> bool {
        matches!(self, Self::Admit(_))
    }

    pub(crate) fn retry(self) -> Retry {
        match self {
            Self::Refuse(retry) => retry,
            Self::Banned(retry) => Retry::After(retry),
            Self::Admit(_) | Self::Full | Self::Unanswered { .. } => Retry::Unknown,
        }
    }

    /// Whether it neither refuses nor delays.
    #[doc(hidden)]
    #[inline]
    pub fn passes(self) -> bool {
        matches!(self, Self::Admit(Nanos::ZERO))
    }
}

/// What a key had used before the request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Units in the current window, or requests in progress.
    pub count: u64,
    /// Until the window ends, the debt of a rate is paid, or a `log` next makes room.
    pub ends_in: Nanos,
    /// Units in the window before, for a sliding quota.
    pub earlier: u64,
}

/// What was charged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Receipt {
    /// How many units. To refund a part, undo a copy with fewer.
    pub units: u64,
    /// The limiter's own note, by which it knows the window or slot again.
    pub mark: u64,
}

impl Receipt {
    /// Whether nothing was charged.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.units == 0
    }
}

/// A limiter's answer, the usage that it was based on, and the charge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The answer.
    pub ruling: Admission,
    /// What it was based on.
    pub usage: Usage,
    /// Empty unless a commit charged something.
    pub receipt: Receipt,
}

impl Outcome {
    #[inline]
    pub(crate) fn uncharged(self) -> Self {
        Self { receipt: Receipt::default(), ..self }
    }
}

impl From<Admission> for Outcome {
    #[inline]
    fn from(admission: Admission) -> Self {
        Self { ruling: admission, usage: Usage::default(), receipt: Receipt::default() }
    }
}

impl From<Full> for Outcome {
    fn from(_: Full) -> Self {
        Admission::Full.into()
    }
}

/// What a key may still spend, as response headers tell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    /// Units that an idle key can spend at once.
    pub limit: u64,
    /// Units that this key can spend at once.
    pub remaining: u64,
    /// Until the window ends or the debt is paid.
    pub reset: Option<Nanos>,
    /// The time that `limit` is for.
    pub window: Option<Nanos>,
}
