//! Facts about the machine.

use crate::inspect::procfs;

/// Its network name.
pub fn name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The processor's model and the system's version, to state beside a measurement.
pub fn platform() -> String {
    let cpus = procfs::read("/proc/cpuinfo").unwrap_or_default();
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let system = rustix::system::uname();
    let [name, release] = [system.sysname(), system.release()].map(|it| it.to_string_lossy());
    let version = release.split('-').next().unwrap_or_default();
    format!("{}, {name} {version}", model.map_or("an unknown CPU", |(_, model)| model))
}
