//! Numbers, and bytes from a log, as people read them.

use std::net::IpAddr;

use indicatif::HumanCount;

/// Enough of a line, a path or a user agent to recognise it by.
const LONGEST_SHOWN: usize = 160;

/// Text that cannot move a terminal's cursor, or turn the text around it.
pub fn shown(bytes: &[u8]) -> String {
    let mut text = String::new();
    for (count, character) in String::from_utf8_lossy(bytes).chars().enumerate() {
        match character {
            _ if count == LONGEST_SHOWN => return text + "…",
            '"' | '\'' | '\\' => text.push(character),
            _ => text.extend(character.escape_debug()),
        }
    }
    text
}

/// A key. One that `has_binary_address` and is just as long is shown as that address.
pub fn shown_key(key: &[u8], has_binary_address: bool) -> String {
    let address = <[u8; 4]>::try_from(key).map(IpAddr::from).or(<[u8; 16]>::try_from(key).map(IpAddr::from));
    // A `map` may give some clients a token in place of their address.
    let is_token = key.len() > 4 && key.iter().all(u8::is_ascii_graphic);
    match address {
        Ok(address) if has_binary_address && !is_token => address.to_string(),
        _ if has_binary_address => shown(key.escape_ascii().to_string().as_bytes()),
        _ => shown(key),
    }
}

pub fn number(number: u64) -> String {
    HumanCount(number).to_string()
}

/// Such as "1 line" or "1,200 lines".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// Such as "1,200 (0.4%)". A part that is neither nothing nor all is never rounded to either.
pub fn with_share(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole as f64 {
        _ if part == 0 => "0".into(),
        ..0.1 => format!("{} (<0.1%)", number(part)),
        99.9.. if part < whole => format!("{} (>99.9%)", number(part)),
        percent => format!("{} ({percent:.1}%)", number(part)),
    }
}

/// Rows as lines, with the first column to the left and the others to the right.
pub fn table(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|it| it.chars().count()).max();
    let cell = |(column, text): (usize, &String)| match (column, width(column).unwrap_or(0)) {
        (0, width) => format!("{text:<width$}"),
        (_, width) => format!("  {text:>width$}"),
    };
    rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<String>().trim_end().into()).collect()
}
