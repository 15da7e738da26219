//! Any program that speaks the Agent Client Protocol, as a subagent.

mod client;
mod permission;
mod session;
mod stderr;
mod tool_calls;
mod transport;
mod updates;

use std::{ffi::OsString, fmt, path::PathBuf, time::Duration};

use tasks_bash::{BashProducer, Program};
use tasks_core::{BoxError, async_trait};

use self::session::Session;
use crate::{Agent, Child, Conversation};

/// A program that speaks version 1 of the Agent Client Protocol on its standard streams.
///
/// Each task runs its own copy, with one session. The agent brings its own tools: it is offered no
/// file system and no terminal.
///
/// ```
/// use tasks_bash::BashProducer;
/// use tasks_subagent::{AcpAgent, SubagentProducer};
///
/// let opencode = AcpAgent::new(BashProducer::new(), "opencode").args(["acp"]);
/// let subagents = SubagentProducer::new(tool_tasks::DenyAll).agent("opencode", opencode);
/// ```
#[derive(Clone)]
pub struct AcpAgent {
    launcher: BashProducer,
    program: Program,
    options: Options,
}

/// How far an agent is trusted, and how long it is waited for.
#[derive(Clone, Copy, Debug)]
struct Options {
    trusted: bool,
    startup: Duration,
    silence: Duration,
}

impl AcpAgent {
    /// Runs `command` as `launcher` runs commands: contained, in its sandbox, and without the
    /// variables that it removes. No shell reads the command.
    pub fn new(launcher: BashProducer, command: impl Into<OsString>) -> Self {
        let options = Options {
            trusted: false,
            startup: Duration::from_secs(30),
            silence: Duration::from_secs(10 * 60),
        };
        Self { launcher, program: Program::new(command), options }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { program: self.program.args(args), ..self }
    }

    /// Sets a variable.
    #[must_use]
    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        Self { program: self.program.env(name, value), ..self }
    }

    /// Sets the folder that it works in, unless its task has [one](Child::folder). A relative one
    /// starts from the launcher's folder.
    #[must_use]
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { program: self.program.cwd(folder), ..self }
    }

    /// With `true`, its permission requests are granted without asking the policy.
    #[must_use]
    pub fn allow_permissions(mut self, allow: bool) -> Self {
        self.options.trusted = allow;
        self
    }

    /// Sets how long it has to answer each of `initialize` and `session/new`: 30 seconds.
    #[must_use]
    pub fn startup_timeout(mut self, limit: Duration) -> Self {
        self.options.startup = limit;
        self
    }

    /// Sets how long it may send nothing during a turn: 10 minutes. Time spent waiting for
    /// permission does not count.
    #[must_use]
    pub fn silence_timeout(mut self, limit: Duration) -> Self {
        self.options.silence = limit;
        self
    }
}

#[async_trait]
impl Agent for AcpAgent {
    async fn open(&self, child: Child) -> Result<Box<dyn Conversation>, BoxError> {
        let owner = child.tools().tasks().owner().as_str();
        let program = self.program.clone().env("TASKS_OWNER", owner).sandbox(child.sandbox());
        let program = child.folder().into_iter().fold(program, Program::cwd);
        let process = self.launcher.spawn(program).await?;
        let cwd = process.cwd().to_owned();
        Ok(Box::new(Session::new(process, child, cwd, self.options)?))
    }
}

impl fmt::Debug for AcpAgent {
    /// Leaves out the program, whose variables may hold a key.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AcpAgent").field("options", &self.options).finish_non_exhaustive()
    }
}
