//! A state file's bytes: a header page, and then the table as it lies in memory.
//!
//! `docs/state.md` describes the format. A change to it, to the table's slots or to how keys and
//! meanings are derived needs a new version, and a migration from this one.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use limit_traffic_core::internal::Shared;
use limit_traffic_core::{Clock, Nanos, Table};
use memmap2::MmapRaw;

use crate::system::SystemClock;

const _: () = assert!(cfg!(target_endian = "little"), "state files are little-endian");

const MAGIC: &[u8; 16] = b"limit_traffic\n\0\0";
const VERSION: u64 = 1;
const VERSION_AT: usize = 16;
const TABLE_SIZE_AT: usize = 24;
const BOOT_ID_AT: usize = 32;
const STAMP_AT: usize = 72;
const TABLE_AT: usize = 4096;
/// No zone is smaller.
const SMALLEST_TABLE: u64 = 32 * 1024;

/// The text of the kernel's boot id.
pub type BootId = [u8; 36];

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("is not a state file of this module")]
    Foreign,
    #[error("is not a regular file")]
    Special,
    #[error("has format version {0}, and this module reads only version {VERSION}")]
    Version(u64),
    #[error("is truncated: it has {0} bytes, less than a header; remove it to start afresh")]
    Stub(u64),
    #[error("is truncated or damaged: it has {0} bytes and should have {1}; remove it to start afresh")]
    Size(u64, u64),
    #[error("is being rewritten by another nginx")]
    Busy,
    #[error("could not be {0} ({1})")]
    System(&'static str, io::Error),
}

pub fn failed(action: &'static str) -> impl Fn(io::Error) -> Fault {
    move |error| Fault::System(action, error)
}

#[derive(PartialEq, Eq)]
pub struct Header {
    pub table_size: u64,
    pub boot_id: BootId,
}

impl Header {
    pub fn file_size(&self) -> u64 {
        self.table_size.saturating_add(TABLE_AT as u64)
    }

    /// Reads the header, and checks that the rest of the file is there.
    pub fn read(file: &File) -> Result<Self, Fault> {
        let size = file.metadata().map_err(failed("read"))?.len();
        let mut bytes = [0; STAMP_AT];
        let length = file.read_at(&mut bytes, 0).map_err(failed("read"))?;
        let number = |at: usize| u64::from_le_bytes(std::array::from_fn(|index| bytes[at + index]));
        let header =
            Self { table_size: number(TABLE_SIZE_AT), boot_id: std::array::from_fn(|index| bytes[BOOT_ID_AT + index]) };
        if !MAGIC.starts_with(&bytes[..length.min(MAGIC.len())]) {
            Err(Fault::Foreign)
        } else if length < bytes.len() {
            Err(Fault::Stub(size))
        } else if number(VERSION_AT) != VERSION {
            Err(Fault::Version(number(VERSION_AT)))
        } else if size != header.file_size() {
            Err(Fault::Size(size, header.file_size()))
        } else if header.table_size < SMALLEST_TABLE {
            Err(Fault::Foreign)
        } else {
            Ok(header)
        }
    }

    /// Makes an empty file into an empty table. All blocks are allocated now, since a write to a
    /// mapped hole on a full disk would kill the worker.
    pub fn create(&self, file: &File) -> Result<(), Fault> {
        // SAFETY: the descriptor is open.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, self.file_size() as libc::off_t) } {
            0 => {}
            error => return Err(Fault::System("allocated", io::Error::from_raw_os_error(error))),
        }
        let bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &self.table_size.to_le_bytes(), &self.boot_id].concat();
        file.write_all_at(&bytes, 0).map_err(failed("written"))
    }
}

/// A state file in memory.
pub struct Mapped {
    pub file: File,
    pub header: Header,
    pub table: Table,
    /// The steady clock when the file was last in use, and how far ahead the wall clock was.
    stamp: Shared<AtomicU64>,
}

impl Mapped {
    /// Maps a file that has `header`. `secret` is used if its table is new.
    pub fn new(file: File, header: Header, secret: u128) -> Result<Self, Fault> {
        let map = Arc::new(MmapRaw::map_raw(&file).map_err(failed("mapped"))?);
        let start = NonNull::new(map.as_mut_ptr()).filter(|_| map.len() as u64 == header.file_size());
        let start = start.ok_or(Fault::Size(map.len() as u64, header.file_size()))?;
        // SAFETY: the map is page-aligned, is as long as the header says, and is used only through these two.
        let (stamp, table) = unsafe {
            let table = NonNull::slice_from_raw_parts(start.add(TABLE_AT), map.len() - TABLE_AT);
            (Shared::from_raw(start.add(STAMP_AT), 2, map.clone()), Table::in_memory(table, map, secret))
        };
        Ok(Self { file, header, table: table.ok_or(Fault::Foreign)?, stamp })
    }

    /// Allocates the blocks that a copying tool left out. The file may be in use, so this is not
    /// `posix_fallocate`, which writes zeroes where the file system cannot do it.
    pub fn fill_holes(&self) -> Result<(), Fault> {
        // SAFETY: the descriptor is open.
        let result = unsafe { libc::fallocate(self.file.as_raw_fd(), 0, 0, self.header.file_size() as libc::off_t) };
        match io::Error::last_os_error() {
            error if result != 0 && error.kind() != io::ErrorKind::Unsupported => {
                Err(Fault::System("allocated", error))
            }
            _ => Ok(()),
        }
    }

    pub fn stamp(&self) {
        let now = SystemClock.now();
        self.stamp[0].store(now.0, Relaxed);
        self.stamp[1].store(SystemClock.unix().0.wrapping_sub(now.0), Relaxed);
    }

    /// Whether the file's times are on the steady clock of this boot.
    pub fn is_on_clock(&self, boot_id: &BootId) -> bool {
        self.header.boot_id == *boot_id && self.stamp[0].load(Relaxed) <= SystemClock.now().0
    }

    /// What the clock of the file's own boot would show now. The wall clock tells how long the
    /// machine was down; if it has gone back, no time has passed.
    pub fn own_time(&self) -> Nanos {
        let last_used = self.stamp[0].load(Relaxed);
        let last_unix = Nanos(last_used.wrapping_add(self.stamp[1].load(Relaxed)));
        Nanos(last_used) + (SystemClock.unix() - last_unix)
    }
}
