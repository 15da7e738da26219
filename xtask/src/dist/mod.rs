//! `cargo xtask dist`: the archives, wheels and npm packages of a release.

mod check;
mod install;
mod npm;

use std::{
    fs,
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use clap::ValueEnum;

pub(crate) use self::install::install_beside_frameworks;
use crate::{platform::Platform, process, toolchain::Toolchain};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

/// Build an archive with its checksum, a wheel and an npm package for each platform
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// By default, all
    #[arg(value_name = "TARGET")]
    platforms: Vec<Platform>,
    /// Where the files go
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// Pack a debug build, which is quicker to make
    #[arg(long)]
    debug: bool,
    /// Then install the packages of linux-x64, with no Rust on the PATH, and try them
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let out = path::absolute(&args.out)?;
    fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
    let platforms =
        if args.platforms.is_empty() { Platform::value_variants() } else { &args.platforms };
    for &platform in platforms {
        let scratch = tempfile::tempdir()?;
        let wheel = build_wheel(platform, args.debug, scratch.path())?;
        fs::copy(&wheel, out.join(wheel.file_name().unwrap_or_default()))?;
        // All three forms hold the very same binary.
        process::run(
            Command::new("python3")
                .args(["-m", "zipfile", "--extract"])
                .arg(&wheel)
                .arg(scratch.path()),
        )?;
        let binary =
            scratch.path().join(format!("tasks_mcp-{VERSION}.data/scripts/{}", platform.program()));
        process::run(Command::new("chmod").arg("755").arg(&binary))?;
        write_archive(platform, &binary, &out)?;
        npm::pack_binary(platform, &binary, &out)?;
    }
    npm::pack_launcher(&out)?;
    if args.check { check::run(&out) } else { Ok(()) }
}

fn build_wheel(platform: Platform, debug: bool, folder: &Path) -> Result<PathBuf> {
    let profile = if debug { "--profile=dev" } else { "--release" };
    let mut maturin = Toolchain::install(platform)?.maturin(folder)?;
    // Debug information would take longer to pack than the program takes to build.
    maturin.envs([("CARGO_PROFILE_DEV_DEBUG", "false"), ("CARGO_PROFILE_DEV_STRIP", "true")]);
    process::run(maturin.arg(profile))?;
    Ok(fs::read_dir(folder)?.next().context("maturin wrote no wheel")??.path())
}

fn write_archive(platform: Platform, binary: &Path, out: &Path) -> Result<()> {
    let (scratch, name) = (tempfile::tempdir()?, format!("tasks-{VERSION}-{}", platform.name()));
    gather(&scratch.path().join(&name), [binary.to_owned()])?;
    let (file, packer) = match platform {
        Platform::Win32X64 => {
            (format!("{name}.zip"), &["python3", "-m", "zipfile", "--create"][..])
        }
        _ => (format!("{name}.tar.gz"), &["tar", "--owner=0", "--group=0", "-czf"][..]),
    };
    let mut pack = Command::new(packer[0]);
    process::run(pack.args(&packer[1..]).arg(out.join(&file)).arg(&name).current_dir(&scratch))?;
    let checksum = process::output(Command::new("sha256sum").arg(&file).current_dir(out))?;
    Ok(fs::write(out.join(format!("{file}.sha256")), checksum)?)
}

/// Makes a folder with these files, the licences and the packages' README.
fn gather(folder: &Path, files: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    fs::create_dir_all(folder)?;
    let texts =
        LICENCES.into_iter().chain(["packages/README.md"]).map(|it| process::root().join(it));
    for file in files.into_iter().chain(texts) {
        let copy = folder.join(file.file_name().unwrap_or_default());
        fs::copy(&file, copy).with_context(|| format!("cannot copy {}", file.display()))?;
    }
    Ok(())
}
