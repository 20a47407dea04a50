//! Telling which client a line is from.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use dashmap::DashMap;

use crate::log::{Interpreter, Line};
use crate::variables::{Request, Scratch, Template, Variables};

pub struct Keys {
    pub variables: Variables,
    pub key: Template,
    /// Requests for other paths are from no client.
    pub path: Vec<u8>,
    /// The parsing threads number the clients together, so that the one which follows them need not look any up.
    pub numbers: DashMap<Box<[u8]>, u32, foldhash::fast::RandomState>,
    pub next_number: AtomicU32,
}

impl Interpreter for Keys {
    type Shared = Scratch;
    /// The client's number, unless no limit would apply.
    type Own = Option<u32>;

    fn interpret(&self, line: &Line<'_>, scratch: &mut Scratch) -> Option<Option<u32>> {
        let mut request = Request::new(&self.variables, line, scratch)?;
        let key = request.evaluate(&self.key);
        if key.is_empty() || !request.bytes(request.uri).starts_with(&self.path) {
            return Some(None);
        }
        let (key, next) = (request.bytes(key), || self.next_number.fetch_add(1, Relaxed));
        let known = self.numbers.get(key).map(|number| *number);
        Some(Some(known.unwrap_or_else(|| *self.numbers.entry(key.into()).or_insert_with(next))))
    }
}
