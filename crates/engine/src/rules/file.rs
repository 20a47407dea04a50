//! Reading a rules file, and telling whether it has changed.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use limit_traffic_rules::{MAX_FILE_BYTES, RulesError};

/// Longer than the steps in which a file system's clock moves.
const SETTLES_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot be read ({0})")]
    Unreadable(#[from] io::Error),
    #[error("could not be given shared memory ({0})")]
    NoMemory(io::Error),
    #[error("is not a regular file")]
    NotAFile,
    #[error("is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("is invalid: {0}")]
    Invalid(#[from] RulesError),
    #[error("could not be loaded, since the module panicked ({})", .0.escape_debug())]
    Panicked(String),
}

/// A hash that is the same in every process of one nginx.
pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Differs after any edit, rename or change of a link. It also changes once a new file has settled,
/// since two edits in quick succession can have one timestamp.
pub fn signature(path: &Path) -> u64 {
    let describe = |file: std::fs::Metadata| {
        let is_new = file.modified().ok().and_then(|time| time.elapsed().ok()).is_some_and(|age| age < SETTLES_AFTER);
        (file.dev(), file.ino(), file.len(), file.modified().ok(), file.ctime(), file.ctime_nsec(), is_new)
    };
    hash(path.metadata().map(describe).map_err(|error| error.kind()))
}

pub fn read(path: &Path) -> Result<Vec<u8>, LoadError> {
    // Opening a pipe would block.
    let metadata = Some(path.metadata()?).filter(|metadata| metadata.is_file()).ok_or(LoadError::NotAFile)?;
    if metadata.len() > MAX_FILE_BYTES as u64 {
        return Err(LoadError::TooLarge);
    }
    let mut text = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut text)?;
    Ok(text)
}
