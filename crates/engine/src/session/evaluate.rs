//! From a stage's plan to a request's checks.

use std::cell::Cell;

use limit_traffic_config::{Expression, StageSet};
use limit_traffic_core::{Key, Mode};

use super::parameters::{Failed, Parameters};
use super::{match_rules, network_bans};
use crate::arena::{Arena, List};
use crate::backend::{KeyId, Terms};
use crate::check::RequestCheck;
use crate::host::Host;
use crate::names;
use crate::plan::{PlanEntry, StagePlan};

/// A key that has been evaluated and hashed.
#[derive(Clone, Copy)]
struct KnownKey<'r> {
    group: usize,
    text: &'r [u8],
    id: KeyId,
}

/// Evaluates one stage, for one request.
pub struct Evaluator<'r, H> {
    host: H,
    last_key: Option<KnownKey<'r>>,
}

impl<'r, H: Host<'r>> Evaluator<'r, H> {
    /// The key of `previous` need not be evaluated again.
    pub fn new(host: H, previous: Option<&RequestCheck<'r>>) -> Self {
        let known =
            |it: &RequestCheck<'r>| KnownKey { group: it.entry.key_group, text: it.text, id: it.reservation.id() };
        Self { host, last_key: previous.filter(|check| check.rule.is_none()).map(known) }
    }

    /// The checks of the entries that are not among the `applied`, to which they are added.
    #[inline(never)]
    pub fn checks(
        &mut self,
        stage: &'r StagePlan,
        applied: &Cell<StageSet>,
    ) -> Result<&'r mut [RequestCheck<'r>], Failed> {
        let (mut checks, before) = (self.host.arena().list(stage.entries.len())?, applied.get());
        for entry in stage.entries.iter().filter(|entry| !before.overlaps(entry.settings.stage_bit)) {
            let added = match &entry.key {
                Some(key) => self.add_check(entry, key, &mut checks),
                None => match_rules::add_checks(self.host, entry, &mut checks),
            };
            match added {
                Ok(true) => applied.set(applied.get() | entry.settings.ends),
                Err(failed) if matches!(Parameters { host: self.host, entry }.mode(), Ok(Mode::Enforce) | Err(_)) => {
                    return Err(failed);
                }
                // A dry run or a peek fails no request.
                Ok(false) | Err(Failed) => {}
            }
        }
        Ok(checks.into_slice())
    }

    /// `None` if it is empty.
    fn key(&mut self, entry: &PlanEntry, key: &Expression) -> Result<Option<KnownKey<'r>>, Failed> {
        let (group, zone) = (entry.key_group, &entry.zone);
        if let Some(known) = self.last_key.filter(|known| known.group == group) {
            return Ok(Some(known));
        }
        let text = names::spelling(&zone.config, self.host.evaluate(key)?, self.host.arena())?;
        if text.is_empty() {
            return Ok(None);
        }
        Ok(Some(*self.last_key.insert(KnownKey { group, text, id: zone.backend.identify(text) })))
    }

    /// False if the key is empty or the limit is `off`.
    fn add_check(
        &mut self,
        entry: &'r PlanEntry,
        key: &Expression,
        checks: &mut List<RequestCheck<'r>, H::Arena>,
    ) -> Result<bool, Failed> {
        let (host, backend) = (self.host, &entry.zone.backend);
        let Some(KnownKey { text, id, .. }) = self.key(entry, key)? else {
            return Ok(false);
        };
        let terms = match &entry.terms {
            Some(terms) => terms,
            None => match variable_terms(host, entry, id.key)? {
                Some(terms) => terms,
                None => return Ok(false),
            },
        };
        let mut reservation = backend.reserve(terms, id, host.arena(), &host)?;
        if let Some(ban) = network_bans::covering(host, entry, text).filter(|_| terms.mode != Mode::Peek) {
            reservation.ban(ban);
        }
        if reservation.is_banned() || !entry.is_ban() {
            checks.push(RequestCheck { reservation, entry, text, rule: None })?;
        }
        Ok(true)
    }
}

/// `None` if the limit is `off`.
fn variable_terms<'r>(host: impl Host<'r>, entry: &PlanEntry, key: Key) -> Result<Option<&'r Terms>, Failed> {
    let parameters = Parameters { host, entry };
    let mode = parameters.mode()?;
    let terms = match parameters.limit(key, mode)? {
        Some(limit) => Terms { limit, cost: parameters.cost()?, mode },
        None if entry.is_ban() => Terms::without_limit(mode),
        None => return Ok(None),
    };
    Ok(Some(host.arena().keep(terms)?))
}
