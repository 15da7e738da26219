//! Reading and replacing a file that belongs to a host.

use std::{
    fs::{self, File},
    io::{ErrorKind, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use tasks_os::files;

const BOM: &str = "\u{feff}";
const MAX_BYTES: u64 = 256 << 20;

/// A text file as it was when read. Editors see it with no byte order mark and with LF line ends,
/// and both are put back on writing.
#[derive(Debug)]
pub(crate) struct ConfigFile {
    path: PathBuf,
    /// `None` if there is no such file.
    original: Option<String>,
    text: String,
    crlf: bool,
}

impl ConfigFile {
    /// A missing file reads as an empty one.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let original = read_text(path)?;
        let text = original.as_deref().unwrap_or_default();
        let text = text.strip_prefix(BOM).unwrap_or(text);
        let crlf =
            text.contains('\n') && text.matches('\n').count() == text.matches("\r\n").count();
        let text = if crlf { text.replace("\r\n", "\n") } else { text.into() };
        Ok(Self { path: path.into(), original, text, crlf })
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Replaces the file in one step, through any link, keeping its owner and permissions. A new
    /// file is for this user alone if `private`.
    pub(crate) fn write(&self, text: &str, private: bool) -> Result<()> {
        let path = follow_links(&self.path)?;
        let folder = path.parent().context("it is not a file")?;
        fs::create_dir_all(folder).context("cannot make its folder")?;
        let mut draft = files::temp_file(folder, private || self.original.is_some())
            .context("cannot write in its folder")?;
        if let Ok(old) = path.metadata() {
            ensure!(!old.permissions().readonly(), "it is read-only");
            files::copy_permissions(&old, draft.as_file())?;
        }
        let bom =
            if self.original.as_ref().is_some_and(|it| it.starts_with(BOM)) { BOM } else { "" };
        let text = if self.crlf { text.replace('\n', "\r\n") } else { text.into() };
        write!(draft, "{bom}{text}")?;
        draft.as_file().sync_all()?;
        // A running host may rewrite its own settings at any time.
        ensure!(read_text(&path)? == self.original, "it changed meanwhile; try again");
        draft.persist(&path)?;
        Ok(())
    }
}

fn read_text(path: &Path) -> Result<Option<String>> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => ensure!(metadata?.is_file(), "it is not a regular file"),
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 256 MiB");
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.map(Some).context("it is not UTF-8 text; save it as UTF-8")
}

/// Where `path` leads, even if no file is there yet.
fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_path_buf();
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    bail!("its links form a loop")
}
