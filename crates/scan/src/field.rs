//! A field that the configuration asks for, and the value found for it.

/// The most bytes in a field's value, once unescaped.
pub const LONGEST_FIELD: usize = 1024;
/// The most fields that a configuration may ask of one body. Each adds to the time of a scan.
pub const MOST_FIELDS: usize = 16;
/// What [`FieldPath::parse`] accepts, worded to follow "it must be ".
pub const PATH_FORM: &str = "at most 8 names joined by dots, in at most 128 bytes, \
                             with no spaces, control characters or square brackets";

const MOST_NAMES: usize = 8;
pub const LONGEST_PATH: usize = 128;

/// The names that lead from a body's outermost object to a value.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldPath {
    dotted: Box<str>,
    names: Box<[Box<str>]>,
}

impl FieldPath {
    /// Reads names joined by dots, as [`PATH_FORM`] describes.
    pub fn parse(text: &[u8]) -> Option<FieldPath> {
        let dotted = str::from_utf8(text).ok()?;
        let names: Box<[Box<str>]> = dotted.split('.').map(Box::from).collect();
        let is_valid = dotted.len() <= LONGEST_PATH
            && names.len() <= MOST_NAMES
            && names.iter().all(|name| !name.is_empty())
            && !dotted.contains(|c: char| c.is_whitespace() || c.is_control() || c == '[' || c == ']');
        is_valid.then(|| FieldPath { dotted: dotted.into(), names })
    }
}

/// A wanted field, with room for its value.
pub struct Field<'a> {
    path: &'a FieldPath,
    room: &'a mut [u8; LONGEST_FIELD],
    length: usize,
    /// How many of the path's names lead to where the scanner is.
    matched: usize,
    /// How many of the path's names the body has shown so far.
    seen: usize,
}

impl<'a> Field<'a> {
    /// A field with no value yet.
    pub fn new(path: &'a FieldPath, room: &'a mut [u8; LONGEST_FIELD]) -> Self {
        Self { path, room, length: 0, matched: 0, seen: 0 }
    }

    /// The unescaped string, or the text of a number or boolean. It is empty if the field is
    /// missing, null, an object or an array.
    pub fn value(&self) -> &[u8] {
        &self.room[..self.length]
    }

    pub(crate) fn dotted(&self) -> &'a str {
        &self.path.dotted
    }

    /// Moves to a new member at `depth`, and gives the name that it needs to be on the path.
    pub(crate) fn next_member(&mut self, depth: usize) -> Option<&'a str> {
        let parents = depth.checked_sub(1).filter(|parents| *parents <= self.matched)?;
        self.matched = parents;
        self.path.names.get(parents).map(|name| &**name)
    }

    /// Follows the member at `depth`, and says whether it is the first with its name.
    pub(crate) fn follow(&mut self, depth: usize) -> bool {
        self.matched = depth;
        let is_first = self.seen < depth;
        self.seen = self.seen.max(depth);
        is_first
    }

    /// Moves to the value itself, as a form names it, and says whether that is the first time.
    pub(crate) fn follow_whole_path(&mut self) -> bool {
        self.follow(self.path.names.len())
    }

    pub(crate) fn leave(&mut self) {
        self.matched = 0;
    }

    /// Steps back from a value that is an object or an array, so that its text is not taken.
    pub(crate) fn pass_over_value(&mut self) {
        self.matched = self.matched.saturating_sub(1);
    }

    /// Whether the last member that the scanner met is the field.
    pub(crate) fn is_reached(&self) -> bool {
        self.matched == self.path.names.len()
    }

    /// Whether the value at `depth` is the field's own.
    pub(crate) fn is_at(&self, depth: usize) -> bool {
        self.matched == depth && self.is_reached()
    }

    /// Whether the field may be within the object at `depth`.
    pub(crate) fn is_below(&self, depth: usize) -> bool {
        self.matched == depth && !self.is_reached()
    }

    pub(crate) fn clear(&mut self) {
        self.length = 0;
    }

    /// Adds to the value, and says whether there was room.
    pub(crate) fn push(&mut self, piece: &[u8]) -> bool {
        let Some(free) = self.room[self.length..].get_mut(..piece.len()) else { return false };
        free.copy_from_slice(piece);
        self.length += piece.len();
        true
    }
}
