//! An HTTP request, as the engine sees it.

use std::fmt;
use std::net::IpAddr;

use limit_traffic_config::{Expression, Location, LogLevel};
use limit_traffic_core::Nanos;
use limit_traffic_engine::{Attempt, Host, NoMemory, RequestId};
use limit_traffic_nginx::{Pool, Request, UpstreamTry};

use crate::address;
use crate::conf::{Compiled, OurModule};
use crate::runtime::{impl_copy_and_clock, nginx_level};
use crate::variables::Variable;

pub struct HttpHost<'r, M>(pub Request<'r, M>);

impl_copy_and_clock!(HttpHost);

impl<'r, M: OurModule> Host<'r> for HttpHost<'r, M> {
    type Arena = Pool<'r>;

    fn arena(self) -> Pool<'r> {
        self.0.pool()
    }

    #[inline(always)]
    fn evaluate(self, expression: &Expression) -> Result<&'r [u8], NoMemory> {
        let text = match &self.0.main_conf().loaded().templates[expression.id] {
            Compiled::Http(template) => template.read(self.0).map_err(|_| NoMemory)?,
            Compiled::Stream(_) => address::foreign_key(expression, self.0.client(), self.location(), self.arena())?,
        };
        #[cfg(feature = "panic-test")]
        assert!(text != b"panic", "a test asked for a panic");
        Ok(text)
    }

    fn address(self) -> Option<IpAddr> {
        self.0.client().address()
    }

    fn id(self) -> RequestId {
        if self.0.is_main() { RequestId::MAIN } else { RequestId(self.0.id()) }
    }

    fn token(self) -> u64 {
        self.0.id() as u64
    }

    fn attempts(self) -> impl Iterator<Item = Attempt> {
        self.0.upstream_tries().map(|attempt| match attempt {
            UpstreamTry::Server(0) => Attempt::Unanswered,
            UpstreamTry::Server(status) => Attempt::Answered(status),
            UpstreamTry::NoServer => Attempt::Cached,
        })
    }

    fn age(self) -> Nanos {
        Nanos::from_millis(self.0.age())
    }

    fn logs(self, level: LogLevel) -> bool {
        self.0.log().takes(nginx_level(level))
    }

    fn log(self, level: LogLevel, message: fmt::Arguments<'_>) {
        self.0.log().write(nginx_level(level), message);
    }
}

impl<'r, M: OurModule> HttpHost<'r, M> {
    /// `None` leaves the variable unset.
    pub fn read_variable(self, variable: &Variable) -> Result<Option<&'r [u8]>, NoMemory> {
        let bodies = || self.0.state().and_then(|session| session.bodies());
        match variable {
            Variable::Llm(variable) => bodies().map_or(Ok(None), |bodies| bodies.llm_variable(*variable, self)),
            Variable::Field(name) => bodies().map_or(Ok(None), |bodies| bodies.field(name, self.arena())),
            Variable::Address(lengths) => {
                address::network(self.0.client(), *lengths, self.location(), self.arena()).map(Some)
            }
            Variable::Report(variable) => {
                let report = self.0.state().map(|session| session.report(self.arena())).transpose()?;
                report.unwrap_or_default().read(variable, self)
            }
        }
    }

    fn location(self) -> &'r Location {
        self.0.location().merged.location()
    }
}
