//! The edges for prefixes and address blocks: PATRICIA trees over strings of bits.
//!
//! A search tests one bit at each fork, and compares bytes only where a pattern ends. So its cost does not
//! grow with the number of different lengths, as that of a hash table for each length would.

use super::id::{Id, NONE, push};

/// Bytes, and how many of their bits count.
pub type Bits<'b> = (&'b [u8], usize);

/// Stands for the first `length` bits of the key that starts at `key`.
#[derive(Clone, Copy)]
struct Fork {
    key: u32,
    length: u32,
    /// By the next bit.
    children: [Id; 2],
    target: Id,
}

#[derive(Default)]
pub struct PrefixTrees {
    forks: Vec<Fork>,
    keys: Vec<u8>,
}

impl PrefixTrees {
    /// Calls `found` with the target of each pattern that `value` starts with.
    #[inline]
    pub fn for_each_prefix(&self, tree: Id, (value, length): Bits<'_>, mut found: impl FnMut(Id)) {
        let mut next = tree;
        while let Some(fork) = self.forks.get(next as usize) {
            let depth = fork.length as usize;
            if depth > length {
                return;
            }
            if fork.target != NONE {
                if !start_alike(self.key(fork), value, depth) {
                    return;
                }
                found(fork.target);
            }
            if depth == length {
                return;
            }
            next = fork.children[bit(value, depth)];
        }
    }

    pub fn get_or_insert(&mut self, tree: &mut Option<Id>, bits: Bits<'_>, new_target: impl FnOnce() -> Id) -> Id {
        let (key, length) = bits;
        let mut id = *tree.get_or_insert_with(|| self.leaf(bits));
        loop {
            let fork = self.forks[id as usize];
            let shared = shared_bits(self.key(&fork), key, length.min(fork.length as usize));
            if shared < fork.length as usize {
                // The fork moves down, and one for the shared bits takes its place.
                let mut children = [NONE; 2];
                children[bit(self.key(&fork), shared)] = push(&mut self.forks, fork);
                self.forks[id as usize] = Fork { key: fork.key, length: shared as u32, children, target: NONE };
            }
            if shared == length {
                break;
            }
            let side = bit(key, shared);
            if self.forks[id as usize].children[side] == NONE {
                self.forks[id as usize].children[side] = self.leaf(bits);
            }
            id = self.forks[id as usize].children[side];
        }
        let target = &mut self.forks[id as usize].target;
        if *target == NONE {
            *target = new_target();
        }
        *target
    }

    fn leaf(&mut self, (key, length): Bits<'_>) -> Id {
        let fork = Fork { key: self.keys.len() as u32, length: length as u32, children: [NONE; 2], target: NONE };
        self.keys.extend_from_slice(&key[..length.div_ceil(8)]);
        push(&mut self.forks, fork)
    }

    #[inline]
    fn key(&self, fork: &Fork) -> &[u8] {
        &self.keys[fork.key as usize..]
    }
}

#[inline]
fn bit(bytes: &[u8], index: usize) -> usize {
    usize::from(bytes[index / 8] >> (7 - index % 8) & 1)
}

#[inline]
fn start_alike(one: &[u8], other: &[u8], bits: usize) -> bool {
    let (whole, rest) = (bits / 8, bits % 8);
    one[..whole] == other[..whole] && (rest == 0 || (one[whole] ^ other[whole]) >> (8 - rest) == 0)
}

/// How many bits the two have in common at their start, up to `most`.
fn shared_bits(one: &[u8], other: &[u8], most: usize) -> usize {
    if start_alike(one, other, most) {
        return most;
    }
    let whole = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    8 * whole + (one[whole] ^ other[whole]).leading_zeros() as usize
}
