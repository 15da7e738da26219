//! Shells: which one this machine has, and how each takes a command and its words.
//!
//! ```
//! use tasks_os::shell::Dialect;
//!
//! let words = ["echo", "it's"].map(String::from);
//! assert_eq!(Dialect::of("/bin/zsh").join(&words)?, r#"echo "it's""#);
//! assert_eq!(Dialect::of("pwsh.exe").join(&words)?, "& 'echo' 'it''s'");
//! # Ok::<(), tasks_core::Error>(())
//! ```

#[cfg_attr(not(windows), allow(dead_code, reason = "it is tested on every system"))]
pub(crate) mod command_line;
#[cfg(windows)]
pub(crate) mod installed;
#[cfg(windows)]
pub(crate) mod msys;

use std::path::Path;

use tasks_core::{Error, Result};

/// What to call `bash` to a model.
pub const BASH_NAME: &str = if cfg!(windows) { "Git Bash (on Windows)" } else { "Shell" };

/// Git Bash cuts an argument at 8 KiB, and misreads the escapes in one that begins with a drive.
pub const BASH_GARBLES_ARGUMENTS: bool = cfg!(windows);

/// Variables without which common programs would not write UTF-8 on this system.
pub const UTF_8_VARIABLES: &[(&str, &str)] =
    if cfg!(windows) { &[("PYTHONIOENCODING", "utf-8")] } else { &[] };

/// The language of a shell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// That of `sh`, which is assumed of any program that is not one of the others.
    Posix,
    /// That of PowerShell, 5 or 7.
    PowerShell,
    /// That of `cmd.exe`.
    Cmd,
}

impl Dialect {
    /// The language of this program.
    pub fn of(program: impl AsRef<Path>) -> Self {
        match program_name(program.as_ref()).to_lowercase().trim_end_matches(".exe") {
            "pwsh" | "powershell" => Self::PowerShell,
            "cmd" => Self::Cmd,
            _ => Self::Posix,
        }
    }

    /// The arguments that tell the shell that a command follows.
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Posix => &["-c"],
            Self::PowerShell => &["-NoLogo", "-NoProfile", "-Command"],
            Self::Cmd => &["/d", "/s", "/c"],
        }
    }

    /// One word is shell text already, and several are a program and its arguments.
    pub fn text(self, words: &[String]) -> Result<String> {
        match words {
            [text] => Ok(text.clone()),
            words => self.join(words),
        }
    }

    /// Shell text that runs a program with exactly these arguments.
    pub fn join(self, words: &[String]) -> Result<String> {
        let each =
            |quote: fn(&str) -> String| Vec::from_iter(words.iter().map(|it| quote(it))).join(" ");
        match self {
            Self::Posix => shlex::try_join(words.iter().map(String::as_str))
                .map_err(|error| Error::invalid(error.to_string())),
            Self::PowerShell => Ok(format!("& {}", each(quote_for_powershell))),
            // cmd looks for the program before it removes any escape.
            Self::Cmd => {
                let (program, arguments) = words.split_at(words.len().min(1));
                let arguments = arguments.iter().map(|it| quote_for_cmd(it));
                Ok(Vec::from_iter(
                    program.iter().map(|it| command_line::quote(it)).chain(arguments),
                )
                .join(" "))
            }
        }
    }
}

/// PowerShell takes the typographic single quotes for quotes too.
fn quote_for_powershell(word: &str) -> String {
    let is_quote = |it: char| matches!(it, '\'' | '\u{2018}'..='\u{201b}');
    let doubled =
        word.chars().flat_map(|it| std::iter::repeat_n(it, if is_quote(it) { 2 } else { 1 }));
    format!("'{}'", String::from_iter(doubled))
}

/// The word is quoted for the program, and then cmd is kept from reading any of that.
fn quote_for_cmd(word: &str) -> String {
    let escape = |it: char| r#"()%!^"<>&|"#.contains(it).then_some('^').into_iter().chain([it]);
    command_line::quote(word).chars().flat_map(escape).collect()
}

/// The shell that runs commands unless the user names one, with its [flags](Dialect::flags). That is
/// `bash`. On Windows it is Git Bash if there is one, else PowerShell, else cmd.
pub fn default_shell() -> Vec<String> {
    let program = cfg_select! {
        unix => { "bash" }
        windows => { installed::best() }
    };
    [&[program], Dialect::of(program).flags()].concat().into_iter().map(String::from).collect()
}

/// The name by which a program is run: its file's, on Windows without the extension.
pub fn program_name(program: &Path) -> String {
    let name = if cfg!(windows) { program.file_stem() } else { program.file_name() };
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// The words of a command line as a person types it here, or `None` if a quote is not closed. On
/// Windows a backslash is part of a path, and escapes nothing.
pub fn split(text: &str) -> Option<Vec<String>> {
    if !cfg!(windows) {
        return shlex::split(text);
    }
    // No command line holds a NUL, so that can stand in for the backslash.
    let words = shlex::split(&text.replace('\\', "\0"))?;
    Some(words.iter().map(|word| word.replace('\0', r"\")).collect())
}

/// A program's path as the first word of a command, for whichever shell a host runs that in. `None`
/// if no such word exists.
pub fn portable_word(path: &str) -> Option<String> {
    if cfg!(windows) {
        word_for_windows(path)
    } else {
        shlex::try_quote(path).ok().map(String::from)
    }
}

/// Git Bash, PowerShell and cmd all take `C:/Users/"Ann Lee"/tasks.exe`. To PowerShell, a word that
/// begins with a quote would be a text and not a program.
fn word_for_windows(path: &str) -> Option<String> {
    let is_plain = |part: &str| part.chars().all(|it| it.is_alphanumeric() || "-_.:".contains(it));
    let quote = |part: &str| if is_plain(part) { part.into() } else { format!("\"{part}\"") };
    (!path.contains(['$', '`', '%']))
        .then(|| Vec::from_iter(path.split(['\\', '/']).map(quote)).join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_path_is_one_word_that_begins_with_no_quote() {
        let word = word_for_windows(r"C:\Users\Ann O'Lee\bin\tasks.exe").unwrap();
        assert_eq!(word, r#"C:/Users/"Ann O'Lee"/bin/tasks.exe"#);
        assert_eq!(split(&word).unwrap(), ["C:/Users/Ann O'Lee/bin/tasks.exe"]);
        assert_eq!(word_for_windows(r"C:\$x\tasks.exe"), None);
    }
}
