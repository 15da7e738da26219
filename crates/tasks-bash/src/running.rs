//! One running command: its output goes to the log, and its owner's requests go to it.
//!
//! Three futures run side by side. [`Running`] reports in order, and so waits for the backend and
//! the screen. [`follow_tree`] and [`requests::receive`] wait for neither, so a stop and a signal
//! reach the processes on time.

use std::time::Duration;

use tasks_core::{Action, Error, Input, Outcome, Request, Result, Signal, TaskContext};
use tasks_os::{
    inspect::Activity,
    tree::{ProcessTree, TreeHandle},
};
use tokio::sync::{Notify, watch};

use crate::{
    TaskWorktree,
    console::{Console, ConsoleEvent, Typed},
    outcome::Explainer,
    poll::RunOutput,
    question::{Detector, QuestionChange, Step},
    requests::{self, PendingSignal, QueuedRequest},
};

pub(crate) fn pids(tree: &TreeHandle) -> Vec<u32> {
    tree.processes().iter().map(|process| process.pid).collect()
}

/// Serves a started command until nothing of it runs.
///
/// If it is one run of a poll, its output goes through `poll`, it gives the task no outcome, and
/// what it leaves running is stopped. The changes in a `worktree` are counted before an early outcome.
pub(crate) async fn run(
    mut tree: ProcessTree,
    console: Console,
    explainer: &Explainer,
    poll: Option<&mut RunOutput>,
    worktree: Option<&TaskWorktree>,
    cx: &TaskContext,
) -> Outcome {
    let leftovers_grace = poll.is_some().then(|| cx.children().capabilities().limits.grace);
    let (handle, detector) = (tree.handle(), Detector::new(console.input.is_some()));
    let mut running =
        Running { tree: handle.clone(), console, detector, paused: false, poll, worktree, cx };
    let (early_outcome, early_outcomes) = watch::channel(None);
    let (queue, mut queued) = requests::queue();
    let serve = async {
        tokio::select! {
            () = running.serve_until_gone(early_outcomes, &mut queued) => {}
            () = requests::receive(cx, &handle, queue) => {}
        }
    };
    let ((was_stopped, mut survivors), ()) =
        tokio::join!(follow_tree(&mut tree, early_outcome, leftovers_grace, explainer, cx), serve);

    // A signal that is still queued may be what ended the command, so it must not be refused.
    while let Some(QueuedRequest { request, signal }) = queued.recv().await.map(|it| *it) {
        if signal.is_some() {
            request.accept().await;
        }
    }
    running.log_last_output().await;
    if was_stopped && survivors.is_empty() {
        survivors = tree.escaped(&running.console.output).await;
    }
    let mut outcome = explainer.outcome(&tree);
    outcome.survivors = survivors;
    outcome
}

/// Waits until the tree is gone, and stops it when the task is told to stop. While other processes
/// outlive the command, it publishes the outcome, or with `leftovers_grace` stops them. It returns
/// whether there was a stop, and the processes that survived it.
async fn follow_tree(
    tree: &mut ProcessTree,
    early_outcome: watch::Sender<Option<Outcome>>,
    leftovers_grace: Option<Duration>,
    explainer: &Explainer,
    cx: &TaskContext,
) -> (bool, Vec<String>) {
    let (handle, mut was_stopped) = (tree.handle(), false);
    let has_exited = Notify::new();
    let stop = async {
        let grace = tokio::select! {
            stop = cx.stopped() => stop.grace,
            () = has_exited.notified() => leftovers_grace.unwrap_or_default(),
        };
        was_stopped = true;
        handle.stop(grace).await
    };
    let until_gone = async {
        while tree.changed().await {
            if leftovers_grace.is_none() {
                early_outcome.send_replace(tree.has_exited().then(|| explainer.outcome(tree)));
            } else if tree.has_exited() {
                has_exited.notify_one();
            }
        }
    };
    let survivors = tokio::select! {
        () = until_gone => Vec::new(),
        survivors = stop => survivors,
    };
    (was_stopped, survivors)
}

struct Running<'a> {
    tree: TreeHandle,
    console: Console,
    detector: Detector,
    paused: bool,
    poll: Option<&'a mut RunOutput>,
    worktree: Option<&'a TaskWorktree>,
    cx: &'a TaskContext,
}

impl Running<'_> {
    async fn serve_until_gone(
        &mut self,
        mut early_outcomes: watch::Receiver<Option<Outcome>>,
        requests: &mut requests::Receiver,
    ) {
        let mut finished = false;
        loop {
            tokio::select! {
                // A request goes first, since new output may be the response to its signal.
                event = self.console.next(&self.tree), if requests.is_empty() => match event {
                    ConsoleEvent::Output(bytes) => self.log(bytes).await,
                    ConsoleEvent::InputWritten => self.detector.look_soon(),
                    ConsoleEvent::KeyPressed => self.detector.input(),
                },
                Some(queued) = requests.recv() => self.serve(*queued).await,
                step = self.detector.next(), if !self.paused && !finished => self.detect(step).await,
                changed = early_outcomes.changed() => {
                    let Ok(outcome) = changed.map(|()| early_outcomes.borrow().clone()) else {
                        return;
                    };
                    match outcome {
                        Some(outcome) if finished => self.cx.leftovers(outcome.leftovers).await,
                        Some(outcome) => {
                            self.log_last_output().await;
                            if let Some(worktree) = self.worktree {
                                Box::pin(worktree.count()).await;
                            }
                            self.cx.finish(outcome).await;
                            finished = true;
                        }
                        None => {}
                    }
                }
            }
        }
    }

    async fn log(&mut self, bytes: Vec<u8>) {
        self.console.record(&bytes);
        self.detector.output(&bytes);
        match &mut self.poll {
            Some(poll) => Box::pin(poll.write(bytes, self.cx)).await,
            None => self.cx.write(bytes).await,
        }
    }

    /// Logs the output that waits to be read, and says whether there was any. It stops after about
    /// `limit` bytes, so that a process that floods cannot keep it going.
    async fn log_waiting_output(&mut self, limit: usize) -> bool {
        let mut total = 0;
        while total < limit
            && let Some(bytes) = self.console.output.read_now()
        {
            total += bytes.len();
            self.log(bytes).await;
        }
        total > 0
    }

    /// Logs what has been printed by now, as far as the screen has room for it.
    async fn catch_up(&mut self) -> bool {
        let room = self.console.output.capacity().saturating_sub(self.console.undrawn());
        self.log_waiting_output(room).await
    }

    /// Reports all that belongs before an outcome.
    async fn log_last_output(&mut self) {
        self.log_waiting_output(self.console.output.capacity()).await;
        if let Some(screen) = self.console.screen_text().await {
            self.cx.last_screen(screen).await;
        }
    }

    async fn detect(&mut self, step: Step) {
        let activity = match step {
            Step::Due => {
                self.console.finish_drawing().await;
                return self.detector.look(&self.tree, &self.console);
            }
            // A prompt must be in the log and on the screen before its question. Output that came
            // during the look may also be the program going on, so it calls for another look.
            Step::Seen(_) if self.catch_up().await || self.console.undrawn() > 0 => Activity::Busy,
            Step::Seen(activity) => activity,
        };
        let prompt = self.console.prompt();
        let is_secret = prompt.secret;
        let change = self.detector.judge(activity, prompt);
        if let (Some(QuestionChange::Asked(_)), Some(poll)) = (&change, &mut self.poll) {
            poll.log_this_run(self.cx).await;
        }
        match change {
            Some(QuestionChange::Asked(text)) if is_secret => self.cx.ask_for_secret(text).await,
            Some(QuestionChange::Asked(text)) => self.cx.ask(text).await,
            Some(QuestionChange::Withdrawn) => self.cx.proceed().await,
            None => {}
        }
    }

    async fn serve(&mut self, QueuedRequest { request, signal }: QueuedRequest) {
        if let Some(signal) = signal {
            return self.accept_signal(&signal, request).await;
        }
        // What was printed before a request is no part of its response. It may also have changed
        // the terminal's modes, which decide what a key sends.
        self.catch_up().await;
        self.console.finish_drawing().await;
        let no_terminal =
            || Error::unsupported("this task has no terminal; start it with pty to give it one");
        match (request.action(), &mut self.console.terminal) {
            (Action::Input(input), _) => match self.prepare(input) {
                Ok(typed) => self.type_in(typed, request).await,
                Err(error) => request.refuse(error),
            },
            (&Action::Resize { rows, cols, .. }, Some(terminal)) => {
                match terminal.resize(rows, cols).await {
                    Ok(()) => request.accept().await,
                    Err(error) => return request.refuse(error),
                }
                // A sandbox may give the command a session of its own, which the terminal does not
                // tell of the new size.
                if self.tree.is_sandboxed() {
                    self.tree.signal(Signal::Winch).await;
                }
            }
            (Action::Resize { .. }, None) => request.refuse(no_terminal()),
            (Action::Screen, _) => match self.console.screen_text().await {
                Some(screen) => request.show(screen),
                None => request.refuse(no_terminal()),
            },
            _ => {}
        }
    }

    async fn accept_signal(&mut self, pending: &PendingSignal, request: Request) {
        match pending.signal {
            Signal::Stop => {
                pending.send(&self.tree).await;
                self.paused = true;
            }
            Signal::Cont => self.paused = false,
            _ => {}
        }
        if !pending.may_have_response() {
            self.catch_up().await;
        }
        request.accept().await;
        pending.accepted(&self.tree).await;
        self.detector.look_soon();
    }

    fn prepare(&mut self, input: &Input) -> Result<Typed> {
        let mut typed = match &self.console.terminal {
            Some(terminal) => terminal.encode(input)?,
            None => Typed::for_pipe(input)?,
        };
        if typed.interrupts > 0 {
            self.tree.check_signal(Signal::Int)?;
        }
        let Some(writer) = &mut self.console.input else {
            let only_interrupts = typed.interrupts > 0 && typed.len() == 0;
            return only_interrupts.then_some(typed).ok_or_else(|| {
                Error::unsupported(
                    "this task's stdin is empty; start it with stdin or pty to send input",
                )
            });
        };
        // The terminal's own SIGINT would wait behind unread input, and would kill a sandbox.
        if typed.has_ctrl_c()
            && self.console.terminal.as_ref().is_some_and(|it| it.modes().ctrl_c_interrupts)
            && (writer.discard() | self.console.keyboard.discard() || self.tree.is_sandboxed())
        {
            typed.extract_interrupts();
        }
        writer.check_room(self.console.keyboard.waiting_bytes(), typed.len())?;
        Ok(typed)
    }

    async fn type_in(&mut self, typed: Typed, request: Request) {
        if let Action::Input(input) = request.action() {
            self.console.answered(&input.text);
        }
        if self.console.terminal.as_ref().is_some_and(|terminal| terminal.echoes()) {
            if let (Action::Input(input), Some(poll)) = (request.action(), &mut self.poll) {
                poll.expect_echo(input);
            }
            request.accept_echoed().await;
        } else {
            request.accept().await;
        }
        self.detector.input();
        let interrupts = typed.interrupts;
        self.console.send(typed);
        if interrupts > 0 {
            self.tree.signal(Signal::Int).await;
        }
    }
}
