//! No process outlives its task or its host, through the `tasks` binary.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod resources;
mod sandbox;
mod survivors;

/// Appends six pids to the file `pids`. Without the subreaper, a daemon that clears its environment
/// is found only through the fork events of macOS, which Linux has no stand-in for.
const SIX_KINDS_OF_CHILD: &str = r#"
nap='echo $$ >>pids; exec sleep 600'
sh -c "$nap" &
setsid sh -c "$nap" &
(sh -c "$nap" &)
[ "$TASKS_LIKE_MACOS" ] || clear=-i
(setsid env $clear /bin/sh -c "$nap" &)
sh -c "trap '' TERM; $nap" &
sh -c "trap '' TERM HUP; $nap" &
"#;
