//! Processes on Windows. It shows only those that this user may open, and not what they wait for.

use std::{
    ffi::{OsString, c_void},
    os::windows::{
        ffi::OsStringExt,
        io::{AsRawHandle, OwnedHandle},
    },
    path::PathBuf,
    ptr, slice,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use windows_sys::{
    Wdk::System::Threading::{
        NtQueryInformationProcess, PROCESSINFOCLASS, ProcessBasicInformation,
        ProcessCommandLineInformation,
    },
    Win32::{
        Foundation::{FILETIME, LocalFree, STATUS_PENDING, UNICODE_STRING},
        System::{
            ProcessStatus::{EnumProcesses, GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS},
            Threading::{
                GetProcessTimes, OpenProcess, PROCESS_BASIC_INFORMATION,
                PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, QueryFullProcessImageNameW,
            },
        },
        UI::Shell::CommandLineToArgvW,
    },
};

use super::{Activity, Process, State, guess::guess};
use crate::{
    shell::msys,
    streams::InputSource,
    tree::TreeHandle,
    win32::{check, from_wide, own},
};

const MAX_PROCESSES: usize = 1 << 15;
/// The longest path or command line, in UTF-16 units.
const MAX_TEXT: usize = 1 << 15;
/// Windows counts time from 1601, in units of 100 ns.
const UNITS_BEFORE_1970: u64 = 11_644_473_600 * 10_000_000;

/// Looks once at a tree that takes its input from `source`. Listening sockets are slow to find, so
/// they are sought only if `check_ports`.
pub fn activity(tree: &TreeHandle, source: &InputSource, check_ports: bool) -> Activity {
    if tree.was_busy() {
        return Activity::Busy;
    }
    // The programs of Git Bash take single keys always, and make lines of them by themselves.
    let is_native = |it: &Process| executable(it.pid).is_some_and(|file| !msys::is_program(&file));
    let takes_keys = source.takes_keys();
    guess(&tree.processes(), |it| takes_keys && is_native(it), check_ports)
}

/// A handle with which to look at a process, and to wait for its exit.
pub(crate) fn open(pid: u32) -> Option<OwnedHandle> {
    // SAFETY: the handle is new.
    unsafe { own(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE, 0, pid)) }
        .ok()
}

pub(crate) fn pids() -> Vec<u32> {
    let (mut pids, mut bytes) = (vec![0; MAX_PROCESSES], 0);
    // SAFETY: the buffer has the size given.
    unsafe { EnumProcesses(pids.as_mut_ptr(), size_of_val(&pids[..]) as u32, &mut bytes) };
    pids.truncate(bytes as usize / size_of::<u32>());
    pids
}

pub(crate) fn find(pid: u32) -> Option<Process> {
    let (process, mut basics) = (open(pid)?, [PROCESS_BASIC_INFORMATION::default()]);
    query(&process, ProcessBasicInformation, &mut basics)?;
    let (started, parent) = (start_time(&process)?, basics[0].InheritedFromUniqueProcessId as u32);
    // A process keeps the id of a parent that has exited, and a younger one may have it now.
    let is_parent = open(parent).and_then(|it| start_time(&it)).is_some_and(|it| it <= started);
    Some(Process {
        pid,
        parent: if is_parent { parent } else { 0 },
        name: image(&process)
            .and_then(|it| Some(it.file_name()?.to_string_lossy().into()))
            .unwrap_or_default(),
        state: if basics[0].ExitStatus == STATUS_PENDING { State::Sleeping } else { State::Ended },
        started: started.to_string(),
    })
}

pub(crate) fn started_before(process: &Process, time: SystemTime) -> Option<bool> {
    let units = process.started.parse::<u64>().ok()?.checked_sub(UNITS_BEFORE_1970)?;
    // A start time comes from a clock that may be a tick of 16 ms behind.
    Some(UNIX_EPOCH + Duration::from_nanos(units * 100) + Duration::from_millis(20) < time)
}

pub(crate) fn command_line(pid: u32) -> Option<Vec<String>> {
    let mut buffer = vec![0_usize; MAX_TEXT];
    let Some(()) = query(&open(pid)?, ProcessCommandLineInformation, &mut buffer) else {
        return Some(vec![executable(pid)?.to_string_lossy().into()]);
    };
    // SAFETY: the buffer begins with a string that points into it, and zeros follow the text. The
    // words end in NUL, and are read before they are freed.
    unsafe {
        let (line, mut count) = (&*buffer.as_ptr().cast::<UNICODE_STRING>(), 0);
        let words = (line.Length > 0)
            .then(|| CommandLineToArgvW(line.Buffer, &mut count))
            .filter(|it| !it.is_null())?;
        let texts = slice::from_raw_parts(words, count as usize)
            .iter()
            .map(|&word| from_wide(word))
            .collect();
        LocalFree(words.cast());
        Some(texts)
    }
}

pub(crate) fn executable(pid: u32) -> Option<PathBuf> {
    image(&open(pid)?)
}

pub(crate) fn working_folder(_: u32) -> Option<PathBuf> {
    None
}

fn image(process: &OwnedHandle) -> Option<PathBuf> {
    let (mut path, mut length) = (vec![0; MAX_TEXT], MAX_TEXT as u32);
    // SAFETY: the buffer has the length given.
    check(unsafe {
        QueryFullProcessImageNameW(process.as_raw_handle(), 0, path.as_mut_ptr(), &mut length)
    })
    .ok()?;
    Some(OsString::from_wide(&path[..length as usize]).into())
}

pub(crate) fn cpu_time(pid: u32) -> Option<Duration> {
    let [_, _, kernel, user] = times(&open(pid)?)?;
    Some(Duration::from_nanos((kernel + user) * 100))
}

pub(crate) fn resident_bytes(pid: u32) -> Option<u64> {
    let (process, mut memory) = (open(pid)?, PROCESS_MEMORY_COUNTERS::default());
    let size = size_of_val(&memory) as u32;
    // SAFETY: the struct has the size given.
    check(unsafe { GetProcessMemoryInfo(process.as_raw_handle(), &mut memory, size) }).ok()?;
    Some(memory.WorkingSetSize as u64)
}

fn start_time(process: &OwnedHandle) -> Option<u64> {
    times(process).map(|[started, ..]| started)
}

/// When it started and exited, and its time on a CPU in the kernel and outside it.
fn times(process: &OwnedHandle) -> Option<[u64; 4]> {
    let mut times = [FILETIME::default(); 4];
    let [started, exited, kernel, user] = &mut times;
    // SAFETY: the handle is open.
    check(unsafe { GetProcessTimes(process.as_raw_handle(), started, exited, kernel, user) })
        .ok()?;
    Some(times.map(|it| u64::from(it.dwHighDateTime) << 32 | u64::from(it.dwLowDateTime)))
}

/// Fills `buffer`, whose type must allow any bytes.
fn query<T>(process: &OwnedHandle, class: PROCESSINFOCLASS, buffer: &mut [T]) -> Option<()> {
    let (size, buffer) = (size_of_val(buffer) as u32, buffer.as_mut_ptr().cast::<c_void>());
    // SAFETY: the buffer has the size given.
    let status = unsafe {
        NtQueryInformationProcess(process.as_raw_handle(), class, buffer, size, ptr::null_mut())
    };
    (status >= 0).then_some(())
}
