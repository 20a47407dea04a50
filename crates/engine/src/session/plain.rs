//! Deciding by the local backend's fast path. A banned client is left to the general one.

use std::{iter, slice};

use limit_traffic_core::internal::{Ban, Decidable};
use limit_traffic_core::{Admission, Key};

use super::network_bans;
use super::parameters::Failed;
use super::progress::Progress;
use super::state::Session;
use crate::arena::Arena;
use crate::check::RequestCheck;
use crate::decision::LoneDecision;
use crate::host::Host;
use crate::plan::{PlainStage, Plan, PlanEntry, StagePlan};

impl<'r> Session<'r> {
    /// Decides a phase that has one limit, for a new session. `None` leaves that to the general path.
    #[inline(always)]
    pub(super) fn admit_alone(
        &self,
        host: impl Host<'r>,
        plan: &'r Plan,
        stage: &'r StagePlan,
        plain: &'r PlainStage,
    ) -> Option<Progress> {
        let text = host.evaluate(&plain.key).ok()?;
        if text.is_empty() {
            return Some(Progress::Continue);
        }
        let key = plain.first.key(text);
        if plain.first.may_have_bans(&host) && is_banned(host, &stage.entries[0], text, key) {
            return None;
        }
        let place = host.arena().reserve().ok()?;
        let outcome = plain.first.commit(key, &host);
        let lone = place.write(LoneDecision { stage, request: host.id(), made_at: host.recent(), text, key, outcome });
        self.applied.set(plain.ends);
        if outcome.ruling.passes() && plain.needs_no_follow_up {
            self.lone.set(Some(lone));
            return Some(Progress::Continue);
        }
        Some(self.follow_up(host, plan, plain, lone))
    }

    /// Acts on a lone decision that is more than a pass.
    #[inline(never)]
    fn follow_up(
        &self,
        host: impl Host<'r>,
        plan: &'r Plan,
        plain: &PlainStage,
        lone: &'r LoneDecision<'r>,
    ) -> Progress {
        let (stage, settings) = (lone.stage, &lone.stage.entries[0].settings);
        let is_refused = matches!(lone.outcome.ruling, Admission::Refuse(_));
        if is_refused && plain.needs_no_follow_up && !stage.may_ban && !host.logs(settings.log_level) {
            self.lone.set(Some(lone));
            self.close(lone.request);
            return Progress::Refuse(settings.status);
        }
        let (Ok(place), Ok(check)) = (host.arena().reserve(), host.arena().reserve()) else {
            lone.check().revoke(&host);
            return self.fail(lone.request);
        };
        self.conclude(place, host, plan, stage, slice::from_mut(check.write(lone.check())))
    }

    /// The charged checks of a stage, if all its limits admit the request. Otherwise nothing is charged.
    /// `previous` is a check whose key may be this stage's.
    pub(super) fn charge_plain(
        &self,
        host: impl Host<'r>,
        stage: &'r StagePlan,
        plain: &'r PlainStage,
        previous: Option<&RequestCheck<'r>>,
    ) -> Result<Option<&'r mut [RequestCheck<'r>]>, Failed> {
        if self.applied.get().overlaps(plain.stage_bits) {
            return Ok(None);
        }
        let (text, key) = match previous.filter(|check| check.entry.key_group == plain.key_group) {
            Some(check) => (check.text, check.reservation.key),
            None => match host.evaluate(&plain.key)? {
                [] => return Ok(Some(&mut [])),
                text => (text, plain.first.key(text)),
            },
        };
        let limits = iter::once(&plain.first).chain(&plain.others).zip(&stage.entries);
        // The first limit is not checked ahead, since nothing has been charged if its commit refuses.
        if limits.into_iter().any(|(limit, entry)| limit.may_have_bans(&host) && is_banned(host, entry, text, key))
            || plain.others.iter().any(|limit| !limit.admits(key, &host))
        {
            return Ok(None);
        }
        let mut checks = host.arena().list(stage.entries.len())?;
        for (index, entry) in stage.entries.iter().enumerate() {
            let limit = plain.others.get(index.wrapping_sub(1)).unwrap_or(&plain.first);
            let outcome = limit.commit(key, &host);
            if !outcome.ruling.admits() {
                checks.into_slice().iter_mut().for_each(|check: &mut RequestCheck<'r>| check.revoke(&host));
                return Ok(None);
            }
            checks.push(RequestCheck { reservation: limit.reservation(key, outcome), entry, text, rule: None })?;
        }
        self.applied.set(self.applied.get() | plain.ends);
        Ok(Some(checks.into_slice()))
    }
}

#[inline(never)]
fn is_banned<'r>(host: impl Host<'r>, entry: &PlanEntry, text: &[u8], key: Key) -> bool {
    let local = entry.zone.backend.local();
    Ban::prefetch(&local.counts, key);
    network_bans::covering(host, entry, text).is_some() || local.ban_of(key).is_some()
}
