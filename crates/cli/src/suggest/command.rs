//! From the command line to the suggestion. All that is printed is valid in nginx's configuration.

use std::io::Write;

use anyhow::{Result, anyhow, bail};
use limit_traffic_config::Word;
use limit_traffic_core::Rate;

use super::advice::Advice;
use super::keys::Keys;
use super::needs::{Client, Needs};
use crate::arguments::Suggest;
use crate::conf::Outline;
use crate::log::OpenLogs;
use crate::text::shown_key;
use crate::variables::{Compiler, Resolver};

/// Stock nginx can write each of these too.
const LADDER: [&str; 11] =
    ["6r/m", "15r/m", "30r/m", "1r/s", "2r/s", "5r/s", "10r/s", "20r/s", "50r/s", "100r/s", "500r/s"];

fn check_that_directives_can_be_printed(Suggest { key, rate, stock, .. }: &Suggest) -> Result<()> {
    let is_stocks =
        |rate: &str| rate.strip_suffix("r/s").or(rate.strip_suffix("r/m")).is_some_and(|it| it.parse::<u64>().is_ok());
    match rate {
        _ if !key.contains('$') => {
            bail!("the key \"{key}\" has no variable, so all clients would be one; in a shell, quote it as '$name'")
        }
        _ if *stock && key.contains("limit_traffic_") => bail!("stock nginx does not have the variable in \"{key}\""),
        Some((rate, _)) if *stock && !is_stocks(rate) => {
            bail!("stock nginx takes a whole number of r/s or r/m, and not {rate}")
        }
        _ => Ok(()),
    }
}

pub fn run(arguments: &Suggest, out: &mut impl Write) -> Result<()> {
    check_that_directives_can_be_printed(arguments)?;
    let outline = arguments.config.as_deref().map_or_else(|| Ok(Outline::empty()), Outline::load)?;
    let mut logs = OpenLogs::open(&arguments.logs, &outline)?;
    let (mut compiler, key) = (Compiler::new(&outline, &logs.format, false), Word::new(&arguments.key));
    let template = compiler.template(&key).map_err(|gap| anyhow!("cannot use the key {key}: {}", gap.0))?;
    if arguments.path.is_some() && !logs.format.has_paths() {
        bail!("cannot use --path: the log lacks $request");
    }
    let (path, (numbers, next_number)) = (arguments.path.clone().unwrap_or_default().into(), Default::default());
    let keys = Keys { variables: compiler.finish(), key: template, path, numbers, next_number };

    let mut rates: Vec<(&str, Rate)> = LADDER.iter().map(|rate| Ok((*rate, rate.parse()?))).collect::<Result<_>>()?;
    rates.extend(
        arguments.rate.as_ref().map(|(text, rate)| (&**text, *rate)).filter(|(text, _)| !LADDER.contains(text)),
    );
    let needs = || Needs::new(rates.iter().map(|(_, rate)| *rate));
    let (mut readings, mut clients) = (vec![needs()], Vec::<Client>::new());
    readings.extend(logs.has_whole_seconds.then(needs));
    let log = logs.read(&keys, |arrival| {
        let Some(client) = arrival.entry.own.map(|number| number as usize) else { return };
        clients.resize_with(clients.len().max(client + 1), Client::default);
        clients[client].add(arrival.entry.agent.of(&arrival.batch.text));
        readings.iter_mut().zip([arrival.time, arrival.time_at_once]).for_each(|(needs, time)| needs.add(client, time));
    })?;
    if clients.is_empty() {
        let path = arguments.path.as_ref().map(|path| format!(" for a path that starts with {path}"));
        bail!("the log has no request with a value of {key}{}", path.unwrap_or_default());
    }

    let mut texts = vec![Box::default(); clients.len().max(keys.numbers.len())];
    keys.numbers.into_iter().for_each(|(text, number)| texts[number as usize] = text);
    let advice = Advice {
        arguments,
        rates: rates.iter().map(|(text, _)| *text).collect(),
        clients: &clients,
        readings: &readings,
    };
    let has_binary_address = outline.may_give_binary_address(&key);
    let (comments, directives) = advice.lines(|client| shown_key(&texts[client], has_binary_address));
    let notes = [outline.notes, log.notes(arguments.logs.lookahead)].concat();
    let comments = [vec![log.headline()], notes, vec![String::new()], comments].concat().join("\n");
    comments.lines().try_for_each(|line| writeln!(out, "{}", format!("# {line}").trim_end()))?;
    Ok(writeln!(out, "\n{}", directives.join("\n"))?)
}
