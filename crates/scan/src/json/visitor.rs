//! What the parser reports.

use crate::field::LONGEST_PATH;

/// A name is cut to this length. A letter's other case can take three times its bytes.
pub const LONGEST_NAME: usize = 3 * LONGEST_PATH + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Object,
    Array,
    String,
    Number,
    True,
    False,
    Null,
}

impl Kind {
    pub fn starting_with(byte: u8) -> Option<Kind> {
        Some(match byte {
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'"' => Kind::String,
            b'-' | b'0'..=b'9' => Kind::Number,
            b't' => Kind::True,
            b'f' => Kind::False,
            b'n' => Kind::Null,
            _ => return None,
        })
    }

    /// The letters of a literal. Other kinds have none.
    pub fn spelling(self) -> &'static [u8] {
        match self {
            Kind::True => b"true",
            Kind::False => b"false",
            Kind::Null => b"null",
            _ => b"",
        }
    }

    pub fn is_container(self) -> bool {
        matches!(self, Kind::Object | Kind::Array)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Malformed,
    TooDeep,
}

/// Receives a document's parts in order. The outermost value has depth 0, and its members depth 1.
pub trait Visitor {
    /// Whether all of the document is checked and reported. If not, unwanted strings, objects and
    /// arrays are skipped unchecked, and strings may hold control characters other than a line feed.
    const IS_STRICT: bool;

    /// A member's unescaped name, which may be cut short, and its full length.
    fn name(&mut self, depth: usize, name: &[u8], length: usize);

    /// A value starts at offset `at`. Returns whether it is wanted: if not, only a strict visitor
    /// hears more of it.
    fn begin(&mut self, depth: usize, kind: Kind, at: u64) -> bool;

    /// A piece of an unescaped string, or of the text of a number or boolean.
    fn text(&mut self, piece: &[u8]);

    /// A value ends just before offset `at`.
    fn end(&mut self, depth: usize, kind: Kind, at: u64);

    /// Whether the value of the member that was just named is of no interest, whatever it is.
    fn ignores_member(&self) -> bool {
        false
    }

    /// That value has been passed over, without a call of `begin`.
    fn forget_member(&mut self) {}
}
