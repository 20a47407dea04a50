//! Reads a file into compiled rules.

use crate::bounds::MAX_FILE_BYTES;
use crate::error::{Cause, Fault};
use crate::read::{Cursor, Document, Progress};
use crate::rules::Builder;
use crate::{Rules, RulesError};

impl Rules {
    /// Reads a whole file. An attribute's index is its place in `attributes`.
    pub fn parse(file: &[u8], attributes: &[&str]) -> Result<Self, RulesError> {
        let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
        let attributes: Vec<_> = attributes.iter().map(ToString::to_string).collect();
        check_file(file).and_then(|()| read_text(text, &attributes)).map_err(|fault| fault.locate(text))
    }
}

fn read_text(text: &[u8], attributes: &[String]) -> Result<Rules, Fault> {
    let (mut cursor, mut document) = (Cursor::new(text), Document::default());
    let mut builder = Builder::new(attributes.len());
    loop {
        match document.advance(&mut cursor, attributes)? {
            Progress::Moved => {}
            Progress::Rule { draft, at } => builder.add(draft, attributes).map_err(|cause| cause.at(at))?,
            Progress::Finished => return Ok(builder.finish()),
        }
    }
}

fn check_file(file: &[u8]) -> Result<(), Fault> {
    match file {
        _ if file.len() > MAX_FILE_BYTES => Err(Cause::FileTooLarge.at(0)),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, 0, 0xfe, 0xff, ..] | [b'{', 0, ..] | [0, b'{', ..] => {
            Err(Cause::WideEncoding.at(0))
        }
        _ => Ok(()),
    }
}
