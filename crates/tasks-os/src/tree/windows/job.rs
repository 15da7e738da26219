//! A job object: no process can leave it, and all die when its one handle is closed.

use std::{
    io,
    os::windows::io::{AsRawHandle, OwnedHandle, RawHandle},
    ptr,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use windows_sys::Win32::System::JobObjects::{
    CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JOBOBJECTINFOCLASS, JobObjectBasicAccountingInformation,
    JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    SetInformationJobObject, TerminateJobObject,
};

use crate::win32::{check, own};

/// The most processes that are listed. A kill reaches all.
const MAX_LISTED: usize = 4096;

#[derive(Debug)]
pub(super) struct Job {
    handle: OwnedHandle,
    /// When its CPU time was last read, and what that was.
    last_look: Mutex<(Instant, Duration)>,
}

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its ids.
#[repr(C)]
struct PidList {
    assigned: u32,
    listed: u32,
    pids: [usize; MAX_LISTED],
}

impl Job {
    pub(super) fn new() -> io::Result<Self> {
        Self::with_limit(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
    }

    /// For a job inside another, which ends its processes.
    pub(super) fn outliving_its_handle() -> io::Result<Self> {
        Self::with_limit(0)
    }

    fn with_limit(limit: u32) -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // A crash must end its process, and not wait at a dialog that nobody sees.
        limits.BasicLimitInformation.LimitFlags =
            limit | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: the handle is new, and the limits are their class's.
        let handle = unsafe {
            let handle = own(CreateJobObjectW(ptr::null(), ptr::null()))?;
            check(SetInformationJobObject(
                handle.as_raw_handle(),
                class,
                (&raw const limits).cast(),
                size,
            ))?;
            handle
        };
        Ok(Self { handle, last_look: Mutex::new((Instant::now(), Duration::ZERO)) })
    }

    pub(super) fn as_raw(&self) -> RawHandle {
        self.handle.as_raw_handle()
    }

    pub(super) fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.as_raw(), 1) };
    }

    pub(super) fn pids(&self) -> Vec<u32> {
        let mut list = PidList { assigned: 0, listed: 0, pids: [0; MAX_LISTED] };
        // SAFETY: the struct is the class's.
        unsafe { self.query(JobObjectBasicProcessIdList, &mut list) };
        list.pids.iter().take(list.listed as usize).map(|&pid| pid as u32).collect()
    }

    /// Whether it has spent over a quarter of the time since the last call on a CPU.
    pub(super) fn was_busy(&self) -> bool {
        let mut totals = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the struct is the class's.
        unsafe { self.query(JobObjectBasicAccountingInformation, &mut totals) };
        let used = Duration::from_nanos(
            (totals.TotalUserTime + totals.TotalKernelTime).cast_unsigned() * 100,
        );
        let mut last_look = self.last_look.lock().unwrap_or_else(PoisonError::into_inner);
        let (then, used_then) = std::mem::replace(&mut *last_look, (Instant::now(), used));
        used.saturating_sub(used_then) > then.elapsed() / 4
    }

    /// # Safety
    /// `T` must be the struct of this class.
    unsafe fn query<T>(&self, class: JOBOBJECTINFOCLASS, into: &mut T) {
        // SAFETY: the buffer has the size given.
        unsafe {
            QueryInformationJobObject(
                self.as_raw(),
                class,
                ptr::from_mut(into).cast(),
                size_of::<T>() as u32,
                ptr::null_mut(),
            )
        };
    }
}
