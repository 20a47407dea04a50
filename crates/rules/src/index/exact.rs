//! The edges for exact values: one hash table for all branches.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::id::Id;
use crate::bounds::MAX_PATTERN_BYTES;

struct Edge {
    branch: Id,
    text: Range<u32>,
    target: Id,
}

impl Edge {
    #[inline]
    fn key<'t>(&self, texts: &'t [u8]) -> (Id, &'t [u8]) {
        (self.branch, &texts[self.text.start as usize..self.text.end as usize])
    }
}

/// Only the file adds keys, never a request, so a quick hash is safe.
#[derive(Default)]
pub struct ExactEdges {
    edges: HashTable<Edge>,
    texts: Vec<u8>,
    hasher: DefaultHashBuilder,
}

impl ExactEdges {
    #[inline]
    pub fn get(&self, branch: Id, value: &[u8]) -> Option<Id> {
        if value.len() > MAX_PATTERN_BYTES {
            return None;
        }
        let key = (branch, value);
        self.edges.find(self.hasher.hash_one(key), |edge| edge.key(&self.texts) == key).map(|edge| edge.target)
    }

    pub fn get_or_insert(&mut self, branch: Id, value: &[u8], new_target: impl FnOnce() -> Id) -> Id {
        self.get(branch, value).unwrap_or_else(|| {
            let start = self.texts.len() as u32;
            self.texts.extend_from_slice(value);
            let edge = Edge { branch, text: start..self.texts.len() as u32, target: new_target() };
            let hash = |edge: &Edge| self.hasher.hash_one(edge.key(&self.texts));
            self.edges.insert_unique(hash(&edge), edge, hash).get().target
        })
    }
}
