//! The words of a configuration, and where they stand.

use std::ffi::OsStr;
use std::fmt;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

/// A word of the configuration, or a part of one. It need not be UTF-8.
#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word(pub Rc<[u8]>);

impl Word {
    /// A copy of `text`.
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        Self(text.as_ref().into())
    }

    /// Whether it is exactly `text`.
    pub fn is(&self, text: &str) -> bool {
        *self.0 == *text.as_bytes()
    }

    /// Whether its value may differ from request to request.
    pub fn has_variables(&self) -> bool {
        self.0.contains(&b'$')
    }

    /// The variable's name, if the word is `$name` or `${name}` and nothing else.
    pub fn lone_variable(&self) -> Option<&[u8]> {
        let name = self.0.strip_prefix(b"$")?;
        let name = name.strip_prefix(b"{").and_then(|name| name.strip_suffix(b"}")).unwrap_or(name);
        let is_capture = name.first().is_none_or(u8::is_ascii_digit);
        (!is_capture && name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')).then_some(name)
    }

    /// The names of the variables in it, in lower case, since case does not count in nginx.
    pub fn variables(&self) -> impl Iterator<Item = Self> {
        self.0.split(|byte| *byte == b'$').skip(1).filter_map(|rest| {
            let rest = rest.strip_prefix(b"{").unwrap_or(rest);
            let name = rest.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').next()?;
            Some(Self::new(name.to_ascii_lowercase()))
        })
    }

    /// Whether `$name` or `${name}` is in it.
    pub fn has_variable(&self, name: &str) -> bool {
        self.variables().any(|found| found.is(name))
    }

    /// The word as a file's name.
    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }
}

impl Deref for Word {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Word {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(out)
    }
}

/// Where a directive stands.
#[derive(Clone, Debug)]
pub struct Position {
    /// The file's name.
    pub file: Word,
    /// The line, counted from 1.
    pub line: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}
