//! Facts about the machine.

use std::env::consts;

use crate::inspect::procfs;

/// Its network name.
pub fn name() -> String {
    cfg_select! {
        unix => { rustix::system::uname().nodename().to_string_lossy().into_owned() }
        windows => { std::env::var("COMPUTERNAME").unwrap_or_default() }
    }
}

/// The processor's model and the system's version, to state beside a measurement.
pub fn platform() -> String {
    let on_linux = || {
        let (cpus, release) =
            (procfs::read("/proc/cpuinfo")?, procfs::read("/proc/sys/kernel/osrelease")?);
        let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let version = release.trim().split('-').next()?;
        Some(format!("{}, Linux {version}", model.map_or(consts::ARCH, |(_, model)| model)))
    };
    on_linux().unwrap_or_else(|| format!("{}, {}", consts::ARCH, consts::OS))
}
