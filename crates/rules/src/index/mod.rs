//! Finds the alternatives that a request matches, without looking at the others.
//!
//! A trie whose edges are conditions, taken in the order of their attributes. A node has a branch for each
//! attribute that is tested next, which finds the edges to follow by a hash or in a tree of prefixes. All
//! parts lie in a few vectors and refer to each other by index, so that dropping them takes no time.
//!
//! Each pattern of a list has an edge like any other. All of them link to one node, at which the rest of the
//! alternative begins. So an alternative with several lists takes their sum of room, and not their product.

mod exact;
mod id;
mod prefixes;

use std::iter::successors;

use hashbrown::HashMap;

use self::exact::ExactEdges;
use self::id::{Id, NONE, push};
use self::prefixes::PrefixTrees;
use crate::draft::{Condition, Patterns};
use crate::pattern::{Block, Pattern, unmapped};
use crate::rank::{Closeness, Match};

#[derive(Clone, Copy)]
struct Node {
    /// The head of a linked list.
    branches: Id,
    /// The head of another, in place since most have one member.
    end: End,
}

impl Node {
    fn empty() -> Self {
        Self { branches: NONE, end: End { found: Match::default(), required: NONE, link: NONE, next: NONE } }
    }
}

struct Branch {
    attribute: usize,
    has_exact: bool,
    prefixes: Option<Id>,
    blocks: Option<Id>,
    next: Id,
}

/// An alternative whose conditions all hold at its node, or else a link.
#[derive(Clone, Copy)]
struct End {
    /// Its closeness is that of the patterns since the last link.
    found: Match,
    /// The attributes that must not be empty, or `NONE` if no alternative ends here.
    required: Id,
    /// The node at which the search goes on, or `NONE`.
    link: Id,
    next: Id,
}

pub struct Index {
    nodes: Vec<Node>,
    branches: Vec<Branch>,
    ends: Vec<End>,
    /// Rules share these few lists, which so stay in the cache.
    required: Vec<Box<[usize]>>,
    required_ids: HashMap<Box<[usize]>, Id>,
    exact: ExactEdges,
    trees: PrefixTrees,
}

impl Index {
    const ROOT: Id = 0;

    pub fn new() -> Self {
        let (branches, ends, required, required_ids, exact, trees) = Default::default();
        Self { nodes: vec![Node::empty()], branches, ends, required, required_ids, exact, trees }
    }

    /// A search gives `found` if all `conditions` hold and no attribute of `required` is empty.
    pub fn insert(&mut self, conditions: &[Condition], required: &[usize], found: Match) {
        let new_list = || push(&mut self.required, required.into());
        let required = *self.required_ids.entry_ref(required).or_insert_with(new_list);
        let (mut node, mut closeness) = (Self::ROOT, Closeness::default());
        for Condition { attribute, patterns, .. } in conditions {
            (node, closeness) = match patterns {
                Patterns::One(pattern) => (self.follow(node, *attribute, pattern), closeness + Closeness::of(pattern)),
                Patterns::List(patterns) => (self.join(node, *attribute, patterns, closeness), Closeness::default()),
            };
        }
        self.add_end(node, End { found: found.with_closeness(closeness), required, link: NONE, next: NONE });
    }

    /// A new node that each of the patterns links to. `closeness` is that of the way to `from`.
    fn join(&mut self, from: Id, attribute: usize, patterns: &[Pattern], closeness: Closeness) -> Id {
        let link = push(&mut self.nodes, Node::empty());
        for pattern in patterns {
            let node = self.follow(from, attribute, pattern);
            let found = Match::default().with_closeness(closeness + Closeness::of(pattern));
            // A pattern that stands in the list twice would have the search go on twice.
            if self.nodes[node as usize].end.link != link {
                self.add_end(node, End { found, required: NONE, link, next: NONE });
            }
        }
        link
    }

    fn add_end(&mut self, node: Id, end: End) {
        let head = &mut self.nodes[node as usize].end;
        let next = if head.required == NONE && head.link == NONE { NONE } else { push(&mut self.ends, *head) };
        *head = End { next, ..end };
    }

    /// The node that the pattern leads to, which is made if need be.
    fn follow(&mut self, from: Id, attribute: usize, pattern: &Pattern) -> Id {
        let id = self.branch(from, attribute);
        let branch = &mut self.branches[id as usize];
        let new_node = || push(&mut self.nodes, Node::empty());
        match pattern {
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
        let known = self.branches_of(node).find(|(_, branch)| branch.attribute == attribute).map(|(id, _)| id);
        known.unwrap_or_else(|| {
            let head = &mut self.nodes[node as usize].branches;
            let branch = Branch { attribute, has_exact: false, prefixes: None, blocks: None, next: *head };
            *head = push(&mut self.branches, branch);
            *head
        })
    }

    #[inline]
    fn branches_of(&self, node: Id) -> impl Iterator<Item = (Id, &Branch)> {
        let get = |id: Id| Some((id, self.branches.get(id as usize)?));
        successors(get(self.nodes[node as usize].branches), move |(_, branch)| get(branch.next))
    }

    pub fn search(&self, values: &[&[u8]], found: &mut impl FnMut(Match)) {
        self.visit(Self::ROOT, Closeness::default(), values, found);
    }

    /// Recurses twice for each attribute at most. `before` is the closeness of the way to the last link.
    fn visit(&self, node: Id, before: Closeness, values: &[&[u8]], found: &mut impl FnMut(Match)) {
        let value_of = |attribute: usize| values.get(attribute).copied().unwrap_or_default();
        let has_values = |required: &[usize]| required.iter().all(|attribute| !value_of(*attribute).is_empty());
        for end in successors(Some(&self.nodes[node as usize].end), |end| self.ends.get(end.next as usize)) {
            let closeness = before + end.found.closeness;
            if end.link != NONE {
                self.visit(end.link, closeness, values, found);
            } else if self.required.get(end.required as usize).is_some_and(|required| has_values(required)) {
                found(end.found.with_closeness(closeness));
            }
        }
        for (id, branch) in self.branches_of(node) {
            let value = unmapped(value_of(branch.attribute));
            let mut descend = |next| self.visit(next, before, values, found);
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
