//! What a process uses of the machine. Each function gives `None` if the process is gone, or the
//! system does not tell.

use super::procfs::{numbered, read};

/// What a process holds at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// The memory that it has in RAM, with the code that it shares with other processes.
    pub resident_bytes: u64,
    /// The most that `resident_bytes` has been.
    pub peak_bytes: u64,
    /// The memory in RAM that is its own data, and that no file backs.
    pub private_bytes: u64,
    /// How many threads it has.
    pub threads: u64,
    /// How many files, pipes and sockets it has open.
    pub open_files: usize,
}

impl Usage {
    /// Reads it for this process.
    pub fn of(pid: u32) -> Option<Self> {
        let status = read(&format!("/proc/{pid}/status"))?;
        Some(Self {
            resident_bytes: field(&status, "VmRSS")? << 10,
            peak_bytes: field(&status, "VmHWM")? << 10,
            private_bytes: field(&status, "RssAnon")? << 10,
            threads: field(&status, "Threads")?,
            open_files: numbered(&format!("/proc/{pid}/fd")).count(),
        })
    }
}

/// A process's memory, with each shared page divided among the processes that share it.
pub fn proportional_bytes(pid: u32) -> Option<u64> {
    Some(field(&read(&format!("/proc/{pid}/smaps_rollup"))?, "Pss")? << 10)
}

/// The number on the line `NAME: NUMBER`. Sizes are in KiB.
pub(super) fn field(text: &str, name: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    value.split_whitespace().next()?.parse().ok()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn private_memory_counts_data_and_leaves_out_code() {
        let (data, pid) = (std::hint::black_box(vec![1_u8; 8 << 20]), std::process::id());
        let usage = Usage::of(pid).unwrap();
        assert!((data.len() as u64..usage.resident_bytes).contains(&usage.private_bytes));
        assert!(proportional_bytes(pid).unwrap() >= data.len() as u64);
        assert!(Usage::of(u32::MAX).is_none());
    }
}
