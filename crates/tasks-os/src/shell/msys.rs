//! Git Bash and its tools are programs of MSYS2, which emulates Unix on Windows.

use std::{
    env,
    path::{Path, PathBuf},
};

use crate::tree::Environment;

/// The signals that commonly end such a program, by their numbers there.
pub(crate) const SIGNALS: [(u8, &str); 8] = [
    (1, "HUP"),
    (2, "INT"),
    (3, "QUIT"),
    (6, "ABRT"),
    (9, "KILL"),
    (11, "SEGV"),
    (13, "PIPE"),
    (15, "TERM"),
];

pub(crate) fn is_program(file: &Path) -> bool {
    file.with_file_name("msys-2.0.dll").exists()
}

/// The signal that an exit code stands for. It is a wait status with its two bytes swapped, and so
/// may have the flag of a core dump.
pub(crate) fn signal_of(exit_code: i32) -> Option<&'static str> {
    SIGNALS
        .iter()
        .find(|&&(number, _)| exit_code & !0x8000 == i32::from(number) << 8)
        .map(|&(_, name)| name)
}

/// If `file` is Git's launcher of a shell, gives that shell and sets the variables as the launcher
/// would. The launcher dies at Ctrl-Break, and would take the command's exit code with it.
pub(crate) fn skip_launcher(file: &Path, variables: &mut Environment) -> Option<PathBuf> {
    let root = file.parent().filter(|it| it.ends_with("bin") && !is_program(file))?.parent()?;
    let name = file.file_name().filter(|it| *it == "bash.exe" || *it == "sh.exe")?;
    let shell =
        Some(root.join(r"usr\bin").join(name)).filter(|it| it.is_file() && is_program(it))?;
    let own = [r"mingw64\bin", r"usr\bin"].map(|it| root.join(it));
    let path = variables.get("PATH").cloned().unwrap_or_default();
    variables.set("PATH", env::join_paths(own.into_iter().chain(env::split_paths(&path))).ok()?);
    variables.set("MSYSTEM", "MINGW64");
    Some(shell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_code_of_a_signal_is_taken_for_one() {
        let signals = [512, 2816, 0x8b00, 0, 2, 2817].map(signal_of);
        assert_eq!(signals, [Some("INT"), Some("SEGV"), Some("SEGV"), None, None, None]);
    }
}
