//! The producer of the kind `bash`, and its settings.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use tasks_core::{
    BoxError, Error, Field, FieldType, Kind, Label, Layout, Outcome, Producer, ProducerInfo,
    Result, Sandbox, TaskContext, async_trait,
};
use tasks_os::{
    inspect::MemoryKills,
    shell::UTF_8_VARIABLES,
    tree::{Hold, ProcessTree, cannot_start},
};

use crate::{
    Bash, Containment, Process, Program, TaskWorktree,
    console::Console,
    filters,
    launch::Launcher,
    outcome::Explainer,
    poll::Poll,
    running,
    shell::Shell,
    steps::{self, Channel, Parent},
};

/// A model cannot work a pager, and Python would hold its output back.
const DEFAULTS: &[(&str, &str)] =
    &[("PYTHONUNBUFFERED", "1"), ("PAGER", "cat"), ("GIT_PAGER", "cat")];
const ON_A_TERMINAL: &[(&str, &str)] = &[("TERM", "xterm-256color")];
/// Without a terminal, git should fail and say why, not hang.
const ON_PIPES: &[(&str, &str)] = &[
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_EDITOR", "echo 'No editor without a terminal: use -m, --no-edit or pty.' >&2; false"),
];

pub(crate) const OWNER: &str = "TASKS_OWNER";

const UNTIL: &str =
    "Poll: rerun command until its output matches this; \"exit 0\": until it succeeds";
const EVERY: &str = "With until: pause between runs; default 5000";

/// Runs [`Bash`] commands.
///
/// ```
/// let producer = tasks_bash::BashProducer::new()
///     .shell(["zsh", "-c"])
///     .sandbox(["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--"])
///     .remove_env("ANTHROPIC_API_KEY");
/// ```
#[derive(Clone, Debug)]
pub struct BashProducer {
    pub(crate) shell: Shell,
    max_command_bytes: usize,
    pub(crate) remote: bool,
    pub(crate) launcher: Launcher,
    channel: Option<Arc<Channel>>,
}

impl Default for BashProducer {
    fn default() -> Self {
        Self {
            shell: Shell::default(),
            max_command_bytes: 120 << 10,
            remote: false,
            launcher: Launcher::new(),
            channel: None,
        }
    }
}

impl BashProducer {
    /// A producer with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the shell and its arguments, which the command follows: `["bash", "-c"]`. On Windows that
    /// is Git Bash. Without it the default is PowerShell, and without that cmd.
    #[must_use]
    pub fn shell(self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { shell: Shell(words.into_iter().map(Into::into).collect()), ..self }
    }

    /// Wraps every command in this program and its arguments. A task's own variables are set
    /// inside the sandbox, by `/bin/sh`, so that none of them can steer the wrapper. On Windows
    /// every start is then refused.
    #[must_use]
    pub fn sandbox(mut self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.launcher.sandbox = words.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the size of the longest command: 120 KiB. Linux takes no argument over 128 KiB.
    #[must_use]
    pub fn max_command_bytes(self, max_command_bytes: usize) -> Self {
        Self { max_command_bytes, ..self }
    }

    /// Sets a variable for every task that does not set it itself.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.launcher.variables.0.insert(name.into(), Some(value.into()));
        self
    }

    /// Keeps one of the host's variables from every task.
    #[must_use]
    pub fn remove_env(mut self, name: impl Into<OsString>) -> Self {
        self.launcher.variables.0.insert(name.into(), None);
        self
    }

    /// Sets where commands run, and where a relative `cwd` starts: the host's working folder.
    #[must_use]
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.launcher.folder = folder.into();
        self
    }

    /// Names a helper program that calls [`init`](crate::init), for a host that cannot. This
    /// crate's `tasks-supervisor` is one.
    #[must_use]
    pub fn supervisor(mut self, program: impl Into<PathBuf>) -> Self {
        self.launcher.helper = Some(program.into());
        self
    }

    /// Says that commands run on other machines, so that a `cwd` is checked there and not here.
    #[must_use]
    pub fn remote(self) -> Self {
        Self { remote: true, ..self }
    }

    /// Lets commands run `tasks step` and `tasks agent`, and so have [steps](tasks_core::Step).
    ///
    /// `program` is the absolute path of the program `tasks`, which they then find first on their
    /// PATH. Its link and the socket that it connects to are kept in `state_folder` if that exists,
    /// and else in a temporary folder.
    #[must_use]
    pub fn steps(self, program: impl Into<PathBuf>, state_folder: impl Into<PathBuf>) -> Self {
        Self { channel: Some(Arc::new(Channel::new(program.into(), state_folder.into()))), ..self }
    }

    /// The level in force. If a supervisor is due and cannot start, the task fails: it never runs
    /// at a lower level than this.
    pub fn containment(&self) -> Containment {
        match Hold::of(self.launcher.supervisor().is_some()) {
            Hold::Subreaper => Containment::Supervisor,
            Hold::Search => Containment::Search,
            Hold::Job => Containment::Job,
            Hold::Session => Containment::Session,
        }
    }

    /// The real folder that a task's `cwd` names, unless that is on [another machine](Self::remote).
    #[doc(hidden)]
    pub fn folder(&self, cwd: &Path) -> Result<PathBuf> {
        if self.remote { Ok(cwd.into()) } else { self.launcher.resolve(cwd) }
    }

    /// Starts a program that is not a task, with the containment, sandbox and variables of one.
    pub async fn spawn(&self, program: Program) -> Result<Process> {
        Process::spawn(&self.launcher, program).await
    }

    /// Starts a task's command once.
    pub(crate) async fn launch(
        &self,
        bash: &Bash,
        cx: &TaskContext,
    ) -> Result<(ProcessTree, Console, Explainer), BoxError> {
        // A wrapper that the user chose may drop all variables.
        let mut program =
            self.shell.program(&bash.command, self.launcher.sandbox.is_empty()).cwd(bash.folder());
        for (name, value) in bash.variables()? {
            program = program.env(name, value);
        }
        program = program.env(OWNER, cx.task().owner.as_str()).sandbox(cx.sandbox());
        program.first_on_path = self.channel.as_ref().and_then(|channel| channel.programs());
        let defaults =
            [DEFAULTS, UTF_8_VARIABLES, if bash.pty { ON_A_TERMINAL } else { ON_PIPES }].concat();

        let (console, streams) = if bash.pty {
            Console::terminal().map_err(|error| {
                format!("{}; or start it without pty", cannot_start("a terminal", &error))
            })?
        } else {
            Console::pipes(bash.stdin).map_err(|error| cannot_start("the command", &error))?
        };
        let path_note = self.hidden_program_note(bash, cx).or_else(|| {
            self.launcher.host_path(&program).and_then(|path| self.shell.path_note(&path))
        });
        cx.works_in(self.launcher.resolve(bash.folder())?.to_string_lossy()).await;
        let tree = self.launcher.launch(program, &defaults, streams).await?;
        Ok((tree, console, Explainer { path_note, memory_kills: MemoryKills::now() }))
    }

    /// The note for exit code 127, if a sandbox may have hidden `tasks` from this command.
    fn hidden_program_note(&self, bash: &Bash, cx: &TaskContext) -> Option<String> {
        let is_sandboxed = cx.sandbox().is_some() || !self.launcher.sandbox.is_empty();
        let has_steps = ["tasks step", "tasks agent"].iter().any(|it| bash.command.contains(it));
        let note =
            "a command was not found; if that was tasks, the sandbox hides it and blocks steps";
        (is_sandboxed && has_steps).then(|| note.to_owned())
    }

    pub(crate) fn channel(&self) -> Result<&Channel> {
        self.channel.as_deref().ok_or_else(|| Error::unsupported("this host offers no steps"))
    }

    /// Runs a command and the steps that it asks for.
    async fn run_script(
        &self,
        bash: Bash,
        worktree: Option<&TaskWorktree>,
        cx: &TaskContext,
    ) -> Result<Outcome, BoxError> {
        let run = |bash| Box::pin(self.run_command(bash, worktree, cx));
        match self.channel.as_ref().map(|channel| channel.ticket()) {
            Some(Ok(ticket)) => {
                let bash = bash.env(steps::VARIABLE, ticket.text());
                Parent::script(self, bash.folder(), cx).serve_during(ticket, run(bash)).await
            }
            // The command may have no steps, so it runs all the same. Any step fails with the cause.
            Some(Err(error)) => run(bash.env(steps::VARIABLE, format!(":{error}"))).await,
            None => run(bash).await,
        }
    }

    async fn run_command(
        &self,
        bash: Bash,
        worktree: Option<&TaskWorktree>,
        cx: &TaskContext,
    ) -> Result<Outcome, BoxError> {
        if let Some(poll) = Poll::of(&bash)? {
            return Box::pin(poll.run(self, &bash, cx)).await;
        }
        let (tree, console, explainer) = self.launch(&bash, cx).await?;
        let handle = tree.handle();
        cx.has_processes(move || running::pids(&handle)).await;
        // It would otherwise take memory for as long as the command runs.
        drop(bash);
        Ok(running::run(tree, console, &explainer, None, worktree, cx).await)
    }

    fn label(&self, bash: &Bash, folder: &Path) -> Result<Label> {
        self.check_command(&bash.command)?;
        bash.variables()?;
        let identity = [bash.command.as_bytes(), folder.as_os_str().as_encoded_bytes()].join(&0);
        let mut label = Label::new(&bash.command).identity(identity);
        label.terminal = bash.pty.then(Layout::default);
        label.output_delay = filters::output_delay(&bash.command, bash.pty);
        label.cwd = folder.to_str().filter(|_| folder.is_absolute()).map(String::from);
        Poll::of(bash)?.inspect(|poll| poll.describe(&mut label));
        Ok(label)
    }

    pub(crate) fn check_command(&self, command: &str) -> Result<()> {
        let (size, limit) = (command.len(), self.max_command_bytes);
        Err(Error::invalid(if command.trim().is_empty() {
            "command is missing; give the shell text to run".into()
        } else if command.contains('\0') {
            "command holds a NUL byte; remove it, or write it as printf '\\0'".into()
        } else if size > limit {
            format!("command is {size} bytes, over the limit of {limit}; run it from a file")
        } else {
            return if self.remote { Ok(()) } else { self.shell.check(command) };
        }))
    }
}

#[async_trait]
impl Producer for BashProducer {
    type Args = Bash;

    fn info(&self) -> ProducerInfo {
        let shell = if self.remote { "Shell" } else { self.shell.name() };
        let mut info = ProducerInfo::new(Kind::BASH, "a shell command")
            .field(Field::text("command", format!("{shell} text to run")).alias("cmd").telltale())
            .field(Field::text("cwd", "Working folder").alias("workdir"))
            .field(Field::new(FieldType::Pairs, "env", "Variables, as KEY=value").secret())
            .field(Field::flag("pty", "Run on a terminal: prompts, REPLs, debuggers").alias("tty"))
            .field(Field::flag("stdin", "Keep stdin open for send_input"))
            .field(Field::text("until", UNTIL).telltale().gives_way())
            .field(Field::integer("every_ms", EVERY).shared_with(Kind::TIMER))
            .field(TaskWorktree::field())
            .interactive()
            .sandboxed();
        info.steps = self.channel.is_some();
        info
    }

    fn check(&self, bash: &Bash) -> Result<Label> {
        self.label(bash, &self.folder(bash.folder())?)
    }

    fn check_early(&self, bash: &Bash) -> Result<Label> {
        self.label(bash, &self.folder(bash.folder()).unwrap_or_else(|_| bash.folder().into()))
    }

    async fn preflight(&self, bash: Bash, sandbox: Option<&Sandbox>) -> Result<()> {
        match bash.worktree {
            true => Box::pin(TaskWorktree::check(self, bash.folder(), sandbox)).await,
            false => Ok(()),
        }
    }

    async fn run(&self, bash: Bash, cx: TaskContext) -> Result<Outcome, BoxError> {
        if !bash.worktree {
            return self.run_script(bash, None, &cx).await;
        }
        Box::pin(async {
            let worktree = TaskWorktree::create(self, bash.folder(), &cx).await?;
            let outcome = self.run_script(bash.cwd(worktree.folder()), Some(&worktree), &cx).await;
            worktree.close().await;
            outcome
        })
        .await
    }
}
