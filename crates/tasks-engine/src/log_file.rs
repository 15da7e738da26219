//! The format of one log's file.
//!
//! A log holds the raw output until it reaches its cap. Then it is rewritten as its head (an
//! eighth of the cap), one line that counts the dropped bytes, and its tail (a quarter), and grows
//! again. That line stands at a fixed offset, so the file alone maps cursors to offsets, in any
//! process and after any crash. The new file replaces the old by a rename, so a reader sees one
//! or the other.
//!
//! If another program truncates the file, less than a whole head may be left. The line then stands
//! first, and also gives the head's length.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use tasks_core::Chunk;
use tasks_os::files::{disk_space, is_deleted, open_private, replace, truncate};

use crate::Log;

/// How much of a disk is left to records, and to logs that are shorter than [`SHORT_LOG`].
const RESERVE: u64 = 8 << 20;
const SHORT_LOG: u64 = 64 << 10;

pub(crate) struct LogFile {
    path: PathBuf,
    log: Log,
    file: File,
    size: u64,
    gap: Gap,
    /// The cursor after the last byte. It is ahead of the file if that has been truncated.
    end: u64,
    /// Whether it may take three quarters of the [`RESERVE`].
    pub(crate) uses_reserve: bool,
}

/// The bytes that a file no longer has.
#[derive(Clone, Copy, Default)]
struct Gap {
    /// The cursor of the first, which is the length of the head.
    start: u64,
    len: u64,
}

impl LogFile {
    pub(crate) fn create(path: PathBuf, log: Log) -> io::Result<Self> {
        Self::of(open_to_append(&path)?, path, log)
    }

    pub(crate) fn open(path: PathBuf, log: Log) -> io::Result<Option<Self>> {
        match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => Self::of(file?, path, log).map(Some),
        }
    }

    fn of(file: File, path: PathBuf, log: Log) -> io::Result<Self> {
        let size = file.metadata()?.len();
        let mut this =
            Self { path, log, file, size, gap: Gap::default(), end: 0, uses_reserve: false };
        this.gap = this.find_gap()?.unwrap_or_default();
        this.end = size - this.marker(this.gap).len() as u64 + this.gap.len;
        Ok(this)
    }

    fn find_gap(&self) -> io::Result<Option<Gap>> {
        const LONGEST_MARKER: u64 = 200;
        for offset in [0, self.log.head()].into_iter().filter(|&offset| offset < self.size) {
            let bytes = self.read_at(offset, LONGEST_MARKER.min(self.size - offset))?;
            let text = String::from_utf8_lossy(&bytes);
            let numbers = text.split_whitespace().filter_map(|word| word.parse::<u64>().ok());
            let mut numbers = numbers.filter(|&number| number < 1 << 60);
            let mut number = || numbers.next().unwrap_or(0);
            let gap = Gap { len: number(), start: if offset == 0 { number() } else { offset } };
            let is_marker = gap.len > 0 && text.starts_with(&self.marker(gap));
            if is_marker && self.marker_offset(gap) == offset {
                return Ok(Some(gap));
            }
        }
        Ok(None)
    }

    /// The line that describes a gap.
    fn marker(&self, gap: Gap) -> String {
        let (id, Gap { start, len }) = (&self.log.id, gap);
        if len == 0 {
            String::new()
        } else if start == self.log.head() {
            format!("\n[{id} reached its log cap: {len:19} bytes dropped here]\n")
        } else {
            format!("[{id} had its log truncated: {len} bytes dropped after {start} bytes]\n")
        }
    }

    fn marker_offset(&self, gap: Gap) -> u64 {
        if gap.start == self.log.head() { gap.start } else { 0 }
    }

    /// The offsets in the file at which the head and the tail begin.
    fn offsets(&self) -> (u64, u64) {
        let marker = self.marker(self.gap).len() as u64;
        (if self.marker_offset(self.gap) == 0 { marker } else { 0 }, self.gap.start + marker)
    }

    pub(crate) fn end(&self) -> u64 {
        self.end
    }

    pub(crate) fn skip_to(&mut self, cursor: u64) {
        self.end = cursor;
    }

    pub(crate) fn read(&self, cursor: u64, max: usize) -> io::Result<Chunk> {
        let ((head, tail), resumes) = (self.offsets(), self.gap.start + self.gap.len);
        let (start, offset, stop) = if cursor < self.gap.start {
            (cursor, head + cursor, self.size.min(head + self.gap.start))
        } else {
            (cursor.max(resumes), tail + cursor.saturating_sub(resumes), self.size)
        };
        let bytes = self.read_at(offset, stop.saturating_sub(offset).min(max as u64))?;
        Ok(Chunk::new(start, bytes, start - cursor))
    }

    fn read_at(&self, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(len as usize);
        (&self.file).seek(SeekFrom::Start(offset))?;
        (&self.file).take(len).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            self.repair()?;
            if self.size >= self.log.cap {
                self.keep(self.log.head(), self.log.cap / 4)?;
            }
            let room = (self.log.cap - self.size).min(bytes.len() as u64);
            let written = match (&self.file).write(&bytes[..self.afford(room)?]) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                written => written? as u64,
            };
            let began_at = self.file.stream_position()?.saturating_sub(written);
            if began_at == self.size {
                (self.size, self.end) = (self.size + written, self.end + written);
                bytes = &bytes[written as usize..];
            } else {
                // The file was changed just now. Take the bytes back, and write them once it is
                // repaired.
                truncate(&self.file, &self.path, began_at.min(self.file.metadata()?.len()))?;
            }
        }
        Ok(())
    }

    /// Makes the file fit the cursors again, if another program has deleted or resized it.
    fn repair(&mut self) -> io::Result<()> {
        let found = self.file.metadata()?;
        let (head, tail) = self.offsets();
        self.size = tail + self.end.saturating_sub(self.gap.start + self.gap.len);
        if found.len() < self.size {
            self.keep(found.len().saturating_sub(head).min(self.log.head()), 0)
        } else if is_deleted(&self.file, &found) {
            // Writing on would fill the disk with what nobody can read.
            self.replace(|old, new| old.copy(0, old.size, new))
        } else if found.len() > self.size {
            truncate(&self.file, &self.path, self.size)
        } else {
            Ok(())
        }
    }

    /// How many of `wanted` more bytes the disk can spare. A long log must not take the last of
    /// it, or there would be no room to store its task's outcome.
    fn afford(&self, wanted: u64) -> io::Result<usize> {
        let always = SHORT_LOG.saturating_sub(self.size);
        let disk = (wanted > always).then(|| disk_space(&self.path)).flatten();
        let reserve = |total: u64| RESERVE.min(total / 3) / if self.uses_reserve { 4 } else { 1 };
        let spare = disk.map_or(wanted, |disk| disk.free.saturating_sub(reserve(disk.total)));
        match wanted.min(spare.max(always)) {
            0 => Err(io::Error::new(io::ErrorKind::StorageFull, "No space left on device")),
            bytes => Ok(bytes as usize),
        }
    }

    /// Drops all but this many bytes at the start and at the end.
    fn keep(&mut self, head: u64, tail: u64) -> io::Result<()> {
        let head = if self.gap.len > 0 { head.min(self.gap.start) } else { head };
        let gap = Gap { start: head, len: self.end - head - tail };
        self.replace(|old, new| {
            let marker = old.marker(gap);
            let (before, after) = match old.marker_offset(gap) {
                0 => (marker.as_str(), ""),
                _ => ("", marker.as_str()),
            };
            new.write_all(before.as_bytes())?;
            old.copy(old.offsets().0, head, new)?;
            new.write_all(after.as_bytes())?;
            old.copy(old.size - tail, tail, new)
        })?;
        self.gap = gap;
        Ok(())
    }

    /// Replaces the file with a new one that `fill` writes.
    fn replace(&mut self, fill: impl FnOnce(&Self, &mut File) -> io::Result<()>) -> io::Result<()> {
        let draft = draft_of(&self.path);
        let write = || {
            let mut new =
                open_private(&draft, File::options().write(true).create(true).truncate(true))?;
            fill(self, &mut new)?;
            let replaced = (new.stream_position()?, open_to_append(&draft)?);
            replace(&draft, &self.path).map(|()| replaced)
        };
        (self.size, self.file) = write().inspect_err(|_| drop(fs::remove_file(&draft)))?;
        Ok(())
    }

    fn copy(&self, offset: u64, len: u64, to: &mut File) -> io::Result<()> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        let whole = io::copy(&mut (&self.file).take(len), to)? == len;
        whole.then_some(()).ok_or_else(|| io::Error::other("something else shortened the file"))
    }
}

/// A write in append mode goes to the file's real end, so a truncation leaves no hole of NULs.
fn open_to_append(path: &Path) -> io::Result<File> {
    open_private(path, File::options().read(true).append(true).create(true))
}

pub(crate) fn draft_of(path: &Path) -> PathBuf {
    path.with_extension("new")
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use tasks_core::{Kind, TaskId};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn paging_gives_or_counts_every_byte_once(
            writes in prop::collection::vec(1..6000usize, 0..8),
            page in 1..3000usize,
        ) {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join("log");
            let log = Log { id: TaskId::new(&Kind::BASH, 1), cap: 4096 };
            let output: Vec<u8> = (0..writes.iter().sum()).map(|n: usize| (n % 251) as u8).collect();
            let mut written = 0;
            for len in writes {
                // Opening it anew each time is what a resumed task does.
                LogFile::create(path.clone(), log.clone())?.append(&output[written..][..len])?;
                written += len;
            }

            let file = LogFile::create(path, log)?;
            prop_assert!(file.size <= 4096);
            prop_assert_eq!(file.end(), written as u64);
            let (mut cursor, mut skipped) = (0, 0);
            while cursor < file.end() {
                let chunk = file.read(cursor, page)?;
                prop_assert_eq!(chunk.start, cursor + chunk.skipped);
                prop_assert_eq!(&chunk.bytes, &output[chunk.start as usize..chunk.end() as usize]);
                (cursor, skipped) = (chunk.end(), skipped + chunk.skipped);
            }
            prop_assert_eq!(skipped == 0, written <= 4096);
        }

        #[test]
        fn cursors_keep_their_meaning_whenever_the_file_is_truncated(
            steps in prop::collection::vec((1..3000usize, prop::option::of(0..1500u64)), 1..8),
        ) {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join("log");
            let log = Log { id: TaskId::new(&Kind::BASH, 1), cap: 4096 };
            let (mut writer, mut output) = (LogFile::create(path.clone(), log.clone())?, Vec::new());
            for (len, truncate_to) in steps {
                let file = File::options().write(true).open(&path)?;
                file.set_len(truncate_to.unwrap_or(u64::MAX).min(file.metadata()?.len()))?;
                let from = output.len();
                output.extend((from..from + len).map(|n| (1 + n % 251) as u8));
                writer.append(&output[from..])?;

                let (reader, mut cursor) = (LogFile::open(path.clone(), log.clone())?.unwrap(), 0);
                prop_assert_eq!(reader.end(), output.len() as u64);
                prop_assert_eq!(reader.read(reader.end() - 1, 9)?.bytes.len(), 1);
                while cursor < reader.end() {
                    let chunk = reader.read(cursor, 700)?;
                    prop_assert_eq!(&chunk.bytes, &output[chunk.start as usize..chunk.end() as usize]);
                    cursor = chunk.end();
                }
            }
        }
    }
}
