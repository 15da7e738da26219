//! A pattern for lines of output.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

/// Matches a line as a regex or as its literal text, so that prompts need no quoting.
///
/// ```
/// # use tasks_core::Pattern;
/// assert!(Pattern::new(r"port \d+").is_match("on port 80"));
/// assert!(Pattern::new("Continue? [y/N]").is_match("Continue? [y/N] "));
/// assert!(!Pattern::new("main(").is_regex());
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Pattern(Arc<(String, OnceLock<Compiled>)>);

pub(crate) struct Compiled {
    /// Decides about one line. There is none if even the literal text is too big to compile.
    exact: Option<Regex>,
    /// `exact` without its word boundaries, which are thirty times slower on non-ASCII text.
    loose: Option<Regex>,
    is_regex: bool,
    /// Whether a search of many lines at once finds every line that matches.
    pub(crate) searches_blocks: bool,
}

impl Pattern {
    /// The pattern with this text. It is compiled at its first use.
    pub fn new(text: impl Into<String>) -> Self {
        Self(Arc::new((text.into(), OnceLock::new())))
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0.0
    }

    /// Whether the text is a valid regex. If not, it matches only literally.
    pub fn is_regex(&self) -> bool {
        self.compiled().is_regex
    }

    /// Whether it matches in this line, which has no escapes and no line end.
    pub fn is_match(&self, line: impl AsRef<[u8]>) -> bool {
        let Compiled { exact, loose, .. } = self.compiled();
        let matches = |regex: &Regex| regex.is_match(line.as_ref());
        loose.as_ref().is_none_or(matches) && exact.as_ref().is_some_and(matches)
    }

    /// An offset in the first of these lines that may match. No earlier line does.
    pub(crate) fn candidate(&self, lines: &[u8]) -> Option<std::ops::Range<usize>> {
        let Compiled { exact, loose, .. } = self.compiled();
        loose.as_ref().or(exact.as_ref())?.find(lines).map(|found| found.range())
    }

    pub(crate) fn compiled(&self) -> &Compiled {
        self.0.1.get_or_init(|| compile(self.as_str()))
    }
}

fn compile(text: &str) -> Compiled {
    let build = |source: &str| RegexBuilder::new(source).multi_line(true).crlf(true).build().ok();
    let literal = regex::escape(text);
    let either = |regex: &str| build(&format!("(?:{regex})|{literal}"));
    // The text must be valid by itself too, or `a)|(b` would pair up with the group around it.
    let regex = (text != literal).then(|| build(text).and_then(|_| either(text))).flatten();
    let unbounded = without_word_boundaries(text);
    Compiled {
        is_regex: regex.is_some() || text == literal,
        loose: (regex.is_some() && unbounded != text).then(|| either(&unbounded)).flatten(),
        exact: regex.or_else(|| build(&literal)),
        searches_blocks: ![r"\A", r"\z", "(?-"].iter().any(|anchor| text.contains(anchor)),
    }
}

fn without_word_boundaries(regex: &str) -> String {
    let mut result = String::new();
    let mut rest = regex;
    while let Some((before, escaped)) = rest.split_once('\\') {
        result.push_str(before);
        let mut chars = escaped.chars();
        match chars.next() {
            Some('b') if chars.as_str().starts_with("{s") || chars.as_str().starts_with("{e") => {
                chars.find(|&c| c == '}');
                result.push_str("(?:)");
            }
            Some('b' | 'B' | '<' | '>') => result.push_str("(?:)"),
            other => result.extend(std::iter::once('\\').chain(other)),
        }
        rest = chars.as_str();
    }
    result + rest
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.as_str().to_owned()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Pattern {}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pattern").field(&self.as_str()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn word_boundaries_know_unicode() {
        assert!(Pattern::new(r"\bété\b").is_match("en été."));
        assert!(!Pattern::new(r"\bcaf\b").is_match("café"));
        assert_eq!(without_word_boundaries(r"\b{start}a\\b\d\>"), r"(?:)a\\b\d(?:)");
    }

    #[test]
    fn an_invalid_regex_is_only_literal() {
        let pattern = Pattern::new("a)|(b");
        assert!(!pattern.is_regex() && !pattern.is_match("a") && pattern.is_match("xa)|(b"));
    }
}
