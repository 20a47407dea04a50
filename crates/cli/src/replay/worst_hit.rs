//! The keys that a zone has hit hardest, in bounded memory.

use std::cmp::Reverse;

use foldhash::HashMap;
use limit_traffic_core::Key;

use crate::log::unescape_into;
use crate::report::Hit;
use crate::text::{shown, shown_key};

/// With twice as many, the lighter half is forgotten.
const KEPT_KEYS: usize = 4096;
const SHOWN_KEYS: usize = 10;
const KEPT_TEXTS: usize = 6;
const SHOWN_TEXTS: usize = 3;

/// The commonest of some texts, by the algorithm of Misra and Gries.
#[derive(Default)]
struct Commonest(Vec<(Box<[u8]>, u64)>);

impl Commonest {
    fn add(&mut self, text: &[u8]) {
        match self.0.iter().position(|(known, _)| **known == *text) {
            Some(index) => self.0[index].1 += 1,
            None if self.0.len() < KEPT_TEXTS => self.0.push((text.into(), 1)),
            None => {
                self.0.iter_mut().for_each(|(_, count)| *count = count.saturating_sub(1));
                // One that is down to nothing stays as an example until its place is needed.
                if let Some(spare) = self.0.iter_mut().rfind(|(_, count)| *count == 0) {
                    *spare = (text.into(), 0);
                }
            }
        }
    }

    fn into_shown(mut self) -> Vec<String> {
        self.0.sort_by_key(|(_, count)| Reverse(*count));
        let show = |(logged, _): &(Box<[u8]>, u64)| {
            let mut text = Vec::new();
            unescape_into(logged, &mut text);
            shown(&text)
        };
        self.0.iter().filter(|(text, _)| !text.is_empty()).take(SHOWN_TEXTS).map(show).collect()
    }
}

#[derive(Default)]
struct Blows {
    key: Box<[u8]>,
    rejected: u64,
    delayed: u64,
    is_banned: bool,
    agents: Commonest,
    paths: Commonest,
}

impl Blows {
    fn rank(&self) -> (Reverse<u64>, Reverse<u64>, Box<[u8]>) {
        (Reverse(self.rejected), Reverse(self.delayed), self.key.clone())
    }
}

#[derive(Default)]
pub struct WorstHit(HashMap<Key, Blows>);

/// A request that was refused or delayed, or in a dry run would have been.
pub struct Blow<'a> {
    pub key: Key,
    pub text: &'a [u8],
    pub is_refusal: bool,
    pub is_ban: bool,
    pub agent: &'a [u8],
    pub path: &'a [u8],
}

impl WorstHit {
    pub fn add(&mut self, blow: &Blow<'_>) {
        if self.0.len() == 2 * KEPT_KEYS {
            self.0 = self.take_heaviest(KEPT_KEYS).into_iter().collect();
        }
        let blows = self.0.entry(blow.key).or_insert_with(|| Blows { key: blow.text.into(), ..Blows::default() });
        *if blow.is_refusal { &mut blows.rejected } else { &mut blows.delayed } += 1;
        blows.is_banned |= blow.is_ban;
        blows.agents.add(blow.agent);
        blows.paths.add(blow.path);
    }

    fn take_heaviest(&mut self, count: usize) -> Vec<(Key, Blows)> {
        let mut all: Vec<_> = self.0.drain().collect();
        all.sort_by_cached_key(|(_, blows)| blows.rank());
        all.truncate(count);
        all
    }

    pub fn into_hits(mut self, has_binary_address: bool) -> Vec<Hit> {
        let hit = |(_, blows): (Key, Blows)| Hit {
            key: shown_key(&blows.key, has_binary_address),
            rejected: blows.rejected,
            delayed: blows.delayed,
            banned: blows.is_banned,
            user_agents: blows.agents.into_shown(),
            paths: blows.paths.into_shown(),
        };
        self.take_heaviest(SHOWN_KEYS).into_iter().map(hit).collect()
    }
}
