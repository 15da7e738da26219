//! What one line says of a failure, by signs that many tools share.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// What a line is. Greater is more likely a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Sign {
    /// It says that a test began, passed or was skipped, whatever words are in the test's name.
    Pass,
    Plain,
    /// A warning, a note or the like, whatever words follow.
    Warning,
    /// It has a word that often goes with trouble.
    Hint,
    /// It says that something failed.
    Failure,
    /// It says what went wrong.
    Error,
}

/// In the patterns, `<` and `>` stand for the edges of a word that is no part of a name, a path or
/// an option, as `error` is in `test_error`, `src/error.c` and `-Werror`.
const WORD_START: &str = r#"(?:^|[\s\[(*|:=]|[:=]\s?")"#;
const WORD_END: &str = r#"(?:$|[\s\]):,;!*|"]|\.(?:$|\s))"#;

const PASS: &str = r"
    ^[\s\-=\[]* (?:ok|OK|PASS|PASSED|SKIP|SKIPPED|RUN|\(pass\)) [\s:\]]
    | (?u:[✓✔√]) | \s (?:PASSED|SKIPPED|XFAIL) (?:$|\s) | \.\.\.+ \s* (?i:ok|passed|skipped|ignored) \b";

/// Quoted source, and counts of nothing.
const PLAIN: &str = r#"
    ^[\s>]* \d* \s (?:\||(?u:│)) | <(?:0|[Nn]o) \s (?i:errors?|failed|failures?) [^1-9]* $"#;

const WARNING: &str = r"
    <(?:(?i:warn|\w*warning) | NOTICE | INFO | DEBUG) (?:>|\[)
    | <(?i:note|notice|help|hint|info|debug|style) [\]):]";

/// What counts even after the word of a warning, with which a build tool may begin every line.
const DESPITE_WARNING: &str = r"\d:\s (?:fatal\s)? error: | <FAILED>";

const ERROR: &str = r#"
    <(?i:error|fatal|panic) (?:\s?\[[^\]]+\] | \s[A-Z]+\d+ | \))? : | /Error:
    | (?:^[\s\#]*|:\s) [\w.$:\\]* [a-z] (?:Error|Exception) (?:$ | :\s | \s[\[(])
    | ^E\s\s+\S | \d:\d+ \s+ error \s | \d:\s [EF]\d{3,4} \b
    | panicked\sat | <(?i:assert\w*) \s .* \s failed | (?i:failed\sassert)
    | (?i:segmentation\sfault) | core\sdumped | <Killed (?:$|\s\s) | (?i:out\sof\smemory)
    | :\s (?:command\s)? not\sfound $ | No\ssuch\sfile | Permission\sdenied | No\sspace\sleft
    | undefined\s(?:reference|symbol) | multiple\sdefinition"#;

const FAILURE: &str = r"
    <(?:FAIL|FAILED|FAILURE|ERROR|FATAL|CRITICAL|CONFLICT|ERR!|Failed|Failure|Error|Exception)(?:>|\[|/)
    | ^\s* (?:not\sok | \d+\) | ! | [EF]\d{3,4}) \s | (?u:[✗✘✖✕×●❌]) \s | <(?:failed|aborted) (?:$|[:!]|\s(?:to|with|at)\s)
    | (?:^[\w./-]+ | \d\)?) :\s (?:.*\s)? TROUBLE | ^[\W\d]* (?:Cannot|Can't|Could\snot|Unable|Invalid) \s";

const TROUBLE: &str = r"
    (?i:cannot|can't|could\snot|couldn't|unable|undefined|unknown|unexpected|expected|invalid|illegal
    |missing|mismatch|not\s(?:found|defined|exist)|no\ssuch|denied|refused|timed\sout|error|failed)>";

/// A file and a line in it.
const LOCATION: &str = r#"\w\.[A-Za-z]\w{0,5} (?: :\d | \(\d | "?,?\sline\s\d )"#;

/// A part of nearly every [`Sign::Error`] and [`Sign::Failure`]. These are a few plain texts, so
/// that they can be sought at the speed of memory. One of under four bytes would halve that speed.
const STEMS: &str = "rror|RROR|atal|ATAL|anic|xcep|FAIL|ailed|ailur|not f|not ok|annot|No s|enied\
    |on fault|illed|ndef|CONFL|✗ |✘ |✖ |● ";

struct Patterns {
    pass: Regex,
    plain: Regex,
    warning: Regex,
    despite_warning: Regex,
    /// The greatest first.
    trouble: [(Sign, Regex); 3],
    location: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    pass: compile(PASS),
    plain: compile(PLAIN),
    warning: compile(WARNING),
    despite_warning: compile(DESPITE_WARNING),
    trouble: [
        (Sign::Error, compile(ERROR)),
        (Sign::Failure, compile(FAILURE)),
        (Sign::Hint, compile(&format!("<{TROUBLE}"))),
    ],
    location: compile(LOCATION),
});

fn compile(source: &str) -> Regex {
    // `>]` closes a class of characters, and is no edge of a word.
    let source = source.replace("TROUBLE", TROUBLE).replace(">]", r"\x3e]");
    let source = source.replace('<', WORD_START).replace('>', WORD_END);
    let regex = RegexBuilder::new(&source).unicode(false).ignore_whitespace(true).build();
    regex.expect("the patterns are constants, and tested")
}

/// Finds the lines that are worth a closer look, in raw output.
pub(super) fn stems() -> &'static Regex {
    static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new(STEMS).expect("it is a constant"));
    &REGEX
}

/// The sign of a line without escapes, and the offset at which it shows.
pub(super) fn sign_of(line: &[u8]) -> (Sign, usize) {
    let Patterns { pass, plain, warning, despite_warning, trouble, .. } = &*PATTERNS;
    if pass.is_match(line) {
        return (Sign::Pass, 0);
    } else if plain.is_match(line) {
        return (Sign::Plain, 0);
    }
    let found = trouble.iter().find_map(|(sign, regex)| Some((*sign, regex.find(line)?)));
    match (found, warning.find(line).filter(|_| !despite_warning.is_match(line))) {
        (Some((sign, found)), Some(warning))
            if sign > Sign::Hint && found.start() < warning.start() =>
        {
            (sign, found.start())
        }
        (_, Some(warning)) => (Sign::Warning, warning.start()),
        (Some((sign, found)), None) => (sign, found.start()),
        (None, None) => (Sign::Plain, 0),
    }
}

pub(super) fn has_location(line: &str) -> bool {
    PATTERNS.location.is_match(line.as_bytes())
}
