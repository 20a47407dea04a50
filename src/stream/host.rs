//! A TCP connection or a UDP session, as the engine sees it.

use std::net::IpAddr;
use std::{fmt, iter};

use limit_traffic_config::{Expression, LogLevel};
use limit_traffic_core::Nanos;
use limit_traffic_engine::{Attempt, Host, NoMemory, RequestId};
use limit_traffic_nginx::{Pool, Stream};

use crate::address;
use crate::conf::{Compiled, OurModule};
use crate::runtime::{impl_copy_and_clock, nginx_level};
use crate::variables::Variable;

pub struct StreamHost<'r, M>(pub Stream<'r, M>);

impl_copy_and_clock!(StreamHost);

impl<'r, M: OurModule> Host<'r> for StreamHost<'r, M> {
    type Arena = Pool<'r>;

    fn arena(self) -> Pool<'r> {
        self.0.pool()
    }

    fn evaluate(self, expression: &Expression) -> Result<&'r [u8], NoMemory> {
        match &self.0.main_conf().loaded().templates[expression.id] {
            Compiled::Stream(template) => template.read(self.0).map_err(|_| NoMemory),
            Compiled::Http(_) => {
                address::foreign_key(expression, self.0.client(), self.0.server().merged.location(), self.arena())
            }
        }
    }

    fn address(self) -> Option<IpAddr> {
        self.0.client().address()
    }

    fn id(self) -> RequestId {
        RequestId::MAIN
    }

    fn token(self) -> u64 {
        self.0.id() as u64
    }

    fn attempts(self) -> impl Iterator<Item = Attempt> {
        iter::empty()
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

impl<'r, M: OurModule> StreamHost<'r, M> {
    /// `None` leaves the variable unset.
    pub fn read_variable(self, variable: &Variable) -> Result<Option<&'r [u8]>, NoMemory> {
        match variable {
            Variable::Address(lengths) => {
                address::network(self.0.client(), *lengths, self.0.server().merged.location(), self.arena()).map(Some)
            }
            Variable::Report(variable) => {
                let report = self.0.state().map(|session| session.report(self.arena())).transpose()?;
                report.unwrap_or_default().read(variable, self)
            }
            Variable::Llm(_) | Variable::Field(_) => Ok(None),
        }
    }
}
