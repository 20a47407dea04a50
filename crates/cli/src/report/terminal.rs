//! The report as text.

use super::figures::{Hit, Report, ZoneReport};
use crate::text::{number, table};

pub fn text(report: &Report) -> String {
    let zones = report.zones.iter().map(|(name, zone)| zone_lines(name, zone));
    let caveats = report.caveats().iter().map(|caveat| caveat.replace('\n', "\n    ")).collect();
    let parts = [report.introduction()].into_iter().chain(zones).chain([caveats]);
    parts.filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

fn zone_lines(name: &str, zone: &ZoneReport) -> Vec<String> {
    let heading = (!zone.worst_hit.is_empty()).then(|| "Worst hit:".into());
    let body = table(&zone.rows())
        .into_iter()
        .chain([zone.remarks()])
        .chain(heading)
        .chain(zone.worst_hit.iter().flat_map(hit_lines));
    [format!("Zone \"{name}\" ({})", zone.subject())].into_iter().chain(body.map(|line| format!("  {line}"))).collect()
}

fn hit_lines(hit: &Hit) -> Vec<String> {
    let ban = if hit.banned { ", banned" } else { "" };
    let mut lines =
        vec![format!("  {}: {} refused, {} delayed{ban}", hit.key, number(hit.rejected), number(hit.delayed))];
    lines.extend((!hit.paths.is_empty()).then(|| format!("      {}", hit.paths.join("  "))));
    lines.extend(hit.user_agents.iter().map(|agent| format!("      {agent}")));
    lines
}
