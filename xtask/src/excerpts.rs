//! Checking the code in the docs against the files that it comes from.
//!
//! A page shows such code in full, so that it reads well in the repository too. The line
//! `<!-- from PATH -->` before the block names the file.

use std::fs;

use crate::{links, process};

/// Whether these are consecutive lines of `source`, but for the indentation that they share.
fn is_excerpt(lines: &[&str], source: &str) -> bool {
    let source: Vec<_> = source.lines().collect();
    source.windows(lines.len()).any(|run| {
        let Some(indent) = run[0].strip_suffix(lines[0]).filter(|it| it.trim().is_empty()) else {
            return false;
        };
        run.iter().zip(lines).all(|(full, line)| full.strip_prefix(indent).unwrap_or(full) == *line)
    })
}

#[test]
fn an_excerpt_may_differ_in_its_indentation_alone() {
    let source = "fn main() {\n    one();\n\n    two();\n}";
    assert!(is_excerpt(&["one();", "", "two();"], source));
    assert!(!is_excerpt(&["one();", "two();"], source) && !is_excerpt(&["ne();"], source));
}

#[test]
fn code_in_the_docs_is_the_code_that_is_tested() -> anyhow::Result<()> {
    let (root, mut checked) = (process::root(), 0);
    for page in links::files(&root.join("docs"), "md", &[]) {
        let (text, page) = (fs::read_to_string(&page)?, page.display());
        assert!(!text.contains("{{#"), "{page} has a directive that only the site resolves");
        let mut lines = text.lines();
        while let Some(path) =
            lines.find_map(|it| it.strip_prefix("<!-- from ")?.strip_suffix(" -->"))
        {
            let code: Vec<_> = lines.by_ref().skip(1).take_while(|it| *it != "```").collect();
            let source = fs::read_to_string(root.join(path))?;
            assert!(is_excerpt(&code, &source), "{page} differs from {path}");
            checked += 1;
        }
    }
    assert!(checked > 0, "no page was found");
    Ok(())
}
