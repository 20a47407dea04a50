//! `limit-traffic`: what limits would have done to an access log, and which limits would fit it.
//!
//! `conf` reads nginx's configuration, and `log` its logs. `variables` and `site` do for a line what nginx did for the
//! request, on all cores. `replay` then gives the requests to the module's own engine, in order of arrival.

#![forbid(unsafe_code)]

mod arguments;
mod check;
mod conf;
mod limits;
mod log;
mod replay;
mod report;
mod site;
mod suggest;
mod text;
mod variables;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::arguments::{Arguments, Command};

fn run(command: Command) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match command {
        Command::Replay(arguments) => replay::run(&arguments, &mut out),
        Command::Suggest(arguments) => suggest::run(&arguments, &mut out),
        Command::Check(arguments) => check::run(&arguments, &mut out),
    }?;
    Ok(out.flush()?)
}

fn main() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads the output, such as `head`, has had enough.
        Err(error) if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("limit-traffic: {error:#}");
            ExitCode::FAILURE
        }
    }
}
