//! Starting a process in a session of its own, where `posix_spawn` is too old to. This forks the
//! host, as such a `posix_spawn` would.

use std::{
    ffi::{CStr, OsStr},
    io,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::Command,
};

use super::command::ExecArgs;
use crate::{open_files, streams::system::Stdio};

/// The highest number of a signal, on any system.
const LAST_SIGNAL: i32 = 64;

/// As [`spawn_session`](super::spawn::spawn_session).
pub(super) fn fork_session(args: &ExecArgs, stdio: &Stdio) -> io::Result<u32> {
    let mut command = Command::new(text(args.file()));
    command
        .arg0(text(args.words().next().unwrap_or_default()))
        .args(args.words().skip(1).map(text));
    let variables = args.variables().filter_map(|variable| {
        let mut parts = variable.to_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        parts.next().zip(parts.next())
    });
    command.env_clear().envs(variables).current_dir(text(args.folder()));
    let [stdin, stdout, stderr] = &stdio.fds;
    command.stdin(stdin.try_clone()?).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let (inherited, has_terminal) = (open_files::descriptors(), stdio.terminal);
    // SAFETY: between the fork and the exec this only makes system calls, and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            rustix::process::setsid()?;
            if has_terminal {
                rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
            }
            (1..=LAST_SIGNAL).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
            inherited.iter().for_each(|&fd| _ = libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC));
            Ok(())
        });
    }
    command.spawn().map(|child| child.id())
}

fn text(string: &CStr) -> &OsStr {
    OsStr::from_bytes(string.to_bytes())
}

#[cfg(test)]
mod tests {
    use rustix::process::{Pid, WaitOptions, waitpid};

    use super::*;
    use crate::{inspect::Process, streams, tree};

    #[tokio::test]
    async fn the_process_has_its_session_terminal_folder_and_variables() {
        let (_terminal, mut input, mut output, child) = streams::terminal(24, 80).unwrap();
        let command = tree::Command {
            file: "/bin/sh".into(),
            words: ["name", "-c", r#"echo "$0 $A $(pwd)" >/dev/tty; read a"#]
                .map(Into::into)
                .into(),
            folder: "/".into(),
            variables: [("A".into(), "b=c".into())].into_iter().collect(),
            sandboxed: false,
        };
        let pid = fork_session(&command.pack(), &child.stdio).unwrap();
        assert_eq!(Process::find(pid).unwrap().session, pid);
        let mut printed = Vec::new();
        while !printed.ends_with(b"\n") {
            printed.extend(output.read().await.unwrap());
        }
        input.send(b"\n", false);
        waitpid(Pid::from_raw(pid.cast_signed()), WaitOptions::empty()).unwrap();
        assert_eq!(printed, b"name b=c /\r\n");
    }
}
