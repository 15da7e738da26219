//! The table of processes on Linux. It tells what that of macOS does, so it stands in for that in
//! tests, and is read even when the rest of `/proc` is turned off.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use procfs_core::{FromRead, process::Stat};

use super::{
    Process, State,
    procfs::{list_numbers, read_text},
    usage::field,
};

/// `/proc` counts time in hundredths of a second.
pub(crate) const TICKS_PER_SECOND: u64 = 100;

pub(crate) fn pids() -> Vec<u32> {
    list_numbers("/proc").collect()
}

/// It also finds a thread by its id.
pub(crate) fn find(pid: u32) -> Option<Process> {
    stat(&format!("/proc/{pid}"))
}

/// The process or thread that has this folder.
fn stat(folder: &str) -> Option<Process> {
    let stat = Stat::from_read(read_text(&format!("{folder}/stat"))?.as_bytes()).ok()?;
    Some(Process {
        pid: stat.pid.cast_unsigned(),
        parent: stat.ppid.cast_unsigned(),
        name: stat.comm,
        state: match stat.state {
            'R' | 'D' => State::Busy,
            'T' | 't' => State::Stopped,
            'Z' | 'X' => State::Ended,
            _ => State::Sleeping,
        },
        started: stat.starttime.to_string(),
        group: stat.pgrp.cast_unsigned(),
        session: stat.session.cast_unsigned(),
        terminal: stat.tty_nr.cast_unsigned().into(),
    })
}

pub(crate) fn started_before(process: &Process, time: SystemTime) -> Option<bool> {
    let uptime: f64 = read_text("/proc/uptime")?.split(' ').next()?.parse().ok()?;
    // The uptime and a start time are both rounded down to a tick, hence the margin.
    let seconds_after_boot = uptime - time.elapsed().unwrap_or_default().as_secs_f64() - 0.025;
    Some(process.started.parse::<f64>().ok()? < seconds_after_boot * TICKS_PER_SECOND as f64)
}

pub(crate) fn command_line(pid: u32) -> Option<Vec<String>> {
    strings(pid, "cmdline")
}

/// The environment that a process started with, as `NAME=value`.
pub(crate) fn variables(pid: u32) -> Option<Vec<String>> {
    strings(pid, "environ")
}

fn strings(pid: u32, file: &str) -> Option<Vec<String>> {
    let text = read_text(&format!("/proc/{pid}/{file}"))?;
    Some(text.split_terminator('\0').map(String::from).collect())
}

pub(crate) fn executable(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

pub(crate) fn working_folder(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// The process's own clock counts nanoseconds, where `/proc` counts hundredths of a second.
#[allow(unsafe_code, reason = "rustix cannot read another process's clock")]
pub(crate) fn cpu_time(pid: u32) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call fills the one value that it is given.
    let is_read = unsafe {
        libc::clock_getcpuclockid(pid.try_into().ok()?, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

pub(crate) fn resident_bytes(pid: u32) -> Option<u64> {
    Some(field(&read_text(&format!("/proc/{pid}/status"))?, "VmRSS")? << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_need_not_be_utf_8_and_cannot_forge_the_fields_after_it() {
        let renamed = std::thread::spawn(|| {
            fs::write("/proc/thread-self/comm", b"a) Z 1 1 1 (\xff").unwrap();
            stat("/proc/thread-self").unwrap()
        });
        let (thread, own) = (renamed.join().unwrap(), stat("/proc/self").unwrap());
        assert_eq!(thread.name, "a) Z 1 1 1 (\u{fffd}");
        assert_eq!((thread.state, thread.parent), (State::Busy, own.parent));
    }
}
