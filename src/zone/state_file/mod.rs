//! `state_file=`: a zone's table in a mapped file.
//!
//! A file of the right size from this boot is used as it is. Any other is never changed: its
//! records are copied into a new file, which then takes its name.

mod format;

use std::cell::RefCell;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use limit_traffic_core::{Clock, Table};

use crate::system::SystemClock;
use format::{BootId, Fault, Header, Mapped, failed};

#[derive(Debug, thiserror::Error)]
#[error("state file \"{}\" {fault}", path.display())]
pub struct StateFileError {
    path: PathBuf,
    fault: Fault,
}

type FileId = (u64, u64);

fn file_id(metadata: io::Result<fs::Metadata>) -> Option<FileId> {
    metadata.ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other || file_id(one.metadata()).is_some_and(|id| Some(id) == file_id(other.metadata()))
}

/// The path with its links followed, so that a new file replaces the target and not the link.
pub fn real_path(path: &Path) -> PathBuf {
    let in_real_directory = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_directory).unwrap_or_else(|| path.to_owned())
}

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
    /// Locked until this is dropped.
    old: Option<Mapped>,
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
    pub fn open(path: &Path, size: usize, secret: u128) -> Result<Self, StateFileError> {
        Self::try_open(path, size, secret).map_err(|fault| StateFileError { path: path.to_owned(), fault })
    }

    fn try_open(path: &Path, size: usize, secret: u128) -> Result<Self, Fault> {
        let header = Header { table_size: size as u64, boot_id: boot_id()? };
        let old =
            open_locked(path)?.map(|file| Header::read(&file).and_then(|header| Mapped::new(file, header, secret)));
        let old = old.transpose()?;
        let origin = old.as_ref().and_then(|old| file_id(old.file.metadata()));
        let (mapped, replacement) = match old {
            Some(old) if old.header == header && old.is_on_clock(&header.boot_id) => {
                old.fill_holes()?;
                old.file.unlock().map_err(failed("unlocked"))?;
                (old, None)
            }
            old => {
                let secret = old.as_ref().map_or(secret, |old| old.table.secret());
                let mut temporary = path.as_os_str().to_owned();
                temporary.push(format!(".{}.new", std::process::id()));
                let replacement = Replacement { temporary: temporary.into(), old };
                // One that a killed master left behind.
                let _ = fs::remove_file(&replacement.temporary);
                // Only the master reads it, and it holds the secret.
                let file =
                    OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(&replacement.temporary);
                let file = file.map_err(failed("created"))?;
                header.create(&file)?;
                (Mapped::new(file, header, secret)?, Some(replacement))
            }
        };
        Ok(Self { path: path.to_owned(), mapped, origin, replacement: RefCell::new(replacement) })
    }

    pub fn table(&self) -> &Table {
        &self.mapped.table
    }

    /// Notes the time, from which the next boot tells how long the machine was down.
    pub fn stamp(&self) {
        self.mapped.stamp();
    }

    /// Whether this is `previous`, or replaces it.
    pub fn continues(&self, previous: &Self) -> bool {
        self.origin == file_id(previous.mapped.file.metadata())
    }

    /// False if someone has cut the file short, after which reading its map would kill the process.
    pub fn is_intact(&self) -> bool {
        self.mapped.file.metadata().is_ok_and(|metadata| metadata.len() >= self.mapped.header.file_size())
    }

    /// Copies the old file's records into a new one. Returns how many found no room.
    pub fn fill(&self) -> u64 {
        let replacement = self.replacement.borrow();
        let Some(old) = replacement.as_ref().and_then(|replacement| replacement.old.as_ref()) else { return 0 };
        let now = SystemClock.now();
        let old_now = if old.is_on_clock(&self.mapped.header.boot_id) { now } else { old.own_time() };
        self.table().absorb(&old.table, old_now, now)
    }

    /// Gives a new file its name, once it is safely on the disk.
    pub fn install(&self) -> Result<(), StateFileError> {
        self.stamp();
        let Some(replacement) = self.replacement.take() else { return Ok(()) };
        let installed = self.mapped.file.sync_all().and_then(|()| fs::rename(&replacement.temporary, &self.path));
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

/// The lock keeps two masters from each replacing the file with a copy of their own.
fn open_locked(path: &Path) -> Result<Option<File>, Fault> {
    let Some(file) = open_existing(path, OpenOptions::new().read(true).write(true))? else { return Ok(None) };
    match file.try_lock() {
        Ok(()) if file_id(file.metadata()) == file_id(path.metadata()) => Ok(Some(file)),
        Ok(()) | Err(TryLockError::WouldBlock) => Err(Fault::Busy),
        Err(TryLockError::Error(error)) => Err(Fault::System("locked", error)),
    }
}

fn boot_id() -> Result<BootId, Fault> {
    let mut id = [0; size_of::<BootId>()];
    let read = File::open("/proc/sys/kernel/random/boot_id").and_then(|mut file| file.read_exact(&mut id));
    read.map(|()| id).map_err(failed("matched to this boot, for lack of /proc/sys/kernel/random/boot_id"))
}
