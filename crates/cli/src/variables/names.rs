//! Host names with wildcards, as `server_name` and `map` have them.

use foldhash::HashMap;

/// Names are in lower case.
pub struct NameTable<T> {
    exact: HashMap<Vec<u8>, T>,
    /// `*.example.com` is kept as `.example.com`.
    by_end: HashMap<Vec<u8>, T>,
    /// `mail.*` is kept as `mail.`.
    by_start: HashMap<Vec<u8>, T>,
}

impl<T> Default for NameTable<T> {
    fn default() -> Self {
        Self { exact: HashMap::default(), by_end: HashMap::default(), by_start: HashMap::default() }
    }
}

impl<T: Copy> NameTable<T> {
    /// Of two that are the same, the first stays.
    pub fn add_exact(&mut self, name: &[u8], value: T) {
        self.exact.entry(name.to_ascii_lowercase()).or_insert(value);
    }

    pub fn add_host(&mut self, name: &[u8], value: T) {
        let (table, key) = match name {
            [b'*', rest @ ..] => (&mut self.by_end, rest),
            [b'.', rest @ ..] => {
                self.add_exact(rest, value);
                (&mut self.by_end, name)
            }
            [rest @ .., b'*'] => (&mut self.by_start, rest),
            _ => (&mut self.exact, name),
        };
        table.entry(key.to_ascii_lowercase()).or_insert(value);
    }

    /// The name itself, else its longest end, else its longest start.
    pub fn find(&self, name: &[u8]) -> Option<T> {
        let dots = || memchr::memchr_iter(b'.', name);
        let by_end = || dots().find_map(|dot| self.by_end.get(&name[dot..]));
        let by_start = || dots().rev().find_map(|dot| self.by_start.get(&name[..=dot]));
        let has_wildcards = !self.by_end.is_empty() || !self.by_start.is_empty();
        self.exact.get(name).or_else(|| has_wildcards.then(|| by_end().or_else(by_start))?).copied()
    }
}
