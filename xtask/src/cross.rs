//! `cargo xtask cross`: checking the code for another system or processor.

use std::{fs, path::PathBuf, process::Command};

use anyhow::Result;

use crate::{platform::Platform, process, toolchain::Toolchain, tools};

/// Install the tools for another system, then lint, build, and test what can be run here
///
/// Windows runs under Wine, and Arm Linux under qemu. For macOS both binaries are linked, and the
/// tests run on Linux with what macOS lacks turned off.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    system: System,
    /// Leave out what has to be built for that system
    #[arg(long)]
    quick: bool,
    /// Run only the tests whose names contain this
    filter: Option<String>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum System {
    Windows,
    Macos,
    Arm,
}

/// The test programs of commands, terminals and containment.
const PROCESS_TESTS: [&str; 4] =
    ["--test=commands", "--test=containment", "--test=everyday", "--test=systems"];

/// Runs a command with a Wine of its own that has no network but loopback. `$0` is the source of a
/// library that Wine lacks.
const UNDER_WINE: &str = r#"
    ip link set lo up && mkdir -p "$WINEPREFIX" && wineserver --persistent || exit
    trap 'wineserver --kill; wineserver --wait' EXIT
    wine winecfg -v win10 || exit
    x86_64-w64-mingw32-gcc -shared "$0" -ladvapi32 \
        -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" || exit
    "$@"
"#;

/// Runs a command with Arm programs handed to the emulator in `$0`, for its descendants too. Arm's
/// libraries are laid over the system's, since a supervisor has no variable that could point to them.
const UNDER_QEMU: &str = r#"
    mount -t binfmt_misc none "$FORMATS" || exit
    printf %s ":arm64:M:18:\xb7\x00::$0:F" >"$FORMATS/register" || exit
    mount -t overlay overlay -o lowerdir=/usr/aarch64-linux-gnu/lib:/usr/lib /usr/lib || exit
    exec "$@"
"#;

pub(crate) fn run(args: Args) -> Result<()> {
    let toolchain = Toolchain::install(match args.system {
        System::Windows => Platform::Win32X64,
        System::Macos => Platform::DarwinArm64,
        System::Arm => Platform::LinuxArm64,
    })?;
    let code = [
        "--workspace",
        "--all-features",
        "--lib",
        "--bins",
        "--tests",
        "--examples",
        "--keep-going",
    ];
    process::run(toolchain.cargo("clippy")?.args(code).args(["--", "-D", "warnings"]))?;
    match args.system {
        System::Macos => macos(&args),
        _ if args.quick => Ok(()),
        System::Windows => windows(&toolchain, &args),
        System::Arm => arm(&toolchain, &args),
    }
}

fn macos(args: &Args) -> Result<()> {
    for platform in [Platform::DarwinArm64, Platform::DarwinX64].into_iter().filter(|_| !args.quick)
    {
        process::run(
            Toolchain::install(platform)?.cargo("build")?.args(["--package", "tasks-cli"]),
        )?;
    }
    let mut test = process::cargo();
    test.args(["test", "--locked", "--workspace", "--no-fail-fast"]).args(PROCESS_TESTS);
    process::run(
        test.args(["--", "--skip", "linux"]).args(&args.filter).env("TASKS_LIKE_MACOS", "1"),
    )
}

fn windows(toolchain: &Toolchain, args: &Args) -> Result<()> {
    tools::install("extra/wine")?;
    let test = build_tests(toolchain, &["--lib", "--bins", "--test=*"], args)?;
    let mut wine =
        in_namespace("--net", UNDER_WINE, tools::lists().join("extra/wine/prng.c"), &test);
    wine.env("WINEPREFIX", Toolchain::target().join("wine")).env("WINEDEBUG", "-all");
    process::run(
        wine.env("LC_ALL", "C.UTF-8").env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", "wine"),
    )
}

fn arm(toolchain: &Toolchain, args: &Args) -> Result<()> {
    let emulator = tools::install("extra/arm")?.join("conda/bin/qemu-execve-aarch64");
    let formats = Toolchain::target().join("binfmt");
    fs::create_dir_all(&formats)?;
    let mut test = build_tests(toolchain, &["--test=systems"], args)?;
    // `/proc` shows the emulator's system calls, whose numbers are not Arm's.
    test.args(["--", "--skip", "each_question"]);
    let mut qemu = in_namespace("--mount", UNDER_QEMU, emulator, &test);
    process::run(qemu.env("FORMATS", formats))
}

/// Builds these test programs, and gives the command that runs them with no network.
fn build_tests(toolchain: &Toolchain, tests: &[&str], args: &Args) -> Result<Command> {
    process::run(toolchain.cargo("test")?.arg("--workspace").args(tests).arg("--no-run"))?;
    let mut test = toolchain.cargo("test")?;
    test.arg("--workspace").args(tests).args(["--offline", "--no-fail-fast"]).args(&args.filter);
    Ok(test)
}

/// `command`, as the arguments of a shell script that runs in a new namespace of this `kind`.
fn in_namespace(kind: &str, script: &str, zeroth: PathBuf, command: &Command) -> Command {
    let mut unshare = process::build_tool("unshare");
    unshare.args(["--map-root-user", kind, "sh", "-c", script]).arg(zeroth);
    unshare.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => unshare.env(name, value),
            None => unshare.env_remove(name),
        };
    }
    unshare
}
