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

/// In the patterns, `‹` and `›` stand for the edges of a word that is no part of a name, a path or
/// an option, as `error` is in `test_error`, `src/error.c` and `-Werror`.
const WORD_START: &str = r#"(?:^|[\s\[(*|:=]|[:=]\s?")"#;
const WORD_END: &str = r#"(?:$|[\s\]):,;!*|"]|\.(?:$|\s))"#;

/// Words that often go with trouble. `TROUBLE` stands for them in the patterns.
const TROUBLE: &str = r"
    (?i:cannot|can't|could\snot|couldn't|unable|undefined|unknown|unexpected|expected|invalid|illegal
    |missing|mismatch|not\s(?:found|defined|exist)|no\ssuch|denied|refused|timed\sout|error|failed)›";

const PASS: &str = r"
    ^[\s\-=\[]* (?:ok|OK|PASS|PASSED|SKIP|SKIPPED|RUN|\(pass\)) [\s:\]]
    | (?u:[✓✔√])
    | \s (?:PASSED|SKIPPED|XFAIL) (?:$|\s)
    | \.\.\.+ \s* (?i:ok|passed|skipped|ignored) \b";

/// Quoted source, and counts of nothing.
const PLAIN: &str = r"
    ^[\s>]* \d* \s (?:\||(?u:│))
    | ‹(?:0|[Nn]o) \s (?i:errors?|failed|failures?) [^1-9]* $";

const WARNING: &str = r"
    ‹(?:(?i:warn|\w*warning) | NOTICE | INFO | DEBUG) (?:›|\[)
    | ‹(?i:note|notice|help|hint|info|debug|style) [\]):]";

/// What counts even after the word of a warning, with which a build tool may begin every line.
const DESPITE_WARNING: &str = r"\d\)?:\s (?:fatal\s)? error [:\s] | ‹FAILED›";

const ERROR: &str = r#"
    # Compilers and linters
    ‹(?i:error|fatal|panic) (?:\s?\[[^\]]+\] | \s[A-Z]+\d+ | \))? : | /Error:
    | \d:\d+ \s+ error \s | \d:\s [EF]\d{3,4} \b
    | undefined\s(?:reference|symbol) | multiple\sdefinition
    # Exceptions and assertions
    | (?:^[\s\#]*|:\s) [\w.$:\\]* \w (?:Error|Exception) (?:$ | :\s | \s[\[(])
    | ^[a-z][\w.]*\.[A-Z][a-z]\w*:\s | \s \( [\w:]* (?:Error|Exception) \) $ | panicked\sat | terminate\scalled
    | ^E\s\s+\S | ‹(?i:assert\w*) \s .* \s failed | (?i:failed\sassert)
    # The shell and the system
    | (?i:segmentation\sfault) | core\sdumped | ‹Killed (?:$|\s\s) | (?i:out\sof\smemory)
    | :\s (?:command\s)? not\sfound $ | No\sspace\sleft"#;

const FAILURE: &str = r#"
    # Verdicts, and levels of logs
    ‹(?:FAIL|FAILED|FAILURE|ERROR|ATAL|CRITICAL|CONFLICT|ERR!|Failed|Failure|Error|Exception)(?:›|\[|/)
    | ‹(?:failed|[Aa]borted) (?:$|[:!]|\s(?:to|with|at)\s|\s\s) | [:=]"?(?:error|fatal)["\s]
    | ^\s* (?:not\sok | \d+\) | ! | [EF]\d{3,4}) \s | (?u:[✗✘✖✕×●❌]) \s | :\s\*\*\*\s
    | ^\s* Traceback \s
    # A program or a place, and its trouble
    | (?:^[\w./-]+ | \d\)?) :\s (?:.*\s)? TROUBLE | No\ssuch\sfile | Permission\sdenied
    | ^[\W\d]* (?:Cannot|Can't|Could\snot|Unable|Invalid) \s"#;

/// A file and a line in it.
const LOCATION: &str = r#"\w\.[A-Za-z]\w{0,5} (?: :\d | \(\d | "?,?\sline\s\d )"#;

/// Parts of the patterns for errors and failures, with which a long log is searched first. They are
/// plain texts, so that this runs at the speed of memory. More than 32 of them, or one of under four
/// bytes, would make it much slower.
const STEMS: &str = "rror|RROR|ERR!|atal|FATAL|anic|xcep|raceb|E   |FAIL|ailed|ailur|not f|not ok|ould not|annot\
    |No s|enied|on fault|dumped|illed|borted|f memory|ndef|le defin|CONFL|: \\*\\*\\*\
    |nvalid|✗ |✘ |✖ |● ";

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
        (Sign::Hint, compile("‹TROUBLE")),
    ],
    location: compile(LOCATION),
});

fn compile(source: &str) -> Regex {
    let source = source.replace("TROUBLE", TROUBLE).replace('‹', WORD_START).replace('›', WORD_END);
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
    let found = trouble.iter().find_map(|(sign, regex)| Some((*sign, regex.find(line)?)));
    // An error may quote the mark of a pass, as the name of a test may quote an error.
    let begins_with_error = found.is_some_and(|(sign, found)| {
        sign == Sign::Error && line[..found.start()].trim_ascii().is_empty()
    });
    if !begins_with_error && pass.is_match(line) {
        return (Sign::Pass, 0);
    } else if plain.is_match(line) {
        return (Sign::Plain, 0);
    }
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
