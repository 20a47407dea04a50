//! Reads a file whole, or a little at a time.

use std::mem;

use crate::bounds::MAX_FILE_BYTES;
use crate::error::{Cause, Fault};
use crate::read::{Cursor, Document, Progress};
use crate::rules::Builder;
use crate::{Rules, RulesError};

/// About a millisecond of work.
const BYTES_PER_STEP: usize = 32 << 10;

/// Does what [`Rules::parse`] does in steps of about a millisecond, for an event loop to run between its turns.
pub struct Loader {
    text: Vec<u8>,
    reading: Reading,
}

impl Loader {
    /// Reads nothing yet.
    pub fn new(text: Vec<u8>, attributes: &[&str]) -> Self {
        Self { text, reading: Reading::new(attributes) }
    }

    /// `None` until the file is read. A step after the rules or an error starts over.
    pub fn step(&mut self) -> Result<Option<Rules>, RulesError> {
        self.reading.step(&self.text)
    }
}

pub fn read_whole(text: &[u8], attributes: &[&str]) -> Result<Rules, RulesError> {
    let mut reading = Reading::new(attributes);
    loop {
        if let Some(rules) = reading.step(text)? {
            return Ok(rules);
        }
    }
}

struct Reading {
    attributes: Vec<String>,
    offset: usize,
    document: Document,
    builder: Builder,
}

impl Reading {
    fn new(attributes: &[impl ToString]) -> Self {
        let builder = Builder::new(attributes.len());
        let attributes = attributes.iter().map(ToString::to_string).collect();
        Self { attributes, offset: 0, document: Document::default(), builder }
    }

    fn step(&mut self, file: &[u8]) -> Result<Option<Rules>, RulesError> {
        let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
        let outcome = check_file(file).and_then(|()| self.read_some(text));
        if let Ok(false) = outcome {
            return Ok(None);
        }
        let fresh = Self::new(&self.attributes);
        let ended = mem::replace(self, fresh);
        outcome.map(|_| Some(ended.builder.finish())).map_err(|fault| fault.locate(text))
    }

    /// Whether that was the end of the file.
    fn read_some(&mut self, text: &[u8]) -> Result<bool, Fault> {
        let mut cursor = Cursor::new(text, self.offset);
        while cursor.offset() < self.offset + BYTES_PER_STEP {
            match self.document.advance(&mut cursor, &self.attributes)? {
                Progress::Moved => {}
                Progress::Rule { draft, at } => {
                    self.builder.add(draft, &self.attributes).map_err(|cause| cause.at(at))?
                }
                Progress::Finished => return Ok(true),
            }
        }
        self.offset = cursor.offset();
        Ok(false)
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
