//! Reads a rules file as the module would, and prints each rule in our own format.
//!
//!     cargo run -p limit-traffic-rules --example check -- FILE ATTRIBUTE...

use std::error::Error;
use std::io::{Write, stdout};
use std::process::ExitCode;
use std::{env, fs};

use limit_traffic_rules::Rules;

fn check(arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let [file, attributes @ ..] = arguments else { return Err("usage: check FILE ATTRIBUTE...".into()) };
    let text = fs::read(file).map_err(|error| format!("cannot read {file:?} ({error})"))?;
    for rule in Rules::parse(&text, attributes)?.all() {
        writeln!(stdout(), "{}", rule.json)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match check(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
