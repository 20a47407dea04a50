//! Keeping two zones from sharing a state file, by whichever paths they name it.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::Word;

/// A device and an inode.
type FileId = (u64, u64);

fn file_id(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// The path with its links followed, so that a new file replaces the target and not the link.
pub fn real_path(path: &Path) -> PathBuf {
    let in_real_directory = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_directory).unwrap_or_else(|| path.to_owned())
}

/// The name of the zone that each state file belongs to.
#[derive(Default)]
pub struct StateFiles {
    by_path: HashMap<PathBuf, Word>,
    by_id: HashMap<FileId, Word>,
}

impl StateFiles {
    /// Gives the file to `zone`, or fails with the name of the zone that has it.
    pub fn claim(&mut self, path: &Path, zone: &Word) -> Result<(), Word> {
        let id = file_id(path);
        if let Some(owner) = self.by_path.get(path).or_else(|| self.by_id.get(&id?)) {
            return Err(owner.clone());
        }
        self.by_path.insert(path.to_owned(), zone.clone());
        self.by_id.extend(id.map(|id| (id, zone.clone())));
        Ok(())
    }
}
