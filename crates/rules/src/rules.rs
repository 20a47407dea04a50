//! A file's rules, compiled.

use std::fmt;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::bounds::{MAX_PATTERNS_IN_FILE, MAX_RULES};
use crate::draft::Draft;
use crate::error::{Cause, Shown};
use crate::index::Index;
use crate::rank::{self, Match};
use crate::rule::Rule;

/// The rules of one file, indexed by their conditions.
pub struct Rules {
    rules: Vec<Rule>,
    /// With the name's hash, so that growing the table reads no name.
    by_name: HashTable<(u64, u32)>,
    hasher: DefaultHashBuilder,
    is_used: Box<[bool]>,
    index: Index,
}

impl Rules {
    /// In file order.
    #[inline]
    pub fn all(&self) -> &[Rule] {
        &self.rules
    }

    /// The index of the rule with this name.
    pub fn find(&self, name: &str) -> Option<usize> {
        let is_named = |(_, rule): &(u64, u32)| *self.rules[*rule as usize].name == *name;
        self.by_name.find(self.hasher.hash_one(name), is_named).map(|(_, rule)| *rule as usize)
    }

    /// Whether any `when` or `per` names the attribute. The values of others are never read.
    #[inline]
    pub fn uses(&self, attribute: usize) -> bool {
        self.is_used.get(attribute) == Some(&true)
    }

    /// Calls `found`, in any order, for each alternative of a `when` that the attributes' values match: so
    /// perhaps many times for one rule. A rule with an empty `per` attribute does not match. Never allocates.
    pub fn matches(&self, values: &[&[u8]], mut found: impl FnMut(Match)) {
        self.index.search(values, &mut found);
    }

    /// Drops repeats and all but the best of each group, and puts the rest in file order. Never allocates.
    pub fn resolve<'m>(&self, matches: &'m mut [Match]) -> &'m [Match] {
        rank::resolve(matches)
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.rules.iter().map(|rule| &rule.json)).finish()
    }
}

/// Compiles rules one at a time.
pub(crate) struct Builder {
    built: Rules,
    /// Each group's first rule.
    groups: hashbrown::HashMap<String, u32>,
    patterns: usize,
}

impl Builder {
    pub fn new(attributes: usize) -> Self {
        let (rules, by_name, hasher, groups) = Default::default();
        let built = Rules { rules, by_name, hasher, is_used: vec![false; attributes].into(), index: Index::new() };
        Self { built, groups, patterns: 0 }
    }

    pub fn add(&mut self, mut draft: Draft, attributes: &[String]) -> Result<(), Cause> {
        self.admit(&draft)?;
        let Rules { rules, by_name, hasher, is_used, index } = &mut self.built;
        let (json, id) = (draft.to_json(attributes, true), rules.len() as u32);
        let json_without_lists = draft.has_lists().then(|| draft.to_json(attributes, false)[..].into());
        let group = draft.group.map_or(id, |group| *self.groups.entry(group).or_insert(id));

        for conditions in &draft.when {
            index.insert(conditions, &draft.per, Match::new(id, group, draft.priority));
            conditions.iter().for_each(|condition| is_used[condition.attribute] = true);
        }
        draft.per.iter().for_each(|attribute| is_used[*attribute] = true);

        let hash = hasher.hash_one(&*draft.name);
        by_name.insert_unique(hash, (hash, id), |(hash, _)| *hash);
        // Copies, since shrinking the draft's buffers would leave gaps in the heap that make dropping slow.
        let limits = draft.limits.drain(..).map(|limit| limit.compiled).collect();
        rules.push(Rule {
            name: draft.name[..].into(),
            per: draft.per[..].into(),
            limits,
            json: json[..].into(),
            json_without_lists,
        });
        Ok(())
    }

    fn admit(&mut self, draft: &Draft) -> Result<(), Cause> {
        self.patterns += draft.when.iter().map(|conditions| conditions.len().max(1)).sum::<usize>();
        if self.built.rules.len() == MAX_RULES {
            Err(Cause::TooMany(MAX_RULES, "rules"))
        } else if self.patterns > MAX_PATTERNS_IN_FILE {
            Err(Cause::TooMany(MAX_PATTERNS_IN_FILE, "patterns in the file"))
        } else if self.built.find(&draft.name).is_some() {
            Err(Cause::Duplicate("rule", Shown::text(&draft.name)))
        } else {
            Ok(())
        }
    }

    pub fn finish(self) -> Rules {
        self.built
    }
}
