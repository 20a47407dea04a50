//! Sorted sets of records. They are treaps, since a change to one reads a path but writes only a few words.

use super::records::{Field, Id, NONE, Records};
use super::transaction::Attempt;

const LEFT: usize = 0;
const RIGHT: usize = 1;

/// What records are sorted by. It must not change while a record is in the tree.
pub type SortKey = [u64; 3];

/// One kind of set. Each `holder` of the `root` field has its own.
pub struct Tree {
    pub root: Field,
    pub children: [Field; 2],
    pub key: fn(&Records<'_, '_>, Id) -> Attempt<SortKey>,
}

/// A field that points to a subtree.
type Link = (Id, Field);

impl Tree {
    pub fn insert(&self, records: &mut Records<'_, '_>, holder: Id, id: Id) -> Attempt<()> {
        let (key, weight) = (self.order(records, id)?, records.weight(id));
        let (link, mut node) = self.descend(records, holder, key, |node| records.weight(node) <= weight)?;
        records.set(link.0, link.1, id)?;

        // The subtree that it replaces is split into its two children.
        let mut ends = self.children.map(|child| (id, child));
        while node != NONE {
            let (side, inward) = if self.order(records, node)? < key { (LEFT, RIGHT) } else { (RIGHT, LEFT) };
            records.set(ends[side].0, ends[side].1, node)?;
            ends[side] = (node, self.children[inward]);
            node = records.get(node, self.children[inward])?;
        }
        ends.into_iter().try_for_each(|(parent, child)| records.set(parent, child, NONE))
    }

    /// It does nothing if the record is not in the tree.
    pub fn remove(&self, records: &mut Records<'_, '_>, holder: Id, id: Id) -> Attempt<()> {
        let (mut link, node) = self.descend(records, holder, self.order(records, id)?, |node| node == id)?;
        if node == NONE {
            return Ok(());
        }

        // Its two children are merged in its place.
        let mut tops = [records.get(id, self.children[LEFT])?, records.get(id, self.children[RIGHT])?];
        while !tops.contains(&NONE) {
            let is_left_heavier = records.weight(tops[LEFT]) > records.weight(tops[RIGHT]);
            let (side, inward) = if is_left_heavier { (LEFT, RIGHT) } else { (RIGHT, LEFT) };
            records.set(link.0, link.1, tops[side])?;
            link = (tops[side], self.children[inward]);
            tops[side] = records.get(link.0, link.1)?;
        }
        records.set(link.0, link.1, tops[LEFT].max(tops[RIGHT]))
    }

    pub fn first(&self, records: &Records<'_, '_>, holder: Id) -> Attempt<Id> {
        self.outermost(records, holder, LEFT)
    }

    pub fn last(&self, records: &Records<'_, '_>, holder: Id) -> Attempt<Id> {
        self.outermost(records, holder, RIGHT)
    }

    /// The first record whose key begins with at least `least`.
    pub fn first_from(&self, records: &Records<'_, '_>, holder: Id, least: u64) -> Attempt<Id> {
        let (mut found, mut node) = (NONE, records.get(holder, self.root)?);
        while node != NONE {
            let is_enough = (self.key)(records, node)?[0] >= least;
            found = if is_enough { node } else { found };
            node = records.get(node, self.children[if is_enough { LEFT } else { RIGHT }])?;
        }
        Ok(found)
    }

    /// The first record whose key begins with `start`.
    pub fn find(&self, records: &Records<'_, '_>, holder: Id, start: u64) -> Attempt<Id> {
        let found = self.first_from(records, holder, start)?;
        Ok(if found != NONE && (self.key)(records, found)?[0] == start { found } else { NONE })
    }

    fn order(&self, records: &Records<'_, '_>, id: Id) -> Attempt<(SortKey, Id)> {
        Ok(((self.key)(records, id)?, id))
    }

    /// Goes toward `key`, until the tree ends or a node `is_goal`.
    fn descend(
        &self,
        records: &Records<'_, '_>,
        holder: Id,
        key: (SortKey, Id),
        is_goal: impl Fn(Id) -> bool,
    ) -> Attempt<(Link, Id)> {
        let mut link = (holder, self.root);
        loop {
            let node = records.get(link.0, link.1)?;
            if node == NONE || is_goal(node) {
                return Ok((link, node));
            }
            link = (node, self.children[if key < self.order(records, node)? { LEFT } else { RIGHT }]);
        }
    }

    fn outermost(&self, records: &Records<'_, '_>, holder: Id, side: usize) -> Attempt<Id> {
        let (mut found, mut node) = (NONE, records.get(holder, self.root)?);
        while node != NONE {
            (found, node) = (node, records.get(node, self.children[side])?);
        }
        Ok(found)
    }
}
