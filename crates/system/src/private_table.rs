//! A table for one process alone.

use std::io;
use std::ptr::NonNull;
use std::sync::Arc;

use limit_traffic_core::Table;
use memmap2::{Advice, MmapMut};

/// As [`Table::new`], but a fork would not share it. So it can lie in huge pages, where a key is found sooner.
pub fn private_table(bytes: usize, secret: u128) -> io::Result<Table> {
    let mut map = MmapMut::map_anon(bytes)?;
    // Not every kernel has them.
    let _ = map.advise(Advice::HugePage);
    let memory = NonNull::from(&mut map[..]);
    // SAFETY: a new mapping is zeroed and aligned to a page. Only the table has it, and keeps it mapped.
    unsafe { Table::in_memory(memory, Arc::new(map), secret) }.ok_or(io::ErrorKind::Unsupported.into())
}
