//! Applying a location's bandwidth limits to a response.

use limit_traffic_core::Mode;
use limit_traffic_core::internal::Bandwidth;
use limit_traffic_core::internal::parameters::BANDWIDTH;

use super::parameters::{Failed, Parameters};
use super::state::Session;
use crate::arena::Arena;
use crate::host::Host;
use crate::names;
use crate::pacer::{Pacer, Share};
use crate::plan::{Plan, PlanEntry};

impl<'r> Session<'r> {
    /// The client's response is about to begin, in the location of `plan`. `length` is its body's, if that is known.
    /// A second call does nothing.
    pub fn start_pacing(&self, host: impl Host<'r>, plan: &'r Plan, length: Option<u64>) {
        let start = || -> Result<(), Failed> {
            let mut shares = host.arena().list(plan.bandwidths.len())?;
            for entry in &plan.bandwidths {
                share(host, entry)?.map(|share| shares.push(share)).transpose()?;
            }
            if let Some(pacer) = Pacer::new(shares.into_slice(), length) {
                self.pacer.set(Some(host.arena().keep(pacer)?));
                self.holds_anything.set(true);
            }
            Ok(())
        };
        if self.pacer.get().is_none() {
            // nginx has logged that memory ran out, and the response will hardly get far.
            _ = start();
        }
    }

    /// `None` if the response is not paced.
    pub fn pacer(&self) -> Option<&'r Pacer<'r>> {
        self.pacer.get()
    }
}

/// `None` if the key is empty or the rate is `off`.
fn share<'r>(host: impl Host<'r>, entry: &'r PlanEntry) -> Result<Option<Share<'r>>, Failed> {
    let Some(key) = &entry.key else { return Ok(None) };
    let text = names::spelling(&entry.zone.config, host.evaluate(key)?, host.arena())?;
    if text.is_empty() {
        return Ok(None);
    }
    let parameters = Parameters { host, entry };
    let is_enforced = parameters.mode()? == Mode::Enforce;
    let bandwidth = match parameters.bandwidth() {
        Ok(bandwidth) => bandwidth,
        Err(Failed) if !is_enforced => None,
        // It is too late for a 500, and a gap in a `map` must not lift the limit.
        Err(Failed) => Some(Bandwidth::new(*BANDWIDTH.start(), 0)),
    };
    let id = entry.zone.backend.identify(text);
    Ok(bandwidth.map(|bandwidth| Share { entry, is_enforced, bandwidth, id, text, waited: Default::default() }))
}
