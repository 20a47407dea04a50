//! Finds the alternatives that a request matches, without looking at the others.
//!
//! A trie whose edges are conditions, taken in the order of their attributes. A node has a branch for each
//! attribute that is tested next, which finds the edges to follow by a hash or in a tree of prefixes. All
//! parts lie in a few vectors and refer to each other by index, so that dropping them takes no time.

mod exact;
mod prefixes;

use std::iter::successors;

use self::exact::ExactEdges;
use self::prefixes::PrefixTrees;
use crate::draft::Condition;
use crate::pattern::{Block, Pattern, unmapped};
use crate::rank::Match;

/// A place in one of the vectors. The file's bounds keep it within 32 bits.
type Id = u32;

fn push<T>(items: &mut Vec<T>, item: T) -> Id {
    items.push(item);
    (items.len() - 1) as Id
}

/// The heads of two linked lists.
#[derive(Clone, Copy, Default)]
struct Node {
    branches: Option<Id>,
    ends: Option<Id>,
}

struct Branch {
    attribute: usize,
    has_exact: bool,
    prefixes: Option<Id>,
    blocks: Option<Id>,
    next: Option<Id>,
}

/// An alternative whose conditions all hold at its node.
struct End {
    found: Match,
    next: Option<Id>,
}

pub struct Index {
    nodes: Vec<Node>,
    branches: Vec<Branch>,
    ends: Vec<End>,
    exact: ExactEdges,
    trees: PrefixTrees,
}

impl Index {
    const ROOT: Id = 0;

    pub fn new() -> Self {
        let (exact, trees) = Default::default();
        Self { nodes: vec![Node::default()], branches: Vec::new(), ends: Vec::new(), exact, trees }
    }

    pub fn insert(&mut self, conditions: &[Condition], found: Match) {
        let node = conditions.iter().fold(Self::ROOT, |node, condition| self.follow(node, condition));
        let ends = &mut self.nodes[node as usize].ends;
        *ends = Some(push(&mut self.ends, End { found, next: *ends }));
    }

    /// The node that the condition leads to, which is made if need be.
    fn follow(&mut self, from: Id, condition: &Condition) -> Id {
        let id = self.branch(from, condition.attribute);
        let branch = &mut self.branches[id as usize];
        let new_node = || push(&mut self.nodes, Node::default());
        match &condition.pattern {
            Pattern::Exact(text) => {
                branch.has_exact = true;
                self.exact.get_or_insert(id, unmapped(text.as_bytes()), new_node)
            }
            Pattern::Prefix(stem) => {
                self.trees.get_or_insert(&mut branch.prefixes, (stem.as_bytes(), 8 * stem.len()), new_node)
            }
            Pattern::Block(block) => self.trees.get_or_insert(&mut branch.blocks, block.bits(), new_node),
        }
    }

    fn branch(&mut self, node: Id, attribute: usize) -> Id {
        let known = self.branches_of(node).find(|id| self.branches[*id as usize].attribute == attribute);
        known.unwrap_or_else(|| {
            let first = &mut self.nodes[node as usize].branches;
            let branch = Branch { attribute, has_exact: false, prefixes: None, blocks: None, next: *first };
            *first.insert(push(&mut self.branches, branch))
        })
    }

    fn branches_of(&self, node: Id) -> impl Iterator<Item = Id> {
        successors(self.nodes[node as usize].branches, |id| self.branches[*id as usize].next)
    }

    pub fn search(&self, values: &[&[u8]], found: &mut impl FnMut(Match)) {
        self.visit(Self::ROOT, values, found);
    }

    /// Recurses once for each attribute at most.
    fn visit(&self, node: Id, values: &[&[u8]], found: &mut impl FnMut(Match)) {
        for end in successors(self.nodes[node as usize].ends, |id| self.ends[*id as usize].next) {
            found(self.ends[end as usize].found);
        }
        for id in self.branches_of(node) {
            let branch = &self.branches[id as usize];
            let value = unmapped(values.get(branch.attribute).copied().unwrap_or_default());
            let mut descend = |next| self.visit(next, values, found);
            if branch.has_exact
                && let Some(next) = self.exact.get(id, value)
            {
                descend(next);
            }
            if let Some(tree) = branch.prefixes {
                self.trees.for_each_prefix(tree, (value, 8 * value.len()), &mut descend);
            }
            if let Some(tree) = branch.blocks
                && let Some(block) = Block::parse(value)
            {
                self.trees.for_each_prefix(tree, block.bits(), &mut descend);
            }
        }
    }
}
