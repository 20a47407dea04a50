//! A part of some text, by its place.

/// Half the size of a `Range<usize>`, and `Copy`. No line or batch is too long for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn of<T>(self, all: &[T]) -> &[T] {
        &all[self.range()]
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Its own part from `start` to `end`.
    pub fn part(self, start: usize, end: usize) -> Self {
        Self::new(start, end).moved_by(self.start as usize)
    }

    pub fn moved_by(self, offset: usize) -> Self {
        Self::new(self.start as usize + offset, self.end as usize + offset)
    }
}
