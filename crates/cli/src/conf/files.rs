//! Following `include`, on disk or within the output of `nginx -T`.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail};
use glob::{MatchOptions, Pattern};
use limit_traffic_config::{Directive, Word};

use super::syntax;

/// Only a file that includes itself goes deeper.
const DEEPEST_INCLUDE: usize = 32;
const DUMP_HEADING: &[u8] = b"# configuration file ";
/// As in the C library's `glob`, which nginx calls.
const GLOB: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// A whole configuration.
pub struct Loaded {
    pub directives: Vec<Directive>,
    /// What the names of files are relative to.
    pub directory: PathBuf,
    /// The includes that name no file here.
    pub notes: Vec<String>,
}

/// `-` is standard input.
pub fn load(path: &Path) -> Result<Loaded> {
    let mut text = Vec::new();
    let read = match path == Path::new("-") {
        true => io::Read::read_to_end(&mut io::stdin(), &mut text).map(drop),
        false => fs::read(path).map(|read| text = read),
    };
    read.with_context(|| format!("cannot read {}", path.display()))?;
    let dump = split_dump(&text);
    let (main, text) = dump.first().cloned().unwrap_or((path.into(), text));
    let mut files = Files { directory: main.parent().unwrap_or(&main).into(), dump, notes: Vec::new() };
    let directives = files.parse(&main, &text, 0)?;
    Ok(Loaded { directives, directory: files.directory, notes: files.notes })
}

/// The files in the output of `nginx -T`, or none if it is anything else.
fn split_dump(text: &[u8]) -> Vec<(PathBuf, Vec<u8>)> {
    let mut files: Vec<(PathBuf, Vec<u8>)> = Vec::new();
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        let bare = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end();
        match (bare.strip_prefix(DUMP_HEADING).and_then(|rest| rest.strip_suffix(b":")), files.last_mut()) {
            (Some(name), _) => files.push((Word::new(name).path().into(), Vec::new())),
            // Where both of nginx's outputs went to one file, its messages may stand anywhere.
            _ if bare.starts_with(b"nginx: ") => {}
            (None, Some((_, text))) => text.extend_from_slice(line),
            (None, None) if bare.is_empty() || bare.first().is_some_and(u8::is_ascii_digit) => {}
            (None, None) => break,
        }
    }
    files
}

struct Files {
    directory: PathBuf,
    dump: Vec<(PathBuf, Vec<u8>)>,
    notes: Vec<String>,
}

impl Files {
    fn parse(&mut self, path: &Path, text: &[u8], depth: usize) -> Result<Vec<Directive>> {
        self.expand(syntax::parse(&Word::new(path.as_os_str().as_bytes()), text)?, depth)
    }

    /// Puts the directives of the included files in the place of each `include`.
    fn expand(&mut self, directives: Vec<Directive>, depth: usize) -> Result<Vec<Directive>> {
        let mut expanded = Vec::new();
        for directive in directives {
            let ([name], true) = (&directive.arguments[..], directive.name.is("include")) else {
                expanded.push(Directive { block: self.expand(directive.block, depth)?, ..directive });
                continue;
            };
            let position = &directive.position;
            if depth == DEEPEST_INCLUDE {
                bail!("more than {depth} files include one another in {position}");
            }
            let pattern = self.directory.join(name.path());
            let found = self.find(&pattern).with_context(|| format!("cannot include {name} in {position}"))?;
            // As for nginx, a pattern may match nothing. But if its directory is missing too, this is another machine.
            let may_be_empty = name.iter().any(|byte| b"*?[".contains(byte))
                && (!self.dump.is_empty() || pattern.parent().is_some_and(Path::is_dir));
            if found.is_empty() && !may_be_empty {
                self.notes.push(format!("There is no {name} to include in {position}, so what it has is left out."));
            }
            for (path, text) in found {
                expanded.extend(self.parse(&path, &text, depth + 1)?);
            }
        }
        Ok(expanded)
    }

    /// The files that `pattern` names, in order.
    fn find(&self, pattern: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let pattern = pattern.to_string_lossy();
        if self.dump.is_empty() {
            let read = |path: PathBuf| Ok((path.clone(), fs::read(&path).with_context(|| path.display().to_string())?));
            return glob::glob_with(&pattern, GLOB)?.map(|path| read(path?)).collect();
        }
        let pattern = Pattern::new(&pattern)?;
        let mut found: Vec<_> =
            self.dump.iter().filter(|(path, _)| pattern.matches_path_with(path, GLOB)).cloned().collect();
        found.sort();
        Ok(found)
    }
}
