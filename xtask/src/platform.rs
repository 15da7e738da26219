//! The systems and processors that there are binaries for.

use clap::ValueEnum;

/// Its name is Node's for the system and the processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Platform {
    LinuxX64,
    LinuxArm64,
    DarwinArm64,
    DarwinX64,
    Win32X64,
}

impl Platform {
    pub(crate) fn triple(self) -> &'static str {
        match self {
            Self::LinuxX64 => "x86_64-unknown-linux-gnu",
            Self::LinuxArm64 => "aarch64-unknown-linux-gnu",
            Self::DarwinArm64 => "aarch64-apple-darwin",
            Self::DarwinX64 => "x86_64-apple-darwin",
            Self::Win32X64 => "x86_64-pc-windows-gnu",
        }
    }

    pub(crate) fn system(self) -> &'static str {
        match self {
            Self::LinuxX64 | Self::LinuxArm64 => "linux",
            Self::DarwinArm64 | Self::DarwinX64 => "darwin",
            Self::Win32X64 => "win32",
        }
    }

    pub(crate) fn processor(self) -> &'static str {
        if self.triple().starts_with("aarch64") { "arm64" } else { "x64" }
    }

    pub(crate) fn name(self) -> String {
        format!("{}-{}", self.system(), self.processor())
    }

    /// The name of the binary's file.
    pub(crate) fn program(self) -> &'static str {
        if self == Self::Win32X64 { "tasks.exe" } else { "tasks" }
    }
}
