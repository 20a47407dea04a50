//! A state file's bytes: a header page, and then the table as it lies in memory.
//!
//! `docs/formats.md` describes the format. A change to it, to the table's cells or to how keys and
//! tags are derived needs a new version, and a migration from this one.

use std::fs::{File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr};

use limit_traffic_core::Table;
use limit_traffic_core::internal::Shared;
use memmap2::MmapRaw;

use super::stamp::{BootId, Stamp};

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

/// A file's device and inode.
pub type FileId = (u64, u64);

pub fn id_of(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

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

    /// Allocates the blocks that a copying tool left out. The file may be in use, so this is not
    /// `posix_fallocate`, which writes zeroes where the file system cannot do it.
    pub fn fill_holes(&self, file: &File) -> Result<(), Fault> {
        // SAFETY: the descriptor is open.
        let result = unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, self.file_size() as libc::off_t) };
        match io::Error::last_os_error() {
            error if result != 0 && error.kind() != io::ErrorKind::Unsupported => {
                Err(Fault::System("allocated", error))
            }
            _ => Ok(()),
        }
    }
}

/// A state file in memory. It holds no descriptor, of which a reload would need twice as many as a start.
pub struct Mapped {
    pub id: FileId,
    pub header: Header,
    pub table: Table,
    map: Arc<MmapRaw>,
    stamp: Shared<AtomicU64>,
}

impl Mapped {
    /// Maps a file that has `header`. `secret` is used if its table is new.
    pub fn new(file: &File, header: Header, secret: u128) -> Result<Self, Fault> {
        let id = id_of(&file.metadata().map_err(failed("read"))?);
        let map = Arc::new(MmapRaw::map_raw(file).map_err(failed("mapped"))?);
        let start = NonNull::new(map.as_mut_ptr()).filter(|_| map.len() as u64 == header.file_size());
        let start = start.ok_or(Fault::Size(map.len() as u64, header.file_size()))?;
        // SAFETY: the map is page-aligned, is as long as the header says, and is accessed only through these two.
        let (stamp, table) = unsafe {
            let table = NonNull::slice_from_raw_parts(start.add(TABLE_AT), map.len() - TABLE_AT);
            (Shared::from_raw(start.add(STAMP_AT), 4, map.clone()), Table::in_memory(table, map.clone(), secret))
        };
        Ok(Self { id, header, table: table.ok_or(Fault::Foreign)?, map, stamp })
    }

    /// False if someone has cut the file short, after which reading its map would kill the process.
    pub fn is_intact(&self) -> bool {
        let last_word = self.map.as_ptr().wrapping_add((self.map.len() / 4 - 1) * 4);
        let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // The file may have no name to ask by. A futex call has the kernel read the word, and report a fault.
        // SAFETY: the call only reads the word and the timeout.
        let result =
            unsafe { libc::syscall(libc::SYS_futex, last_word, libc::FUTEX_WAIT, u32::MAX, ptr::from_ref(&no_wait)) };
        result == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
    }

    /// Waits until the file is on the disk.
    pub fn sync(&self) -> io::Result<()> {
        self.map.flush()
    }

    pub fn stamp(&self) -> Stamp {
        let [steady, unix_lead, has_boot_lead, boot_lead] = std::array::from_fn(|at| self.stamp[at].load(Relaxed));
        Stamp { boot_id: self.header.boot_id, steady, unix_lead, boot_lead: (has_boot_lead == 1).then_some(boot_lead) }
    }

    pub fn set_stamp(&self, stamp: &Stamp) {
        self.stamp[0].store(stamp.steady, Relaxed);
        self.stamp[1].store(stamp.unix_lead, Relaxed);
        self.stamp[3].store(stamp.boot_lead.unwrap_or(0), Relaxed);
        self.stamp[2].store(stamp.boot_lead.is_some().into(), Relaxed);
    }
}
