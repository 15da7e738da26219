//! `cargo xtask fuzz`. The targets are in `xtask/fuzz`.

use anyhow::Result;

use crate::process;

const TARGETS: [&str; 7] =
    ["arguments", "causes", "cleaning", "hosting", "scanning", "terminal", "times"];

/// Fuzz what tasks parses by itself, with cargo-fuzz
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The targets to run
    #[arg(default_values = TARGETS, value_parser = TARGETS)]
    targets: Vec<String>,
    /// How long to run each
    #[arg(long, default_value_t = 300)]
    seconds: u32,
}

pub(crate) fn run(args: Args) -> Result<()> {
    process::need_subcommand("cargo-fuzz")?;
    for target in args.targets {
        let mut fuzz = process::cargo();
        // The code under test has no `unsafe`, and a sanitizer would need a nightly toolchain.
        fuzz.args([
            "fuzz",
            "run",
            "--fuzz-dir=xtask/fuzz",
            "--sanitizer=none",
            "--codegen-units=16",
        ]);
        fuzz.args([&target, "--", "-dict=xtask/fuzz/words.dict", "-timeout=10"]);
        // By default inputs grow so slowly that five minutes reach only a few bytes.
        fuzz.args(["-len_control=0", "-max_len=1024"]);
        process::run(fuzz.arg(format!("-max_total_time={}", args.seconds)))?;
    }
    Ok(())
}
