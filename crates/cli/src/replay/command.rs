//! From the command line to the report.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::simulation::Simulation;
use super::tally::Tally;
use crate::arguments::Replay;
use crate::conf::{Outline, ScopeKind};
use crate::limits::{self, Limits, Omission};
use crate::log::{Format, OpenLogs};
use crate::report::{self, Report};
use crate::site::{Router, Servers, notes_on_redirects};
use crate::text::counted;
use crate::variables::{Compiler, Gap};

pub fn run(arguments: &Replay, out: &mut impl Write) -> Result<()> {
    let (files, input) = (&arguments.logs.files, Path::new("-"));
    if arguments.config == input && (files.is_empty() || files.iter().any(|file| file == input)) {
        bail!("the configuration and the log cannot both come from standard input");
    }
    let outline = Outline::load(&arguments.config)?;
    // A missing include may be why a zone is unknown.
    let mut limits =
        Limits::read(&outline).inspect_err(|_| outline.notes.iter().for_each(|note| eprintln!("{note}")))?;
    let mut logs = OpenLogs::open(&arguments.logs, &outline)?;
    let mut notes = [&outline.notes[..], &limits.notes].concat();
    let (router, not_replayed) = prepare(&outline, &mut limits, &logs.format, arguments.server.as_deref(), &mut notes)?;

    let zones = &limits.config.zones;
    let mut spread = Simulation::new(
        &limits,
        Tally::new(zones.len(), !arguments.verdicts || arguments.html.is_some(), arguments.verdicts),
    )?;
    let mut at_once = Simulation::new(&limits, Tally::new(zones.len(), false, false))?;
    let needs_worst_case = logs.has_whole_seconds;
    let log = logs.read(&router, |arrival| {
        spread.arrive(&arrival, arrival.time);
        if needs_worst_case {
            at_once.arrive(&arrival, arrival.time_at_once);
        }
    })?;
    at_once.finish();
    notes.extend(spread.finish().map(|(count, first)| {
        format!(
            "Variables had {} that a limit cannot use, for which nginx answers 500 or skips it. The first: {first}.",
            counted(count, "value")
        )
    }));

    let replayed = limits.locations.iter().flat_map(|location| &location.limits);
    let replayed: BTreeSet<usize> = replayed.map(|limit| limits.config.limits[limit.directive].zone).collect();
    let of_zone = |index: usize| {
        let worst_case = needs_worst_case.then(|| at_once.tally.counts(index));
        (
            zones[index].name.to_string(),
            report::ZoneReport { worst_case, ..spread.tally.report(index, &zones[index], &outline) },
        )
    };
    let zones = replayed.into_iter().map(of_zone).collect();
    let report =
        Report { log, total: spread.tally.total, zones, not_replayed, notes, lookahead: arguments.logs.lookahead };

    if let Some(path) = &arguments.html {
        fs::write(path, report::html(&report)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    match &spread.tally.verdicts {
        Some(verdicts) => verdicts.print(&report.log.lines, out)?,
        None if arguments.json => writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?,
        None => return Ok(out.write_all(report::text(&report).as_bytes())?),
    }
    // Whoever reads only the figures must still hear of what they lack.
    report.caveats().iter().for_each(|caveat| eprintln!("{caveat}"));
    Ok(())
}

/// Leaves out of `limits` what the log cannot show, and returns that.
fn prepare(
    outline: &Outline,
    limits: &mut Limits,
    format: &Format,
    server: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<(Router, Vec<Omission>)> {
    let mut compiler = Compiler::new(outline, format, true);
    let own_limits = |server| outline.inside(server).filter(|(index, _)| limits.scopes.contains(index)).count();
    let servers = Servers::new(outline, &mut compiler, server, |name| format.field(name).is_some(), own_limits)?;
    let unreachable = |scope: usize| {
        let mut outward = std::iter::successors(Some(scope), |scope| outline.scopes[*scope].parent);
        outward.find_map(|scope| match &outline.scopes[scope].kind {
            ScopeKind::Http => None,
            ScopeKind::Server => servers.gap(scope),
            ScopeKind::Location { .. } if !format.has_paths() => {
                Some(Gap("the log lacks $request, which has the path".into()))
            }
            ScopeKind::Location { pattern, .. } => pattern.starts_with(b"@").then(|| {
                Gap(format!("only \"try_files\" or \"error_page\" leads to {pattern}, and they cannot be followed"))
            }),
        })
    };
    let (not_replayed, inputs) = limits::leave_out(limits, &mut compiler, format, unreachable)?;
    if limits.config.limits.is_empty() && not_replayed.is_empty() {
        notes.push("The configuration has no limits. \"limit-traffic suggest\" proposes some.".into());
    } else {
        notes.extend(servers.note.clone());
        let unmerged = outline.scopes.iter().flat_map(|scope| scope.named("merge_slashes"));
        let unmerged = unmerged.filter(|directive| directive.arguments.iter().any(|word| word.is("off")));
        notes.extend(unmerged.map(|it| format!("The \"merge_slashes off\" in {} is not followed.", it.position)));
        notes.extend(notes_on_redirects(outline, &limits.config, &limits.locations));
    }
    Ok((Router::new(outline, limits, &inputs, (servers, compiler), notes)?, not_replayed))
}
