//! One log, read as chunks of whole lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;
use memchr::memrchr;

/// Small enough to be parsed from a core's own cache.
const CHUNK: u64 = 128 << 10;
/// nginx's buffers for a request are far smaller, even with every byte escaped.
pub const LONGEST_LINE: usize = 1 << 20;

const OTHER_PACKINGS: [(&[u8], &str); 6] = [
    (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (b"\xfd7zXZ", "compressed with xz"),
    (b"BZh", "compressed with bzip2"),
    (b"PK\x03\x04", "a zip archive"),
    (b"\xff\xfe", "in UTF-16"),
    (b"\xfe\xff", "in UTF-16"),
];

pub struct Source {
    pub name: String,
    reader: Box<dyn BufRead + Send>,
    /// The start of the line that the last chunk had no room for.
    rest: Vec<u8>,
}

impl Source {
    /// `-` is standard input. What is read of a file is added to `progress`, and its size to that one's length.
    pub fn open(path: &Path, progress: &ProgressBar) -> Result<Self> {
        let is_input = path == Path::new("-");
        let name = if is_input { "standard input".into() } else { path.display().to_string() };
        if is_input && io::stdin().is_terminal() {
            bail!("name a log, or pipe one in");
        }
        let open = || -> Result<Box<dyn BufRead + Send>> {
            let file: Box<dyn Read + Send> = if is_input { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
            progress.inc_length(path.metadata().map_or(0, |metadata| metadata.len()));
            let mut reader = BufReader::new(progress.wrap_read(file));
            let start = reader.fill_buf()?;
            if let Some((_, packing)) = OTHER_PACKINGS.iter().find(|(mark, _)| start.starts_with(mark)) {
                bail!("it is {packing}, and a log must be plain text or gzipped");
            }
            match start.starts_with(b"\x1f\x8b") {
                true => Ok(Box::new(BufReader::new(MultiGzDecoder::new(reader)))),
                false => Ok(Box::new(reader)),
            }
        };
        Ok(Self { reader: open().with_context(|| format!("cannot read {name}"))?, name, rest: Vec::new() })
    }

    /// The next lines, or nothing at the end. Of a line that is too long, only enough is kept to show that.
    pub fn next_chunk(&mut self) -> Result<Vec<u8>> {
        self.read_chunk().with_context(|| format!("cannot read {}", self.name))
    }

    fn read_chunk(&mut self) -> io::Result<Vec<u8>> {
        let mut chunk = Vec::with_capacity(self.rest.len() + CHUNK as usize);
        chunk.append(&mut self.rest);
        loop {
            let searched = chunk.len();
            if (&mut self.reader).take(CHUNK).read_to_end(&mut chunk)? == 0 {
                return Ok(chunk);
            }
            if let Some(end) = memrchr(b'\n', &chunk[searched..]) {
                self.rest.extend(chunk.drain(searched + end + 1..));
                return Ok(chunk);
            }
            // Rotation by truncating can leave any number of zeroes before a line.
            chunk.drain(..chunk.iter().take_while(|byte| **byte == 0).count());
            if chunk.len() > LONGEST_LINE {
                self.reader.skip_until(b'\n')?;
                chunk.push(b'\n');
                return Ok(chunk);
            }
        }
    }
}
