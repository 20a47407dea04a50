//! The report as one page. It has no script and loads nothing, and its policy would let it do neither.

use html_escape::encode_safe as escaped;
use jiff::{SignedDuration, Timestamp};

use super::figures::{Hit, Report, ZoneReport};
use super::timeline::Timeline;
use crate::text::number;

const KINDS: [&str; 3] = ["passed", "delayed", "refused"];

pub fn html(report: &Report) -> String {
    let introduction = each(report.introduction(), |line| format!("<p>{}</p>", escaped(&line)));
    let caveats = each(report.caveats(), |caveat| {
        let (sentence, lines) = caveat.split_once('\n').unwrap_or((&caveat, ""));
        format!("<li>{}<pre>{}</pre></li>", escaped(sentence), escaped(lines))
    });
    let zones = each(&report.zones, |(name, zone)| zone_section(name, zone));
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>limit-traffic replay</title>
<style>
{}</style>
<header><h1>What these limits would have done</h1>{introduction}</header>
<ul class="caveats">{caveats}</ul>
{zones}</html>
"#,
        include_str!("page.css")
    )
}

fn each<T>(items: impl IntoIterator<Item = T>, write: impl Fn(T) -> String) -> String {
    items.into_iter().map(write).collect()
}

fn zone_section(name: &str, zone: &ZoneReport) -> String {
    let rows = each(zone.rows().iter().enumerate(), |(index, row)| {
        let tag = if index == 0 { "th" } else { "td" };
        format!("<tr>{}</tr>", each(row, |cell| format!("<{tag}>{}</{tag}>", escaped(cell))))
    });
    let hits = match &zone.worst_hit[..] {
        [] => String::new(),
        hits => {
            let headings =
                each(["worst hit", "refused", "delayed", "paths", "user agents"], |it| format!("<th>{it}</th>"));
            format!(
                "<div class=\"wide\"><table class=\"hits\"><tr>{headings}</tr>{}</table></div>",
                each(hits, hit_row)
            )
        }
    };
    format!(
        "<section><h2>{} <small>{}</small></h2><p>{}</p><div class=\"overview\"><table class=\"counts\">{rows}</table>{}</div>{hits}</section>\n",
        escaped(name),
        escaped(&zone.subject()),
        escaped(&zone.remarks()),
        chart(&zone.timeline),
    )
}

fn hit_row(hit: &Hit) -> String {
    let list = |texts: &[String]| each(texts, |text| format!("<div>{}</div>", escaped(text)));
    format!(
        "<tr><td>{}{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>",
        escaped(&hit.key),
        if hit.banned { " <b>banned</b>" } else { "" },
        number(hit.rejected),
        number(hit.delayed),
        list(&hit.paths),
        list(&hit.user_agents),
    )
}

/// A stacked bar for each step, which tells its figures when it is pointed at.
fn chart(timeline: &Timeline) -> String {
    let (count, seconds) = (timeline.steps.len(), timeline.step_seconds());
    let Some(highest) = timeline.steps.iter().map(|step| step.iter().sum::<u64>()).max() else { return String::new() };
    let time = |step: usize| {
        let moment = Timestamp::from_second((timeline.start + step as u64 * seconds) as i64).unwrap_or(Timestamp::MAX);
        moment.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
    };
    let bars = each(timeline.steps.iter().enumerate(), |(x, step)| {
        let told = each(KINDS.iter().zip(step), |(kind, count)| format!(", {} {kind}", number(*count)));
        let parts = each((0..KINDS.len()).filter(|kind| step[*kind] > 0), |kind| {
            let top = highest - step[..=kind].iter().sum::<u64>();
            format!(r#"<rect class="{}" x="{x}" y="{top}" width="1" height="{}"/>"#, KINDS[kind], step[kind])
        });
        format!("<g><title>{}{told}</title>{parts}</g>", time(x))
    });
    let legend = each(KINDS, |kind| format!("<span class=\"{kind}\">{kind}</span>"));
    format!(
        r#"<figure><figcaption><span>Up to {} requests in {:#}</span><span class="legend">{legend}</span></figcaption>
<svg role="img" aria-label="Requests over time" viewBox="0 0 {count} {highest}" preserveAspectRatio="none">{bars}</svg>
<div class="axis"><span>{}</span><span>{}</span></div></figure>"#,
        number(highest),
        SignedDuration::from_secs(seconds as i64),
        time(0),
        time(count),
    )
}
