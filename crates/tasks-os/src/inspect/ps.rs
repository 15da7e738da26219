//! Asking `ps`, where there is no `/proc`.

use std::process::Command;

use super::{Process, State};

const COLUMNS: [&str; 6] = ["-opid=", "-oppid=", "-opgid=", "-ostat=", "-olstart=", "-ocomm="];

pub(super) fn all() -> Vec<Process> {
    run(&["-A"], &COLUMNS).unwrap_or_default().lines().filter_map(parse).collect()
}

pub(super) fn find(pid: u32) -> Option<Process> {
    parse(&run(&["-p", &pid.to_string()], &COLUMNS)?)
}

pub(super) fn command_line(pid: u32) -> Option<String> {
    run(&["-p", &pid.to_string()], &["-oargs="])
}

fn run(selection: &[&str], columns: &[&str]) -> Option<String> {
    // The locale and time zone would change how a start time is spelled.
    let output = Command::new("/bin/ps").env_clear().args(selection).args(columns).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn parse(line: &str) -> Option<Process> {
    let mut fields = line.split_whitespace();
    let mut number = || fields.next()?.parse().ok();
    let (pid, parent, group) = (number()?, number()?, number()?);
    let state = State::from_letter(fields.next()?.chars().next()?);
    // A start time has five words, as in `Tue Dec 29 04:54:16 2026`.
    let started = fields.by_ref().take(5).collect();
    let name = fields.collect::<Vec<_>>().join(" ").rsplit('/').next()?.into();
    Some(Process { pid, parent, name, state, started, group, session: session(pid)?, terminal: 0 })
}

/// A session is 0 if its leader is outside our pid namespace, which rustix does not allow for.
#[allow(unsafe_code)]
fn session(pid: u32) -> Option<u32> {
    // SAFETY: it takes a plain number.
    (pid > 0).then(|| unsafe { libc::getsid(pid.cast_signed()) })?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs ps"]
    fn ps_agrees_with_proc() {
        let own = Process::find(std::process::id()).unwrap();
        for listed in [all().into_iter().find(|it| it.pid == own.pid), find(own.pid)] {
            let Process { state, terminal, started, .. } = own.clone();
            assert_eq!(Process { state, terminal, started, ..listed.unwrap() }, own);
        }
        assert_eq!(command_line(own.pid).unwrap(), super::super::command_line(own.pid).join(" "));
    }

    /// There the session and the group are 0, as they are for some children of `init`.
    #[test]
    #[ignore = "needs ps and bubblewrap"]
    fn ps_agrees_with_proc_in_a_pid_namespace() {
        let inner = Command::new("bwrap")
            .args(["--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc"])
            .arg(std::env::current_exe().unwrap())
            .args(["--ignored", "--exact", "inspect::ps::tests::ps_agrees_with_proc"])
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&inner.stdout).contains("ok. 1 passed"), "{inner:?}");
    }
}
