//! Reading a request's body, before the limits that depend on it.

use limit_traffic_config::{BodyConfig, LogLevel};

use super::state::{Session, State};
use crate::arena::Arena;
use crate::bodies::{Bodies, BodyFault, RequestScan};
use crate::engine::Engine;
use crate::host::Host;

impl<'r> Session<'r> {
    /// False for the error page of a refusal, and after a redirect from a location that has read the same.
    pub fn wants_bodies(&self, config: &BodyConfig) -> bool {
        self.state.get() == State::Open && self.bodies.get().is_none_or(|bodies| bodies.config != config)
    }

    /// Scans the client's body, if there is one, and prepares to scan the response's. A fault ends the request's limits.
    pub fn read_bodies(
        &self,
        host: impl Host<'r>,
        config: &'r BodyConfig,
        body: Result<Option<&mut dyn RequestScan>, BodyFault>,
    ) -> Result<(), BodyFault> {
        let read = || {
            let bodies = Bodies::read_request(config, self.bodies.get(), body?, host.arena())?;
            self.set_bodies(host.arena().keep(bodies)?).read_prices(host)
        };
        read().inspect_err(|fault| {
            // Like nginx's own lines about a client's mistakes, it is at the level `info`.
            host.log(LogLevel::Info, format_args!("{fault}"));
            self.close(host.id());
        })
    }

    /// `None` if no location of the request reads bodies.
    pub fn bodies(&self) -> Option<&'r Bodies<'r>> {
        self.bodies.get()
    }

    /// Counts an LLM call that no limit has refused. Call it before [`finish`](Self::finish).
    pub fn count_llm_call(&self, host: impl Host<'r>, engine: &Engine) {
        let bill = self.bodies.get().filter(|_| self.state.get() == State::Open).and_then(|bodies| bodies.bill(host));
        if let Some(((source, _), calls)) = bill.zip(engine.llm_calls.borrow().as_ref()) {
            calls.count(engine.runtime.worker_number(), source);
        }
    }
}
