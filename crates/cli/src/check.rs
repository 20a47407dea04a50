//! `limit-traffic check`.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use limit_traffic_rules::{MAX_FILE_BYTES, Rules};

use crate::arguments::Check;

pub fn run(arguments: &Check, out: &mut impl Write) -> Result<()> {
    let attributes: Vec<_> = arguments.attributes.iter().map(String::as_str).collect();
    let rules = read_rules(&arguments.file, &attributes)?;
    Ok(rules.all().iter().try_for_each(|rule| writeln!(out, "{}", rule.json))?)
}

pub fn read_rules(path: &Path, attributes: &[&str]) -> Result<Rules> {
    let mut text = Vec::new();
    // One byte more than a file may have is enough to refuse it.
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut text));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Rules::parse(&text, attributes).with_context(|| path.display().to_string())
}
