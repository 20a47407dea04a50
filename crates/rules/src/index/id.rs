//! How the parts of the index refer to each other.

/// A place in one of the vectors. The file's bounds keep it within 32 bits.
pub type Id = u32;

/// Past the end of every vector. Options would make nodes and forks half as large again, and with many rules
/// it is cache misses that a search spends its time on.
pub const NONE: Id = Id::MAX;

pub fn push<T>(items: &mut Vec<T>, item: T) -> Id {
    items.push(item);
    (items.len() - 1) as Id
}
