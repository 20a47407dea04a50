//! The command line.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use limit_traffic_core::{Period, Rate};

/// Chooses nginx's rate limits from an access log. It needs no nginx.
#[derive(Parser)]
#[command(name = "limit-traffic", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

const EXAMPLES: &str = "\
Examples:
  limit-traffic suggest /var/log/nginx/access.log*
  limit-traffic replay -c /etc/nginx/nginx.conf /var/log/nginx/access.log*
  limit-traffic check plans.json user tier

The exit status is 0 after a result, 1 if a file cannot be used, and 2 for a mistake on the command line.";

#[derive(Subcommand)]
pub enum Command {
    /// Shows what a configuration's limits would have done to the requests in a log
    #[command(after_help = "\
Examples:
  limit-traffic replay -c /etc/nginx/nginx.conf /var/log/nginx/access.log*
  nginx -T | limit-traffic replay -c - --html report.html access.log
  limit-traffic replay -c site.conf --format '$remote_addr $msec \"$request\"' --json < access.log
  limit-traffic replay -c nginx.conf --verdicts access.log | paste - access.log | grep ^REJECTED")]
    Replay(Replay),
    /// Shows which rate limits the traffic in a log would fit, as directives to paste
    #[command(after_help = "\
Examples:
  limit-traffic suggest /var/log/nginx/access.log*
  limit-traffic suggest --path /login --rate 10r/m --stock access.log
  limit-traffic suggest --key '$remote_user' --spare 99 access.log > limits.conf")]
    Suggest(Suggest),
    /// Checks a rules file, and prints each rule as it is understood
    #[command(after_help = "Example:\n  limit-traffic check plans.json user tier")]
    Check(Check),
}

#[derive(Args)]
pub struct Logs {
    /// Access logs, plain or gzipped, in any order; standard input if there is none, or for "-"
    #[arg(value_name = "LOG")]
    pub files: Vec<PathBuf>,
    /// The name of a log_format, or its text [default: what fits of combined, vhost_combined, common, JSON and the configuration's]
    #[arg(long, value_name = "NAME|TEXT")]
    pub format: Option<String>,
    /// How far lines may be out of order, and so the longest request that is put where it arrived
    #[arg(long, value_name = "TIME", default_value = "90s")]
    pub lookahead: Period,
}

#[derive(Args)]
pub struct Replay {
    /// nginx's configuration, a part of one, or the output of `nginx -T`; "-" is standard input
    #[arg(short, long, value_name = "FILE")]
    pub config: PathBuf,
    /// The host that all requests were for, if the log does not say
    #[arg(long, value_name = "NAME")]
    pub server: Option<String>,
    /// Prints the report as JSON
    #[arg(long, conflicts_with = "verdicts")]
    pub json: bool,
    /// Prints $limit_traffic_status for each line of the logs, in place of the report
    #[arg(long)]
    pub verdicts: bool,
    /// Also writes the report to one self-contained page, with a timeline
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub logs: Logs,
}

#[derive(Args)]
pub struct Suggest {
    /// What makes one client, as in a zone's key
    #[arg(long, value_name = "TEXT", default_value = "$binary_remote_addr")]
    pub key: String,
    /// Looks only at the requests whose path starts so
    #[arg(long, value_name = "PREFIX", value_parser = NonEmptyStringValueParser::new())]
    pub path: Option<String>,
    /// The rate to print directives for [default: the lowest that needs a modest burst]
    #[arg(long, value_parser = rate_as_written)]
    pub rate: Option<(String, Rate)>,
    /// The percentage of clients that the directives must spare [default: 99.9, or 99 for under 1,000 clients]
    #[arg(long, value_name = "PERCENT")]
    pub spare: Option<Share>,
    /// Prints stock nginx's directives, which need no module
    #[arg(long)]
    pub stock: bool,
    /// A configuration that has the log's format, or a map that the key uses
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub logs: Logs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Share {
    #[value(name = "99")]
    AllButOneInAHundred,
    #[value(name = "99.9")]
    AllButOneInAThousand,
}

#[derive(Args)]
pub struct Check {
    /// The rules file
    pub file: PathBuf,
    /// The attributes that its zone declares
    #[arg(value_name = "ATTRIBUTE")]
    pub attributes: Vec<String>,
}

fn rate_as_written(text: &str) -> Result<(String, Rate), limit_traffic_core::ParameterError> {
    Ok((text.into(), text.parse()?))
}
