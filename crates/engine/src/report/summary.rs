//! A session's decisions, and what follows from all of them together.

use limit_traffic_config::Headers;
use limit_traffic_core::internal::{Decidable, Limit};
use limit_traffic_core::{Clock, Mode, Verdict};

use super::figures::Figures;
use crate::decision::Decision;
use crate::host::RequestId;
use crate::turn::Turn;

/// What has been decided about a request so far.
#[derive(Clone, Copy, Default)]
pub struct Report<'r> {
    latest: Option<&'r Decision<'r>>,
    latest_turn: Option<&'r Turn<'r>>,
    pub(super) is_refused: bool,
}

impl<'r> Report<'r> {
    pub(crate) fn new(latest: Option<&'r Decision<'r>>, latest_turn: Option<&'r Turn<'r>>, is_refused: bool) -> Self {
        Self { latest, latest_turn, is_refused }
    }

    /// Newest first.
    pub(super) fn decisions(self) -> impl Iterator<Item = &'r Decision<'r>> + Clone {
        Decision::chain(self.latest)
    }

    /// Newest first.
    pub(super) fn turns(self) -> impl Iterator<Item = &'r Turn<'r>> {
        Turn::chain(self.latest_turn)
    }

    /// The decisions about the client's own request. The client is told nothing of a subrequest's.
    pub(super) fn main_decisions(self) -> impl Iterator<Item = &'r Decision<'r>> + Clone {
        self.decisions().filter(|decision| decision.request == RequestId::MAIN)
    }

    /// The setting is that of the location whose limits applied last, not of an error page's.
    pub(super) fn headers(self) -> Option<&'r Headers> {
        self.main_decisions().next().map(|decision| &decision.stage.headers)
    }

    /// Whole seconds until a refused request could pass.
    pub(super) fn retry_after(self) -> Option<u64> {
        self.main_decisions().find_map(|decision| match decision.verdict() {
            Verdict::Refuse { retry, .. } => Some(retry?.ceil_secs().max(1)),
            _ => None,
        })
    }

    /// The figures of the refusing limit, else of the quota with the fewest units left, else of such a rate.
    pub(super) fn headline(self, clock: &dyn Clock) -> Option<Figures> {
        let mut best: Option<((bool, u64), Figures)> = None;
        for decision in self.main_decisions() {
            for check in decision.checks {
                let figures = Figures::of(decision, check, clock);
                if check.mode() == Mode::Enforce && check.refuses() {
                    return figures;
                }
                let Some(figures) = figures.filter(|figures| figures.allowance.window.is_some()) else { continue };
                let rank = (matches!(check.limit(), Limit::Rate(_)), figures.allowance.remaining);
                if best.is_none_or(|(best, _)| rank < best) {
                    best = Some((rank, figures));
                }
            }
        }
        best.map(|(_, figures)| figures)
    }
}
