//! Building for any platform on x86-64 Linux. MinGW links for Windows, and zig for the others.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use crate::{platform::Platform, process, tools};

/// The oldest macOS that the binaries run on.
const MACOS: &str = "11.0";
/// There is no SDK. These stubs list what the dependencies take from Apple's frameworks.
const FRAMEWORKS: &str = "xtask/frameworks";

pub(crate) struct Toolchain {
    platform: Platform,
    tools: PathBuf,
}

impl Toolchain {
    pub(crate) fn install(platform: Platform) -> Result<Self> {
        let is_linux = (env::consts::OS, env::consts::ARCH) == ("linux", "x86_64");
        ensure!(is_linux, "this needs x86-64 Linux; here, use cargo build and cargo test");
        if platform == Platform::Win32X64 {
            tools::install("extra/mingw")?;
        }
        Ok(Self { platform, tools: tools::install("extra/cross")? })
    }

    /// Where it builds. Its compiler is another, and would spoil the usual folder's cache.
    pub(crate) fn target() -> PathBuf {
        process::target().join("cross")
    }

    /// `cargo VERB` for the platform.
    pub(crate) fn cargo(&self, verb: &str) -> Result<Command> {
        let uses_zig = self.platform != Platform::Win32X64;
        let mut cargo =
            self.tool(if uses_zig { "venv/bin/cargo-zigbuild" } else { "conda/bin/cargo" })?;
        cargo.arg(if uses_zig && verb == "build" { "zigbuild" } else { verb });
        cargo.args(["--locked", "-Zbuild-std", "--target", self.platform.triple()]);
        Ok(cargo)
    }

    /// `maturin build` for the platform. On Linux it also checks that glibc 2.17 is enough.
    pub(crate) fn maturin(&self, out: &Path) -> Result<Command> {
        let mut maturin = self.tool("venv/bin/maturin")?;
        maturin
            .args(["build", "-Zbuild-std", "--target", self.platform.triple(), "--out"])
            .arg(out);
        maturin.args(match self.platform.system() {
            "linux" => &["--zig", "--compatibility", "manylinux2014"][..],
            "darwin" => &["--zig"],
            _ => &[],
        });
        Ok(maturin)
    }

    fn tool(&self, path: &str) -> Result<Command> {
        let mut tool = process::build_tool(self.tools.join(path));
        let own = ["conda/bin", "venv/bin"].map(|it| self.tools.join(it));
        let path = env::var_os("PATH").unwrap_or_default();
        tool.env("PATH", env::join_paths(own.into_iter().chain(env::split_paths(&path)))?);
        tool.env("CARGO", self.tools.join("conda/bin/cargo"))
            .env("CARGO_TARGET_DIR", Self::target());
        // `cargo run` points this at its own compiler's libraries.
        tool.env_remove("LD_LIBRARY_PATH");
        // `-Zbuild-std` needs the first.
        tool.env("RUSTC_BOOTSTRAP", "1").env("MACOSX_DEPLOYMENT_TARGET", MACOS);
        if self.platform.system() == "darwin" {
            let stubs = format!("-Lframework={}", process::root().join(FRAMEWORKS).display());
            tool.env("CARGO_ENCODED_RUSTFLAGS", stubs);
        }
        Ok(tool)
    }
}
