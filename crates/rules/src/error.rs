//! What is wrong with a file, and where.

use std::fmt;

use crate::bounds::MAX_FILE_BYTES;

/// Why a file was refused: one line, `CAUSE at line L, column C`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at line {line}, column {column}")]
pub struct RulesError {
    cause: Cause,
    line: usize,
    column: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    FileTooLarge,
    #[error("the file is empty")]
    Empty,
    #[error("the file is in UTF-16 or UTF-32, it must be saved as UTF-8")]
    WideEncoding,
    #[error("invalid UTF-8, the file must be saved in that encoding")]
    NotUtf8,
    #[error("unexpected end of file")]
    Unfinished,
    #[error("unexpected {0}, expecting {1}")]
    Unexpected(Shown, &'static str),
    #[error("JSON allows no comma before a closing bracket")]
    TrailingComma,
    #[error("JSON allows no comments")]
    Comment,
    #[error("invalid JSON value ({0})")]
    Syntax(String),
    #[error("invalid {0} {1}, it must be {2}")]
    Invalid(&'static str, Shown, &'static str),
    #[error("unknown field {0} in {1}")]
    UnknownField(Shown, &'static str),
    #[error("unknown attribute {0}")]
    UnknownAttribute(Shown),
    #[error("duplicate {0} {1}")]
    Duplicate(&'static str, Shown),
    #[error("{0} must have \"{1}\"")]
    Missing(&'static str, &'static str),
    #[error("a limit must have \"rate\", \"max\", or \"limit\" and \"window\"")]
    NoKind,
    #[error("{0} cannot be used with {1}")]
    Conflict(Shown, Shown),
    #[error("limits {0} and {1} of the rule would share one count, since they have the same {2}")]
    SharedCount(usize, usize, &'static str),
    #[error("more than {0} {1}")]
    TooMany(usize, &'static str),
}

impl Cause {
    pub fn at(self, offset: usize) -> Fault {
        Fault(Box::new((self, offset)))
    }
}

/// A cause and the offset of its byte. Boxed, since every token's result has room for one.
pub struct Fault(Box<(Cause, usize)>);

impl Fault {
    /// Counts columns in characters, as editors do.
    pub fn locate(self, text: &[u8]) -> RulesError {
        let (cause, offset) = *self.0;
        let before = &text[..offset.min(text.len())];
        let line_start = before.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
        let column = 1 + before[line_start..].iter().filter(|byte| **byte & 0xc0 != 0x80).count();
        RulesError { cause, line, column }
    }
}

/// Something from the file, made safe for one line of a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shown(String);

impl Shown {
    const CHARACTERS: usize = 48;

    pub fn text(text: &str) -> Self {
        match text.char_indices().nth(Self::CHARACTERS) {
            Some((cut, _)) => Self(format!("{:?}...", &text[..cut])),
            None => Self(format!("{text:?}")),
        }
    }

    /// For what needs no escaping, such as a number.
    pub fn plain(safe: impl fmt::Display) -> Self {
        Self(safe.to_string())
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}
