//! The format of one log's file.
//!
//! A log holds the raw output until it reaches its cap. Then it is rewritten as its head (an
//! eighth of the cap), one line that counts the dropped bytes, and its tail (a quarter), and grows
//! again. That line stands at a fixed offset, so the file alone maps cursors to offsets, in any
//! process and after any crash. The new file replaces the old by a rename, so a reader sees one
//! or the other.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use tasks_core::Chunk;

use crate::Log;

/// How much of a disk is left to records, and to logs that are shorter than [`SHORT_LOG`].
const RESERVE: u64 = 8 << 20;
const SHORT_LOG: u64 = 64 << 10;

/// Creates a folder and its parents, for this user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(crate) struct LogFile {
    path: PathBuf,
    log: Log,
    file: File,
    size: u64,
    /// How many bytes were dropped after the head.
    dropped: u64,
}

impl LogFile {
    pub(crate) fn create(path: PathBuf, log: Log) -> io::Result<Self> {
        Self::of(open_private(&path)?, path, log)
    }

    pub(crate) fn open(path: PathBuf, log: Log) -> io::Result<Option<Self>> {
        match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => Self::of(file?, path, log).map(Some),
        }
    }

    fn of(file: File, path: PathBuf, log: Log) -> io::Result<Self> {
        let size = file.metadata()?.len();
        let mut this = Self { path, log, file, size, dropped: 0 };
        if size > this.head() {
            let mut line = this.marker(0).into_bytes();
            if this.file.read_exact_at(&mut line, this.head()).is_ok() {
                let line = String::from_utf8_lossy(&line);
                let count = line.split_whitespace().find_map(|word| word.parse().ok());
                this.dropped = count.filter(|&count| this.marker(count) == line).unwrap_or(0);
            }
        }
        Ok(this)
    }

    fn head(&self) -> u64 {
        self.log.cap / 8
    }

    fn marker(&self, dropped: u64) -> String {
        format!("\n[{} reached its log cap: {dropped:19} bytes dropped here]\n", self.log.id)
    }

    /// The offset in the file at which the tail begins.
    fn tail(&self) -> u64 {
        self.head() + if self.dropped > 0 { self.marker(0).len() as u64 } else { 0 }
    }

    pub(crate) fn end(&self) -> u64 {
        self.size + self.head() + self.dropped - self.tail()
    }

    pub(crate) fn read(&self, cursor: u64, max: usize) -> io::Result<Chunk> {
        let (start, offset, stop) = if self.dropped == 0 {
            (cursor, cursor, self.size)
        } else if cursor < self.head() {
            (cursor, cursor, self.head())
        } else {
            let resumes = self.head() + self.dropped;
            (cursor.max(resumes), self.tail() + cursor.saturating_sub(resumes), self.size)
        };
        let mut bytes = vec![0; stop.saturating_sub(offset).min(max as u64) as usize];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(Chunk::new(start, bytes, start - cursor))
    }

    pub(crate) fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if self.file.metadata()?.nlink() == 0 {
            // Someone deleted it. Writing on would fill the disk with what nobody can read.
            self.rewrite(|old, new| old.copy(0, old.size, new))?;
        }
        while !bytes.is_empty() {
            if self.size >= self.log.cap {
                self.shorten()?;
            }
            let room = (self.log.cap - self.size).min(bytes.len() as u64);
            let written = match self.file.write_at(&bytes[..self.afford(room)?], self.size) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
                written => written?,
            };
            self.size += written as u64;
            bytes = &bytes[written..];
        }
        Ok(())
    }

    /// How many of `wanted` more bytes the disk can spare. A long log must not take the last of
    /// it, or there would be no room to store its task's outcome.
    fn afford(&self, wanted: u64) -> io::Result<usize> {
        let modest = SHORT_LOG.saturating_sub(self.size);
        let disk = (wanted > modest).then(|| rustix::fs::fstatvfs(&self.file).ok()).flatten();
        let spare = disk.filter(|disk| disk.f_blocks > 0).map_or(wanted, |disk| {
            let [free, all] =
                [disk.f_bavail, disk.f_blocks].map(|n| n.saturating_mul(disk.f_frsize));
            free.saturating_sub(RESERVE.min(all / 3))
        });
        match wanted.min(spare.max(modest)) {
            0 => Err(rustix::io::Errno::NOSPC.into()),
            bytes => Ok(bytes as usize),
        }
    }

    fn shorten(&mut self) -> io::Result<()> {
        let kept = self.log.cap / 4;
        let dropped = self.end() - self.head() - kept;
        self.rewrite(|old, new| {
            old.copy(0, old.head(), new)?;
            new.write_all(old.marker(dropped).as_bytes())?;
            old.copy(old.size - kept, kept, new)
        })?;
        self.dropped = dropped;
        Ok(())
    }

    /// Replaces the file with a new one that `fill` writes.
    fn rewrite(&mut self, fill: impl FnOnce(&Self, &mut File) -> io::Result<()>) -> io::Result<()> {
        let draft = draft_of(&self.path);
        let _ = fs::remove_file(&draft);
        let mut new = open_private(&draft)?;
        let replaced = fill(self, &mut new).and_then(|()| fs::rename(&draft, &self.path));
        replaced.inspect_err(|_| drop(fs::remove_file(&draft)))?;
        (self.size, self.file) = (new.stream_position()?, new);
        Ok(())
    }

    fn copy(&self, offset: u64, len: u64, to: &mut File) -> io::Result<()> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        let whole = io::copy(&mut (&self.file).take(len), to)? == len;
        whole.then_some(()).ok_or_else(|| io::Error::other("something else shortened the file"))
    }
}

fn open_private(path: &Path) -> io::Result<File> {
    let open = || {
        File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
    };
    open().or_else(|_| path.parent().map_or(Ok(()), create_private_folder).and_then(|()| open()))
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
    }
}
