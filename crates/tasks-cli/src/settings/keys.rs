//! The one table of settings. Flags, variables, file keys and the reference page all come from it.

use anyhow::Result;

use super::{Settings, slot::Slot};

/// One setting.
#[derive(Debug)]
pub(crate) struct Key {
    /// Its name in the file.
    pub(crate) name: &'static str,
    pub(crate) help: &'static str,
    pub(crate) slot: fn(&mut Settings) -> Slot<'_>,
}

impl Key {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.name == name)
    }

    pub(crate) fn flag(&self) -> String {
        self.name.replace('_', "-")
    }

    pub(crate) fn variable(&self) -> String {
        format!("TASKS_{}", self.name.to_ascii_uppercase())
    }

    pub(super) fn set(&self, settings: &mut Settings, text: &str) -> Result<()> {
        (self.slot)(settings).set(text)
    }
}

macro_rules! keys {
    ($($name:ident: $slot:ident($($field:ident).+) $help:literal;)*) => {
        &[$(Key {
            name: stringify!($name),
            help: $help,
            slot: |settings| Slot::$slot(&mut settings.$($field).+),
        }),*]
    };
}

pub(crate) const KEYS: &[Key] = keys! {
    home: Path(home) "The state folder";
    log: Level(log) "Diagnostics on stderr: off, error, warn, info, debug or trace";
    database_url: Secret(database_url) "Keep tasks in this PostgreSQL database, not in the state folder";
    pool: Text(pool) "The pool of workers that runs tasks, with PostgreSQL";
    database_lease: Time(database_lease) "How long a process can be out of touch with PostgreSQL and lose nothing";
    database_connections: Count(database_connections) "Connections to PostgreSQL for one process's queries";

    shell: Words(shell) "What runs a command, which is added as its last argument. On Windows the default is Git Bash, else PowerShell, else cmd";
    sandbox: Words(sandbox) "A program, with its arguments, that every command is run under";
    host_sandbox: HostSandbox(follow_host_sandbox) "With follow, commands and agents run under the sandbox that Codex reports; or off";
    remove_env: Names(remove_env) "Variables that tasks do not inherit";
    notify_command: Command(notify_command) "What runs when a task asks or fails. It gets the task as JSON on stdin";

    max_tasks: Count(limits.max_tasks) "Live tasks per owner";
    max_depth: Count(limits.max_depth) "Levels of subagents and steps";
    max_steps: Count(limits.max_steps) "Steps of one script";
    max_events: Count(limits.max_events) "Events kept per task";
    max_log_bytes: DiskSize(limits.max_log_bytes) "One task's log; past it, the head and a rolling tail are kept";
    max_total_log_bytes: DiskSize(limits.max_total_log_bytes) "All finished tasks' logs; past it, the oldest tasks are removed";
    keep_per_owner: Count(limits.keep_per_owner) "Finished tasks kept per owner";
    keep_total: Count(limits.keep_total) "Finished tasks kept in all";
    keep_for: Time(limits.keep_for) "How long a finished task is kept";
    detached_deadline: Time(limits.detached_deadline) "The deadline of a detached task that names none";
    grace: Delay(limits.grace) "The time between TERM and KILL";
    leaving_grace: Delay(limits.leaving_grace) "The same, when the host is leaving";

    max_command_bytes: Size(max_command_bytes) "One command";
    max_input_bytes: Size(limits.max_input_bytes) "One input to a task";
    max_pattern_bytes: Size(limits.max_pattern_bytes) "One pattern";
    max_message_bytes: Size(max_message_bytes) "One MCP message";

    output_bytes: Size(tools.output_bytes) "Output in one tool result";
    output_lines: Count(tools.output_lines) "Lines of output in one tool result";
    max_output_bytes: Size(tools.max_output_bytes) "The most output that a model may ask for at once";
    max_result_bytes: OptionalSize(max_result_bytes) "The largest result over MCP; if unset, what the host is known to keep";
    default_yield: Delay(tools.default_yield) "How long start_task and send_input wait, unless the model says";
    default_wait: Time(tools.default_wait) "How long wait_for waits, unless the model says";
    max_mcp_wait: OptionalTime(max_mcp_wait) "The longest wait over MCP; if unset, 55 s or what the host is known to bear";
    task_handles: Handles(task_handles) "Which clients of MCP Tasks get handles: auto, always or never";

    notice_bytes: Size(tools.notice_bytes) "Notices in one message; the rest are counted and follow";
    notice_batch: Delay(tools.batch) "Notices this close together wake a host once";
    notice_lease: Time(limits.notice_lease) "How long a notice is held for a deliverer that does not confirm it";
    max_wakes: Budget(limits.max_wakes) "How often an idle host is woken before its user speaks again";
    wake_refill: Time(limits.wake_refill) "The time in which that budget regains one wake";
    max_watch_notices: Count(limits.max_watch_notices) "Unanswered notices in a row after which a repeating watch rests";

    http_allowed_hosts: Names(http_allowed_hosts) "Host headers that the HTTP server accepts besides loopback";
    http_allowed_origins: Names(http_allowed_origins) "Origin headers that the HTTP server accepts";
    http_close_after: OptionalTime(http_close_after) "Over HTTP, stop the tasks of an embedding host that has been gone this long";
};
