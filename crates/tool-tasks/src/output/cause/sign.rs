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
    | ---\s(?:PASS|SKIP): | \s (?:PASSED|SKIPPED|XFAIL) \s* (?:$|[\[(])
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

/// A word of trouble, or a message about a line of a file.
const HINT: &str = r"‹TROUBLE | ^\s* (?:\w+:\s)? [\w./-]+ (?: \.\w+ (?::\d+)+ | :\sline\s\d+ ) :\s";

/// What says that a test failed.
const FAILED_TEST: &str =
    r"‹FAIL(?:ED|URES?)?› | ^\s* (?:not\sok | \d+\) | ERROR:) \s | (?u:[✗✘✖✕×●❌]) \s";

/// What runners put before every line of the programs that they run.
const PREFIX: &str = r"
    ^(?: (?:
        \[? (?:\d{4}[-/]\d\d[-/]\d\d[T\s])? \d\d:\d\d:\d\d [\d.,:Z+-]* \]?  # the time
        | [a-z][\w.-]* \s+ \|                                               # api-1  |
        | \#\d+ \s [\d.]+                                                   # #8 12.34
        | [a-z@][\w@/-]* : [a-z][\w:-]* :                                   # web:test:
        | \[ [a-z\d][\w:@/.-]* \]                                           # [web]
    ) (?:\s|$) )+";

/// A file and a line in it.
const LOCATION: &str = r#"\w\.[A-Za-z]\w{0,5} (?: :\d | \(\d | "?,?\sline\s\d )"#;

/// Parts of the commonest errors and failures, for which a long log is searched first. Each group
/// has about 20 plain texts of four bytes or more, which can be sought at nearly the speed of
/// memory. With more or shorter texts, or in one group, the search is many times slower.
pub(super) const STEMS: [&str; 2] = [
    "rror|atal|anic|xcep|raceb|ailed|ailur|not f|not ok|annot|No s|enied|on fault|dumped|illed|ndef",
    "RROR|ERR!|FATAL|E   |FAIL|CONFL|CRITI|: \\*\\*\\*|✗ |✘ |✖ |● |✕ |❌ |ould not|borted|f memory\
    |le defin|nvalid|efused|nable to|terminate",
];

struct Patterns {
    pass: Regex,
    plain: Regex,
    warning: Regex,
    despite_warning: Regex,
    /// The greatest first.
    trouble: [(Sign, Regex); 3],
    location: Regex,
    failed_test: Regex,
    prefix: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    pass: compile(PASS),
    plain: compile(PLAIN),
    warning: compile(WARNING),
    despite_warning: compile(DESPITE_WARNING),
    trouble: [
        (Sign::Error, compile(ERROR)),
        (Sign::Failure, compile(FAILURE)),
        (Sign::Hint, compile(HINT)),
    ],
    location: compile(LOCATION),
    failed_test: compile(FAILED_TEST),
    prefix: compile(PREFIX),
});

fn compile(source: &str) -> Regex {
    let source = source.replace("TROUBLE", TROUBLE).replace('‹', WORD_START).replace('›', WORD_END);
    let regex = RegexBuilder::new(&source).unicode(false).ignore_whitespace(true).build();
    regex.expect("the patterns are constants, and tested")
}

/// They find the lines that are worth a closer look, in raw output.
pub(super) fn stems() -> &'static [Regex] {
    static REGEXES: LazyLock<[Regex; 2]> =
        LazyLock::new(|| STEMS.map(|it| Regex::new(it).expect("it is a constant")));
    &*REGEXES
}

/// A line without the time or the name that a runner has put before it.
pub(super) fn body(line: &str) -> &str {
    let prefix = PATTERNS.prefix.find(line.as_bytes()).map_or(0, |prefix| prefix.end());
    // A tag such as `[error]` is part of the message.
    if prefix == 0 || sign_of(&line[..prefix]).0 == Sign::Plain { &line[prefix..] } else { line }
}

/// The sign of a line's [`body`], and the offset at which it shows.
pub(super) fn sign_of(line: &str) -> (Sign, usize) {
    let line = line.as_bytes();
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

pub(super) fn is_failed_test(line: &str) -> bool {
    PATTERNS.failed_test.is_match(line.as_bytes())
}

pub(super) fn has_location(line: &str) -> bool {
    PATTERNS.location.is_match(line.as_bytes())
}
