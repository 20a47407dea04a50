//! A URL's query, whose values are bytes: a key need not be UTF-8.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

/// These are left as they are, so that addresses and e-mail addresses stay readable.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':').remove(b'/').remove(b'@');
const MOST_PARAMETERS: usize = 100;

/// What is wrong with a query.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum QueryError {
    #[error("the query has more than {MOST_PARAMETERS} parameters")]
    TooLong,
    #[error("parameter \"{0}\" is given twice")]
    Repeated(String),
    #[error("parameter \"{0}\" has a \"%\" without two hexadecimal digits; write it as \"%25\"")]
    BadEscape(String),
    #[error("unknown parameter \"{0}\"")]
    Unknown(String),
}

/// The parameters that have yet to be taken.
#[derive(Debug)]
pub struct Query(Vec<(String, Vec<u8>)>);

impl Query {
    /// Reads `name=value&…` as forms write it, with `+` for a space.
    pub fn parse(text: &[u8]) -> Result<Self, QueryError> {
        let mut parameters: Vec<(String, Vec<u8>)> = Vec::new();
        for pair in text.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()) {
            let mut halves = pair.splitn(2, |byte| *byte == b'=').map(Self::unescape);
            let name = String::from_utf8_lossy(&halves.next().unwrap_or_default()).into_owned();
            let is_escape = |rest: &[u8]| rest.get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
            if !pair.split(|byte| *byte == b'%').skip(1).all(is_escape) {
                return Err(QueryError::BadEscape(name));
            } else if parameters.iter().any(|(other, _)| *other == name) {
                return Err(QueryError::Repeated(name));
            } else if parameters.len() == MOST_PARAMETERS {
                return Err(QueryError::TooLong);
            }
            parameters.push((name, halves.next().unwrap_or_default()));
        }
        Ok(Self(parameters))
    }

    /// Whether a parameter is there.
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(other, _)| other == name)
    }

    /// Removes a parameter.
    pub fn take(&mut self, name: &str) -> Option<Vec<u8>> {
        self.0.iter().position(|(other, _)| other == name).map(|index| self.0.remove(index).1)
    }

    /// Fails if a parameter is left, so that a misspelt one is not ignored.
    pub fn finish(&mut self) -> Result<(), QueryError> {
        self.0.drain(..).next().map_or(Ok(()), |(name, _)| Err(QueryError::Unknown(name)))
    }

    /// A value as a query has it, in pieces.
    pub fn escape(value: &[u8]) -> impl Iterator<Item = &str> {
        percent_encode(value, ESCAPED)
    }

    /// The bytes that some text in a query stands for.
    pub fn unescape(text: &[u8]) -> Vec<u8> {
        let spaced: Vec<u8> = text.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }).collect();
        percent_decode(&spaced).collect()
    }
}
