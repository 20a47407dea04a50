//! Which format the logs have.

use std::cmp::Reverse;
use std::net::IpAddr;

use anyhow::{Result, bail};

use super::format::Format;
use super::json_layout::JsonLayout;
use super::line::{Flaw, LineReader};
use crate::conf::Outline;
use crate::text::shown;

/// The format that `--format` names, or else the one that fits the `sample` of lines best.
pub fn choose(wanted: Option<&str>, outline: &Outline, sample: &[&[u8]]) -> Result<Format> {
    let [combined, with_host, common] = Format::built_in();
    let mut formats: Vec<_> = [combined].into_iter().chain(declared(outline)).chain([with_host, common]).collect();
    let names = formats.iter().map(|format| &*format.name).collect::<Vec<_>>().join(", ");
    let by_names = sample.iter().find_map(|line| JsonLayout::format_of(line));
    formats.extend(by_names.map(|text| Format::new("json", text.as_bytes(), true)));
    let format = match wanted {
        Some(text) if text.contains('$') => Format::new("given", text.as_bytes(), true),
        Some(name) => match formats.into_iter().find(|format| format.name == name) {
            Some(format) => format,
            None => bail!("there is no log_format \"{name}\": give the text of one, or one of these names: {names}"),
        },
        None => best_fit(formats, sample)?,
    };
    if format.known.time.is_none() {
        bail!("the log's format has no time: it needs $msec, $time_iso8601 or $time_local");
    }
    Ok(format)
}

fn declared(outline: &Outline) -> impl Iterator<Item = Format> {
    outline.http().named("log_format").filter_map(|directive| {
        let (name, words) = directive.arguments.split_first()?;
        let escape = words.first().filter(|word| word.starts_with(b"escape="));
        let text: Vec<u8> =
            words[usize::from(escape.is_some())..].iter().flat_map(|word| word.iter().copied()).collect();
        Some(Format::new(&name.to_string(), &text, escape.is_none_or(|word| !word.is("escape=none"))))
    })
}

/// Of the formats that most lines have, the one that tells the most.
fn best_fit(formats: Vec<Format>, sample: &[&[u8]]) -> Result<Format> {
    // A user's name may have spaces, so only the address shows that `combined` has a host before it.
    let score = |format: Format| {
        let (mut reader, client) = (LineReader::new(&format), format.field("remote_addr"));
        let is_address = |text: &[u8]| str::from_utf8(text).is_ok_and(|text| text.parse::<IpAddr>().is_ok());
        let (mut count, mut has_addresses) = (0, false);
        for line in sample {
            let line = reader.read(line);
            count += usize::from(matches!(line, Ok(_) | Err(Flaw::NoRequest)));
            has_addresses |= line.is_ok_and(|line| client.is_none_or(|field| is_address(line.field(field))));
        }
        (count, has_addresses, format)
    };
    let scored: Vec<_> = formats.into_iter().map(score).collect();
    let most = scored.iter().map(|(count, ..)| *count).max().unwrap_or(0);
    if let Some(first) = sample.first().filter(|_| most == 0) {
        bail!("the log is in no known format, so name its log_format with --format. It begins: {}", shown(first));
    }
    // `common` fits whatever begins as it does, and so would win by a single line that is cut short.
    let good = scored.into_iter().filter(|(count, ..)| 2 * count >= most);
    let rank = |(count, has_addresses, format): &(usize, bool, Format)| {
        Reverse((*has_addresses, format.name != "common", *count, format.fields.len()))
    };
    good.min_by_key(rank).map(|(.., format)| format).ok_or_else(|| anyhow::anyhow!("there is no format to try"))
}
