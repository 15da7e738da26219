//! The table of processes on macOS, from `libproc`. The layouts are those of XNU's
//! `bsd/sys/proc_info.h` and `proc_info_private.h`.

use std::{
    ffi::{OsString, c_char, c_int, c_void},
    mem::MaybeUninit,
    os::unix::ffi::OsStringExt,
    path::PathBuf,
    ptr,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::{Process, State, arguments};

/// More than the highest pid, which is 99,999.
const MAX_PIDS: usize = 100_000;
/// `ARG_MAX`: the most that arguments and variables take together.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;
const PROC_PIDUNIQIDENTIFIERINFO: c_int = 17;

/// `proc_uniqidentifierinfo`. Its ids count up from boot, and are never used again.
#[repr(C)]
pub(crate) struct UniqueIds {
    _executable: [u8; 16],
    pub(crate) own: u64,
    /// The parent that it had when it last executed a program, or else when it was forked.
    pub(crate) parent: u64,
    _reserved: [u64; 3],
}

/// Asks for the facts of one `flavor`, of a zombie too where the flavor allows that.
///
/// # Safety
/// `T` must be that flavor's struct.
unsafe fn info<T>(pid: u32, flavor: c_int) -> Option<T> {
    let (mut info, size) = (MaybeUninit::<T>::zeroed(), size_of::<T>() as c_int);
    // SAFETY: the buffer has the size given, and is read only if the system has filled it.
    unsafe {
        let filled =
            libc::proc_pidinfo(pid.cast_signed(), flavor, 1, info.as_mut_ptr().cast(), size);
        (filled == size).then(|| info.assume_init())
    }
}

pub(crate) fn unique_ids(pid: u32) -> Option<UniqueIds> {
    // SAFETY: the struct is the flavor's.
    unsafe { info(pid, PROC_PIDUNIQIDENTIFIERINFO) }
}

pub(crate) fn pids() -> Vec<u32> {
    // SAFETY: `list` gives a buffer and its size.
    list(|buffer, size| unsafe { libc::proc_listallpids(buffer, size) })
}

pub(crate) fn children(pid: u32) -> Vec<u32> {
    // SAFETY: `list` gives a buffer and its size.
    list(|buffer, size| unsafe { libc::proc_listchildpids(pid.cast_signed(), buffer, size) })
}

/// `fill` takes a size in bytes, and returns a number of pids.
fn list(fill: impl FnOnce(*mut c_void, c_int) -> c_int) -> Vec<u32> {
    let mut pids = vec![0_u32; MAX_PIDS];
    let count = fill(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as c_int);
    pids[..count.try_into().unwrap_or(0)].to_vec()
}

/// Only the thread counts are kept from other users, whose processes so seem to sleep.
pub(crate) fn find(pid: u32) -> Option<Process> {
    // SAFETY: the struct is the flavor's, and `getsid` takes a plain number.
    let (process, session) = unsafe {
        (
            info::<libc::proc_bsdshortinfo>(pid, libc::PROC_PIDT_SHORTBSDINFO)?,
            libc::getsid(pid.cast_signed()),
        )
    };
    let state = match process.pbsi_status {
        libc::SZOMB => State::Ended,
        libc::SSTOP => State::Stopped,
        _ if task_info(pid).is_some_and(|task| task.pti_numrunning > 0) => State::Busy,
        _ => State::Sleeping,
    };
    (pid > 0).then_some(Process {
        pid,
        parent: process.pbsi_ppid,
        name: String::from_utf8_lossy(&until_nul(&process.pbsi_comm)).into_owned(),
        state,
        started: unique_ids(pid)?.own.to_string(),
        group: process.pbsi_pgid,
        // A zombie has none.
        session: session.try_into().unwrap_or(0),
        terminal: 0,
    })
}

pub(crate) fn started_before(process: &Process, time: SystemTime) -> Option<bool> {
    // SAFETY: the struct is the flavor's.
    let info: libc::proc_bsdinfo = unsafe { info(process.pid, libc::PROC_PIDTBSDINFO) }?;
    let micros = info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec;
    Some(UNIX_EPOCH + Duration::from_micros(micros) < time)
}

pub(crate) fn command_line(pid: u32) -> Option<Vec<String>> {
    Some(arguments::parse(&argument_area(pid)?)?.0)
}

/// The environment that a process started with, as `NAME=value`. The system hides that of the
/// programs that it protects.
pub(crate) fn variables(pid: u32) -> Option<Vec<String>> {
    Some(arguments::parse(&argument_area(pid)?)?.1)
}

fn argument_area(pid: u32) -> Option<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.cast_signed()];
    let (mut area, mut size) = (vec![0_u8; MAX_ARGUMENT_BYTES], MAX_ARGUMENT_BYTES);
    let buffer = area.as_mut_ptr().cast();
    // SAFETY: the name has three parts, and the buffer has the size given.
    let result =
        unsafe { libc::sysctl(name.as_mut_ptr(), 3, buffer, &mut size, ptr::null_mut(), 0) };
    area.truncate(size);
    (result == 0).then_some(area)
}

pub(crate) fn executable(pid: u32) -> Option<PathBuf> {
    let mut path = [0; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    let (buffer, size) = (path.as_mut_ptr().cast(), path.len() as u32);
    // SAFETY: the buffer has the size given.
    let length = unsafe { libc::proc_pidpath(pid.cast_signed(), buffer, size) };
    (length > 0).then(|| OsString::from_vec(until_nul(&path)).into())
}

pub(crate) fn working_folder(pid: u32) -> Option<PathBuf> {
    // SAFETY: the struct is the flavor's.
    let info: libc::proc_vnodepathinfo = unsafe { info(pid, libc::PROC_PIDVNODEPATHINFO) }?;
    Some(OsString::from_vec(until_nul(info.pvi_cdir.vip_path.as_flattened())).into())
}

/// The system counts it in ticks, which are nanoseconds only on Intel.
#[allow(deprecated, reason = "libc points to another crate for this one call")]
pub(crate) fn cpu_time(pid: u32) -> Option<Duration> {
    let (task, mut tick) = (task_info(pid)?, libc::mach_timebase_info { numer: 1, denom: 1 });
    // SAFETY: it fills the struct.
    unsafe { libc::mach_timebase_info(&mut tick) };
    let ticks = Duration::from_nanos(task.pti_total_user + task.pti_total_system);
    ticks.checked_mul(tick.numer)?.checked_div(tick.denom)
}

pub(crate) fn resident_bytes(pid: u32) -> Option<u64> {
    Some(task_info(pid)?.pti_resident_size)
}

fn task_info(pid: u32) -> Option<libc::proc_taskinfo> {
    // SAFETY: the struct is the flavor's.
    unsafe { info(pid, libc::PROC_PIDTASKINFO) }
}

fn until_nul(text: &[c_char]) -> Vec<u8> {
    text.iter().take_while(|&&byte| byte != 0).map(|byte| byte.cast_unsigned()).collect()
}
