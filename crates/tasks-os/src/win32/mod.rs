//! What the modules for Windows share: texts, errors, handles, pipes and access rights.

pub(crate) mod access;
pub(crate) mod pipe;

use std::{
    ffi::OsStr,
    io,
    os::windows::{
        ffi::OsStrExt,
        io::{FromRawHandle, OwnedHandle},
    },
    ptr, slice,
    time::Duration,
};

use windows_sys::{
    Win32::{
        Foundation::{HANDLE, INVALID_HANDLE_VALUE},
        System::LibraryLoader::{GetModuleHandleA, GetProcAddress},
        System::Threading::{CreateEventW, INFINITE},
    },
    core::BOOL,
};

/// A text as Windows takes it: UTF-16, with a NUL at its end.
pub(crate) fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// A text that Windows gave.
///
/// # Safety
/// It must end in NUL.
pub(crate) unsafe fn from_wide(text: *const u16) -> String {
    // SAFETY: nothing is read past the NUL.
    unsafe {
        let length = (0..).take_while(|&at| *text.add(at) != 0).count();
        String::from_utf16_lossy(slice::from_raw_parts(text, length))
    }
}

/// The result of a call that returns zero when it fails.
pub(crate) fn check(result: BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The result of a call that returns a new handle.
///
/// # Safety
/// Nothing else may own the handle.
pub(crate) unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it is valid, and the caller answers for the rest.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// An event that one wait resets.
pub(crate) fn event() -> io::Result<OwnedHandle> {
    // SAFETY: the handle is new.
    unsafe { own(CreateEventW(ptr::null(), 0, 0, ptr::null())) }
}

/// A timeout as the waiting functions take it.
pub(crate) fn millis(timeout: Option<Duration>) -> u32 {
    timeout.map_or(INFINITE, |it| it.as_micros().div_ceil(1000).min((INFINITE - 1).into()) as u32)
}

/// Whether this is Wine, in which a few features would do harm in place of their job.
pub(crate) fn is_wine() -> bool {
    let (library, function) = (c"ntdll".as_ptr().cast(), c"wine_get_version".as_ptr().cast());
    // SAFETY: the names end in NUL, and every process has this library.
    unsafe { GetProcAddress(GetModuleHandleA(library), function).is_some() }
}

pub(crate) fn is_error(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}
