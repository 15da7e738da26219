//! Which shells a Windows machine has.

use std::{
    env,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use crate::{tree::find_program, win32::is_wine};

/// The first of Git Bash, PowerShell 7, Windows PowerShell and cmd that is there.
pub(super) fn best() -> &'static str {
    static BEST: LazyLock<&str> = LazyLock::new(find_best);
    *BEST
}

fn find_best() -> &'static str {
    let folders = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    if git_bash_folder(&folders).is_some() {
        return "bash";
    }
    // Wine has a `powershell.exe` that runs nothing and reports success.
    let names = if is_wine() { &["pwsh"][..] } else { &["pwsh", "powershell"] };
    let exists = |name: &&&str| find_program(name.as_ref(), folders.iter().cloned()).is_ok();
    names.iter().find(exists).unwrap_or(&"cmd")
}

/// The folder of the `bash.exe` that puts Git's tools on the PATH. It belongs to the `git` in
/// `folders`, or is where Git's installer puts it.
pub(crate) fn git_bash_folder(folders: &[PathBuf]) -> Option<PathBuf> {
    // `git.exe` is in `cmd`, `bin` or `mingw64\bin`.
    let with_git =
        folders.iter().filter(|folder| folder.is_absolute() && folder.join("git.exe").is_file());
    let roots = with_git.flat_map(|folder| folder.ancestors().skip(1).take(2).map(PathBuf::from));
    let usual = [("ProgramFiles", "Git"), ("LOCALAPPDATA", r"Programs\Git")];
    let usual = usual
        .into_iter()
        .filter_map(|(variable, rest)| Some(Path::new(&env::var_os(variable)?).join(rest)));
    roots.chain(usual).map(|root| root.join("bin")).find(|folder| folder.join("bash.exe").is_file())
}

pub(crate) fn system_folder() -> PathBuf {
    PathBuf::from(env::var_os("SystemRoot").unwrap_or_else(|| r"C:\Windows".into()))
        .join("System32")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn bash_is_found_from_git_before_any_other_on_the_path() {
        let root = tempfile::tempdir().unwrap();
        let [other, cmd, bin] = ["other", r"Git\cmd", r"Git\bin"].map(|it| root.path().join(it));
        for file in [other.join("bash.exe"), cmd.join("git.exe"), bin.join("bash.exe")] {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        assert_eq!(
            find_program("bash".as_ref(), [other, cmd].into_iter()).unwrap(),
            bin.join("bash.exe")
        );
    }
}
