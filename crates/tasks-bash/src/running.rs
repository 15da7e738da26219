//! One running command: its output goes to the log, and its owner's requests go to it.

use tasks_core::{Action, Error, Input, Outcome, Request, Result, Signal, TaskContext};

use crate::{
    console::{Console, Feed, Typed},
    question::{Detector, News, Sight, Step},
    tree::{Change, Tree, signal, table},
};

/// The most that is read to catch up with a program: more than any pipe or terminal holds, so
/// nothing that was written is missed, and a leftover that floods cannot hold the outcome back.
const CATCH_UP: usize = 2 << 20;

/// Attends to a started command until nothing of it runs.
pub(crate) async fn attend(
    tree: Tree,
    console: Console,
    sandboxed: bool,
    cx: &TaskContext,
) -> Outcome {
    let (stopper, detector) = (tree.stopper(), Detector::new(console.feed.is_some()));
    let mut running = Running { tree, console, detector, sandboxed, paused: false, cx };
    let mut stopped = false;
    // The stop has a future of its own, so that it overtakes output that waits for the backend.
    let overdue = async {
        let stop = cx.stopped().await;
        stopped = true;
        stopper.stop(stop.grace).await;
    };
    let mut survivors = tokio::select! {
        () = running.until_gone() => Vec::new(),
        () = overdue => running.tree.scope().kill().await,
    };
    running.conclude().await;
    if stopped && survivors.is_empty() {
        survivors = running.escaped().await;
    }
    let mut outcome = running.tree.outcome();
    outcome.survivors = survivors;
    outcome
}

struct Running<'a> {
    tree: Tree,
    console: Console,
    detector: Detector,
    sandboxed: bool,
    paused: bool,
    cx: &'a TaskContext,
}

impl Running<'_> {
    async fn until_gone(&mut self) {
        loop {
            let may_ask = !self.paused && !self.tree.has_exited();
            tokio::select! {
                bytes = self.console.output.read() => self.show(bytes).await,
                () = flush(&mut self.console.feed) => self.detector.stir(),
                request = self.cx.request() => self.serve(request).await,
                step = self.detector.next(), if may_ask => self.detect(step).await,
                change = self.tree.next() => match change {
                    Change::Exited => {
                        self.conclude().await;
                        self.cx.finish(self.tree.outcome()).await;
                    }
                    Change::Leftovers(count) => self.cx.leftovers(count).await,
                    Change::Gone => return,
                },
            }
        }
    }

    async fn show(&mut self, bytes: Vec<u8>) {
        self.console.display(&bytes);
        self.detector.output(&bytes);
        self.cx.write(bytes).await;
    }

    /// Shows what has been written by now, and says whether there was anything.
    async fn catch_up(&mut self) -> bool {
        let mut total = 0;
        while total < CATCH_UP
            && let Some(bytes) = self.console.output.read_now()
        {
            total += bytes.len();
            self.show(bytes).await;
        }
        total > 0
    }

    /// Reports all that belongs before an outcome.
    async fn conclude(&mut self) {
        self.catch_up().await;
        if let Some(terminal) = &self.console.terminal {
            self.cx.last_screen(terminal.screen.text()).await;
        }
    }

    /// Without a supervisor a process can escape, and all that shows of it is the pipe it holds.
    async fn escaped(&self) -> Vec<String> {
        let pipe = self.console.output.open_pipe().filter(|_| !self.tree.scope().supervised);
        let Some(pipe) = pipe else { return Vec::new() };
        tokio::task::spawn_blocking(move || table::holders(pipe)).await.unwrap_or_default()
    }

    async fn detect(&mut self, step: Step) {
        let Step::Seen(sight) = step else {
            return self.detector.look(self.tree.scope(), &self.console);
        };
        // A prompt must be in the log before its question. Output that came during the look may
        // also be the program going on, so it calls for another look.
        let sight = if self.catch_up().await { Sight::Busy } else { sight };
        let prompt = self.console.prompt();
        let is_secret = prompt.secret;
        match self.detector.judge(sight, prompt) {
            Some(News::Asks(question)) if is_secret => self.cx.ask_for_secret(question).await,
            Some(News::Asks(question)) => self.cx.ask(question).await,
            Some(News::MovedOn) => self.cx.proceed().await,
            None => {}
        }
    }

    async fn serve(&mut self, request: Request) {
        // What was printed before a request is no part of its response.
        self.catch_up().await;
        match (request.action(), &mut self.console.terminal) {
            (Action::Input(input), _) => match self.prepare(input) {
                Ok(typed) => self.type_in(typed, request).await,
                Err(error) => request.refuse(error),
            },
            (&Action::Signal(signal), _) => self.signal(signal, request).await,
            (&Action::Resize { rows, cols, .. }, Some(terminal)) => {
                match terminal.resize(rows, cols) {
                    Ok(()) => request.accept().await,
                    Err(error) => return request.refuse(error),
                }
                // In a session of the sandbox's making, the command gets no signal from the terminal.
                if self.sandboxed {
                    self.signal_foreground(signal::Signal::WINCH).await;
                }
            }
            (Action::Screen, Some(terminal)) => request.show(terminal.screen.text()),
            (Action::Resize { .. } | Action::Screen, None) => request.refuse(Error::unsupported(
                "this task has no terminal; start it with pty to give it one",
            )),
            _ => {}
        }
    }

    fn prepare(&mut self, input: &Input) -> Result<Typed> {
        let mut typed = match &self.console.terminal {
            Some(terminal) => Typed::for_terminal(input, terminal.screen.application_cursor())?,
            None => Typed::for_pipe(input)?,
        };
        let Some(feed) = &mut self.console.feed else {
            let only_interrupts = typed.interrupts > 0 && typed.bytes.is_empty();
            return only_interrupts.then_some(typed).ok_or_else(|| {
                Error::unsupported(
                    "this task's stdin is empty; start it with stdin or pty to send input",
                )
            });
        };
        // The terminal's own SIGINT would wait behind unread input, and would kill a sandbox.
        if typed.has_ctrl_c()
            && self.console.terminal.as_ref().is_some_and(|terminal| terminal.makes_signals())
            && (feed.discard() || self.sandboxed)
        {
            typed.extract_interrupts();
        }
        feed.admit(typed.bytes.len())?;
        Ok(typed)
    }

    async fn type_in(&mut self, typed: Typed, request: Request) {
        if let Action::Input(input) = request.action() {
            self.console.answered(&input.text);
        }
        match &self.console.terminal {
            Some(terminal) if terminal.echoes() => request.accept_echoed().await,
            _ => request.accept().await,
        }
        self.detector.input();
        if let Some(feed) = &mut self.console.feed {
            feed.send(&typed.bytes, typed.eof);
        }
        if typed.interrupts > 0 {
            self.signal_foreground(signal::Signal::INT).await;
        }
    }

    async fn signal(&mut self, signal: Signal, request: Request) {
        let (Some(native), scope) = (signal::native(signal), self.tree.scope()) else { return };
        if signal == Signal::Stop {
            // A task is `paused` only once it stands still.
            scope.pause().await;
            self.paused = true;
            return request.accept().await;
        }
        request.accept().await;
        self.paused &= signal != Signal::Cont;
        self.detector.stir();
        match signal {
            Signal::Cont | Signal::Term | Signal::Kill => scope.signal_all(native).await,
            Signal::Int | Signal::Quit | Signal::Tstp | Signal::Winch => {
                self.signal_foreground(native).await;
            }
            _ => scope.signal_group(scope.leader, native, self.sandboxed).await,
        }
    }

    /// Signals what a person's keys would: the job in front, or else the command's group.
    async fn signal_foreground(&self, signal: signal::Signal) {
        let scope = self.tree.scope();
        let front = self.console.terminal.as_ref().and_then(|terminal| terminal.foreground());
        scope.signal_group(front.unwrap_or(scope.leader), signal, self.sandboxed).await;
    }
}

async fn flush(feed: &mut Option<Feed>) {
    match feed {
        Some(feed) => feed.flush().await,
        None => std::future::pending().await,
    }
}
