//! Opening a state file, and replacing it.
//!
//! A file of the right size whose times are on our clock is used as it is. Any other is never changed: its
//! records are copied into a new file, which then takes its name.

use std::cell::RefCell;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use limit_traffic_core::{Nanos, Table};
use memmap2::{MmapOptions, MmapRaw};

use super::format::{Fault, FileId, Header, Mapped, failed, id_of};
use super::stamp::{self, Stamp};
use crate::clock;

/// What is wrong with a state file.
#[derive(Debug, thiserror::Error)]
#[error("state file \"{}\" {fault}", path.display())]
pub struct StateFileError {
    path: PathBuf,
    fault: Fault,
}

fn file_id(metadata: io::Result<fs::Metadata>) -> Option<FileId> {
    metadata.ok().as_ref().map(id_of)
}

/// A zone's table in a mapped file.
pub struct StateFile {
    path: PathBuf,
    mapped: Mapped,
    /// The file that had the name when it was opened.
    origin: Option<FileId>,
    /// Set while the mapped file is new and has yet to take the name.
    replacement: RefCell<Option<Replacement>>,
}

struct Replacement {
    temporary: PathBuf,
    source: Source,
}

/// What a new file replaces. Either holds a lock through its map, until it is dropped.
enum Source {
    File { old: Box<Mapped>, is_on_clock: bool },
    Nothing { _claim: Claim },
}

/// The right to create a file: a lock on a name beside it, since the file itself is not there to lock.
struct Claim {
    path: PathBuf,
    _lock: MmapRaw,
}

impl Claim {
    fn take(file: &Path) -> Result<Self, Fault> {
        // No process has this id.
        let path = temporary_name(file, 0);
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let claim = options.open(&path).map_err(failed("created"))?;
        lock(&claim, &path)?;
        let claim = Self { _lock: MmapOptions::new().len(1).map_raw(&claim).map_err(failed("mapped"))?, path };
        // Another master may have finished since this one found no file.
        if file.exists() { Err(Fault::Busy) } else { Ok(claim) }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        // After a failed reload; otherwise the name is already gone.
        let _ = fs::remove_file(&self.temporary);
    }
}

impl StateFile {
    /// What `nginx -t` does: finds the faults that it can without writing.
    pub fn test(path: &Path) -> Result<(), StateFileError> {
        let result = open_existing(path, OpenOptions::new().read(true)).and_then(|file| match file {
            Some(file) => Header::read(&file).map(drop),
            None => path.parent().unwrap_or(path).metadata().map(drop).map_err(failed("created")),
        });
        result.map_err(|fault| StateFileError { path: path.to_owned(), fault })
    }

    /// Maps the file, or a new one to replace it. `secret` is used if there is no file yet.
    /// `in_use` is the zone's file before this reload.
    pub fn open(path: &Path, size: usize, secret: u128, in_use: Option<&Self>) -> Result<Self, StateFileError> {
        Self::try_open(path, size as u64, secret, in_use)
            .map_err(|fault| StateFileError { path: path.to_owned(), fault })
    }

    fn try_open(path: &Path, size: u64, secret: u128, in_use: Option<&Self>) -> Result<Self, Fault> {
        let Some(file) = open_existing(path, OpenOptions::new().read(true).write(true))? else {
            return Self::replace(path, size, secret, Source::Nothing { _claim: Claim::take(path)? });
        };
        lock(&file, path)?;
        let old = Mapped::new(&file, Header::read(&file)?, secret)?;
        clock::start(old.stamp().clock_to_adopt(&Stamp::now(), clock::monotonic()));
        let is_ours = in_use.is_some_and(|in_use| in_use.mapped.id == old.id);
        let is_on_clock = is_ours || old.stamp().is_on_clock_of(&Stamp::now(), clock::monotonic());
        if !is_on_clock || old.header.table_size != size {
            return Self::replace(path, size, old.table.secret(), Source::File { old: Box::new(old), is_on_clock });
        }
        old.header.fill_holes(&file)?;
        file.unlock().map_err(failed("unlocked"))?;
        Ok(Self { path: path.to_owned(), origin: Some(old.id), mapped: old, replacement: RefCell::new(None) })
    }

    fn replace(path: &Path, table_size: u64, secret: u128, source: Source) -> Result<Self, Fault> {
        let origin = if let Source::File { old, .. } = &source { Some(old.id) } else { None };
        let replacement = Replacement { temporary: temporary_name(path, std::process::id()), source };
        // A killed master may have left its temporary file behind.
        let _ = fs::remove_file(&replacement.temporary);
        // Only the master reads it, and it holds the secret.
        let file = OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(&replacement.temporary);
        let file = file.map_err(failed("created"))?;
        let header = Header { table_size, boot_id: stamp::boot_id() };
        header.create(&file)?;
        let mapped = Mapped::new(&file, header, secret)?;
        Ok(Self { path: path.to_owned(), mapped, origin, replacement: RefCell::new(Some(replacement)) })
    }

    /// The table in it.
    pub fn table(&self) -> &Table {
        &self.mapped.table
    }

    /// Notes the time, from which the next boot tells how long the machine was down.
    pub fn stamp(&self) {
        self.mapped.set_stamp(&Stamp::now());
    }

    /// Whether this is `previous`, or replaces it.
    pub fn continues(&self, previous: &Self) -> bool {
        self.origin == Some(previous.mapped.id)
    }

    /// False if someone has cut the file short, after which reading its map would kill the process.
    pub fn is_intact(&self) -> bool {
        self.mapped.is_intact()
    }

    /// Copies the old file's records into a new one. Returns how many found no room.
    pub fn fill(&self) -> u64 {
        let replacement = self.replacement.borrow();
        let Some(Replacement { source: Source::File { old, is_on_clock }, .. }) = &*replacement else { return 0 };
        let now = Stamp::now();
        let old_now = if *is_on_clock { now.steady } else { old.stamp().time_at(&now) };
        self.table().absorb(&old.table, Nanos(old_now), Nanos(now.steady))
    }

    /// Gives a new file its name, once it is safely on the disk.
    pub fn install(&self) -> Result<(), StateFileError> {
        self.stamp();
        let Some(replacement) = self.replacement.take() else { return Ok(()) };
        let installed = self.mapped.sync().and_then(|()| fs::rename(&replacement.temporary, &self.path));
        installed.map_err(|error| StateFileError { path: self.path.clone(), fault: Fault::System("replaced", error) })
    }
}

/// Looks before it opens, since opening a pipe would wait for ever.
fn open_existing(path: &Path, options: &OpenOptions) -> Result<Option<File>, Fault> {
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => options.open(path).map(Some).map_err(failed("opened")),
        Ok(_) => Err(Fault::Special),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Fault::System("opened", error)),
    }
}

fn temporary_name(path: &Path, pid: u32) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{pid}.new"));
    name.into()
}

/// Keeps two masters from each giving the name to a file of their own. The lock lasts while the
/// file is open or mapped.
fn lock(file: &File, path: &Path) -> Result<(), Fault> {
    match file.try_lock() {
        Ok(()) if file_id(file.metadata()) == file_id(path.metadata()) => Ok(()),
        Ok(()) | Err(TryLockError::WouldBlock) => Err(Fault::Busy),
        Err(TryLockError::Error(error)) => Err(Fault::System("locked", error)),
    }
}
