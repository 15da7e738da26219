//! No process outlives its task or its host, through the `tasks` binary.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod resources;
mod sandbox;
mod survivors;

/// Appends six pids to the file `pids`.
const SIX_KINDS_OF_CHILD: &str = r#"
nap='echo $$ >>pids; exec sleep 600'
sh -c "$nap" &
setsid sh -c "$nap" &
(sh -c "$nap" &)
(setsid env -i /bin/sh -c "$nap" &)
sh -c "trap '' TERM; $nap" &
sh -c "trap '' TERM HUP; $nap" &
"#;
