//! Handles on Windows, where a process may have as many as the system allows any.

use std::{io, os::windows::io::AsRawHandle};

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

/// Gives the limit on open files, which cannot be raised.
pub fn raise_limit() -> io::Result<u64> {
    Ok(limit())
}

/// The limit that every process tree starts with.
pub fn original_limit() -> u64 {
    limit()
}

/// The most files that this process may have open.
pub fn limit() -> u64 {
    1 << 24
}

/// Keeps this process's standard streams from the programs that it starts, unless they are given
/// them as their own.
pub fn withhold_inherited() {
    for handle in
        [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()]
    {
        // SAFETY: it only clears a flag, and is harmless on a stream that is missing.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}
