//! A pattern for lines of output.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ast::ErrorKind;
use serde::{Deserialize, Serialize};

/// Matches a line as a regex or as its literal text, so that prompts need no quoting.
///
/// Word boundaries (`\b`) count only ASCII letters, digits and `_` as word characters.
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
    /// There is none if even the literal text is too big to compile.
    regex: Option<Regex>,
    is_regex: bool,
    has_wildcards: bool,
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

    /// Whether the text has no character that is special in a regex. Such a pattern is quick to
    /// compile and to search. Any other may take seconds, so use it off the runtime.
    #[doc(hidden)]
    pub fn is_plain(&self) -> bool {
        regex::escape(self.as_str()) == self.as_str()
    }

    /// Whether the text is a valid regex. If not, it matches only literally.
    pub fn is_regex(&self) -> bool {
        self.compiled().is_regex
    }

    /// The feature of other regex dialects that the text plainly uses, such as `look-ahead`.
    ///
    /// ```
    /// # use tasks_core::Pattern;
    /// assert_eq!(Pattern::new("error(?!s: 0)").missing_feature(), Some("look-ahead"));
    /// assert_eq!(Pattern::new(r"C:\1 (copy").missing_feature(), None);
    /// ```
    #[doc(hidden)]
    pub fn missing_feature(&self) -> Option<&'static str> {
        let text = self.as_str();
        let error = regex_syntax::ast::parse::Parser::new().parse(text).err()?;
        let (before, rest) = text.split_at(error.span().start.offset);
        // The parser points into a group or an escape that it does not know, or at its start.
        let opened = before.rfind('(').map_or(rest, |at| &text[at..]);
        let group = if rest.starts_with('(') { rest } else { opened };
        let is_group = |starts: &[&str]| starts.iter().any(|it| group.starts_with(it));
        Some(match error.kind() {
            ErrorKind::UnsupportedLookAround if is_group(&["(?<"]) => "look-behind",
            ErrorKind::UnsupportedLookAround => "look-ahead",
            ErrorKind::UnsupportedBackreference if before.contains(')') => "back-references",
            ErrorKind::EscapeUnrecognized if rest.starts_with(r"\k<") => "back-references",
            ErrorKind::EscapeUnrecognized if rest.starts_with(r"\Q") && rest.contains(r"\E") => {
                r"\Q…\E"
            }
            // With a letter after it, it is more likely a Windows path.
            ErrorKind::EscapeUnrecognized
                if !rest.chars().nth(2).is_some_and(char::is_alphanumeric) =>
            {
                [r"\Z", r"\K", r"\R", r"\h"].into_iter().find(|it| rest.starts_with(it))?
            }
            ErrorKind::FlagUnrecognized if is_group(&["(?P="]) => "back-references",
            ErrorKind::FlagUnrecognized if is_group(&["(?>"]) => "atomic groups",
            ErrorKind::FlagUnrecognized if is_group(&["(?("]) => "conditionals",
            _ => return None,
        })
    }

    /// Whether it matches in this line, which has no escapes and no line end.
    pub fn is_match(&self, line: impl AsRef<[u8]>) -> bool {
        let (line, Some(regex)) = (line.as_ref(), &self.compiled().regex) else { return false };
        match self.needs_repair(line) {
            true => regex.is_match(String::from_utf8_lossy(line).as_bytes()),
            false => regex.is_match(line),
        }
    }

    /// Whether `text` has invalid UTF-8 for a wildcard to cross, which it does only once replaced.
    pub(crate) fn needs_repair(&self, text: &[u8]) -> bool {
        self.compiled().has_wildcards && str::from_utf8(text).is_err()
    }

    /// Where the first match in these lines begins. It may span lines, but no earlier line matches.
    pub(crate) fn candidate(&self, lines: &[u8]) -> Option<usize> {
        self.compiled().regex.as_ref()?.find(lines).map(|found| found.start())
    }

    pub(crate) fn compiled(&self) -> &Compiled {
        self.0.1.get_or_init(|| compile(self.as_str()))
    }
}

fn compile(text: &str) -> Compiled {
    let build = |source: &str| RegexBuilder::new(source).multi_line(true).crlf(true).build().ok();
    let literal = regex::escape(text);
    // The text must be valid by itself too, or `a)|(b` would pair up with the group around it.
    let either = || build(text).and(build(&format!("(?:{})|{literal}", ascii_boundaries(text))));
    let regex = (text != literal).then(either).flatten();
    Compiled {
        is_regex: regex.is_some() || text == literal,
        regex: regex.or_else(|| build(&literal)),
        has_wildcards: [".", "[^", r"\S", r"\W", r"\D"].iter().any(|it| text.contains(it)),
        searches_blocks: ![r"\A", r"\z", "(?-", "-m", "-R"].iter().any(|it| text.contains(it)),
    }
}

/// Makes word boundaries ASCII ones, since one non-ASCII character in a log makes the Unicode ones
/// thirty times slower. Next to a non-ASCII character of the pattern they could never match, so
/// there they are left out.
fn ascii_boundaries(regex: &str) -> String {
    let (mut result, mut rest) = (String::new(), regex);
    while let Some((before, escaped)) = rest.split_once('\\') {
        result.push_str(before);
        let is_named = escaped.starts_with("b{s") || escaped.starts_with("b{e");
        let len = escaped.find('}').filter(|_| is_named).map_or(1, |brace| brace + 1);
        let (escape, after) = escaped.split_at(escaped.ceil_char_boundary(len));
        let foreign = |c: char| !c.is_ascii();
        result.push_str(&if !escape.starts_with(['b', 'B', '<', '>']) {
            format!(r"\{escape}")
        } else if before.ends_with(foreign) || after.starts_with(foreign) {
            "(?:)".to_owned()
        } else {
            format!(r"(?-u:\{escape})")
        });
        rest = after;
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
    fn word_boundaries_are_ascii_and_yield_to_other_letters() {
        assert!(Pattern::new(r"\bété\b").is_match("en été."));
        assert!(Pattern::new(r"\berror\b").is_match("✗ error: é"));
        assert!(!Pattern::new(r"\berror\b").is_match("0 errors ✓"));
        assert_eq!(ascii_boundaries(r"\b{start}a\\b\d\>"), r"(?-u:\b{start})a\\b\d(?-u:\>)");
    }

    #[test]
    fn features_of_other_dialects_are_named_and_plain_text_is_not_taken_for_them() {
        for (text, feature) in [
            (r"(\d+) errors(?=\.)", Some("look-ahead")),
            ("(a)(?<!0) errors", Some("look-behind")),
            (r"(\w+) \1", Some("back-references")),
            (r"(?<w>\w+) \k<w>", Some("back-references")),
            (r"(?P<w>\w+) (?P=w)", Some("back-references")),
            ("(?>a+)b", Some("atomic groups")),
            (r"done\Z|x", Some(r"\Z")),
            (r"a\h+b", Some(r"\h")),
            (r"\Qa.b\E", Some(r"\Q…\E")),
            (r"src\hello.c", None),
            (r"\(?=help\)", None),
            (r"C:\2024\Zip", None),
            ("main(", None),
            ("Sure (?)", None),
        ] {
            assert_eq!(Pattern::new(text).missing_feature(), feature, "{text}");
        }
    }

    #[test]
    fn an_invalid_regex_is_only_literal() {
        let pattern = Pattern::new("a)|(b");
        assert!(!pattern.is_regex() && !pattern.is_match("a") && pattern.is_match("xa)|(b"));
    }
}
