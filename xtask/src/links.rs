//! Checking the links within the site, and within the Markdown that is read in the repository.
//! Links to other sites are not followed, so that the check needs no network.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};

/// Returns how many links were checked.
pub(crate) fn check(site: &Path, repository: &Path) -> Result<usize> {
    // rustdoc checks its own pages, and the page for a missing file has absolute links.
    let skipped = ["api", "404.html", "docs", "target", ".git"];
    let pages =
        files(site, "html", &skipped).into_iter().map(|page| (page, [" href=\"", " src=\""], '"'));
    let texts =
        files(repository, "md", &skipped).into_iter().map(|page| (page, ["](", "src=\""], ')'));
    let (mut count, mut broken) = (0, Vec::new());
    for (page, openers, closer) in pages.chain(texts) {
        let text = fs::read_to_string(&page)?;
        let starts = openers.into_iter().flat_map(|opener| text.split(opener).skip(1));
        for link in starts
            .filter_map(|rest| rest.split([closer, '"']).next())
            .filter(|it| !it.contains(':'))
        {
            count += 1;
            broken.extend((!resolves(&page, link)).then(|| format!("{}: {link}", page.display())));
        }
    }
    ensure!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
    Ok(count)
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    if anchor.is_empty() {
        return target.exists();
    }
    let text = fs::read_to_string(target).unwrap_or_default();
    let mut headings = text.lines().filter(|line| line.starts_with('#'));
    text.contains(&format!("id=\"{anchor}\"")) || headings.any(|heading| slug(heading) == anchor)
}

fn slug(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&c| c.is_alphanumeric() || matches!(c, '-' | '_')).collect()
}

pub(crate) fn files(folder: &Path, extension: &str, skipped: &[&str]) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let paths =
        entries.filter(|it| skipped.iter().all(|name| it.file_name() != *name)).map(|it| it.path());
    let found = paths.flat_map(|path| match path.is_dir() {
        true => files(&path, extension, skipped),
        false => Vec::from_iter(path.extension().is_some_and(|it| it == extension).then_some(path)),
    });
    found.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_file_or_anchor_is_reported() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
        write("a.html", r##"<a id="top" href="#top"> <a href="#bottom"> <img src="gone.svg">"##);
        write("b.md", "## The `end`\n[a](a.html) [b](#the-end) [c](https://example.com) [d](c.md)");
        let message = check(folder.path(), folder.path()).unwrap_err().to_string();
        let broken: Vec<_> =
            message.lines().filter_map(|line| line.rsplit_once(": ")).map(|it| it.1).collect();
        assert_eq!(broken, ["#bottom", "gone.svg", "c.md"]);
    }
}
