//! Settings of this process's allocator.

/// Has glibc keep a few MiB of freed memory for reuse. It would otherwise return the buffers of a
/// flood to the system and fetch them again all the time, which makes the flood a sixth slower.
pub fn keep_freed_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code, reason = "only the C library has this call")]
    // SAFETY: the calls take plain numbers.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
    }
}
