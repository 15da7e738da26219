//! The producer with the test in the backend's place, so that the backend can be late or stuck.

use std::{pin::pin, time::Duration};

use futures_util::{FutureExt, future::join};
use tasks_bash::Bash;
use tasks_core::{
    Action, Input, Outcome, Producer, Signal, Stop,
    backend::{Link, Report},
};
use tokio::{sync::mpsc::Receiver, time::timeout};

use crate::fixture::*;

async fn link(fixture: &Fixture) -> Link {
    Link::new(fixture.run(Bash::new("true")).await.0, fixture.tasks.clone(), None)
}

/// The next report, after those of the start.
async fn next_report(reports: &mut Receiver<Report>) -> Option<Report> {
    loop {
        match reports.recv().await {
            Some(Report::Folder(_) | Report::Processes(_)) => {}
            report => return report,
        }
    }
}

/// Takes reports until the producer is done, and returns all but the output.
async fn take_all(reports: &mut Receiver<Report>) -> Vec<Report> {
    let mut taken = Vec::new();
    while let Some(report) = timeout(TEST_TIMEOUT, reports.recv()).await.unwrap() {
        taken.extend(Some(report).filter(|it| !matches!(it, Report::Output(_))));
    }
    taken
}

/// Runs a command until its first output. The producer is then not polled, as in a suspended host,
/// while the file `go` is made, `has_ended` comes to hold for the shell, and a stop is ordered.
async fn stop_after_a_freeze(
    fixture: &Fixture,
    command: &str,
    has_ended: impl Fn(i32) -> bool,
) -> Outcome {
    let Link { cx, mut reports, controller, .. } = link(fixture).await;
    let mut run = pin!(fixture.producer.run(Bash::new(command), cx));
    tokio::select! {
        outcome = &mut run => panic!("{outcome:?}"),
        _ = next_report(&mut reports) => {}
    }
    let shell = fixture.pids(1).await[0];
    fixture.touch("go");
    eventually(|| has_ended(shell)).await;
    controller.stop(Stop::new(TEST_TIMEOUT));
    join(run, take_all(&mut reports)).await.0.unwrap()
}

at_both_levels! {
    async fn an_exit_before_a_stop_is_known_as_such_however_late_it_is_read(fixture) {
        let command = format!("echo $$ | tee pids; {UNTIL_GO}");
        let outcome = stop_after_a_freeze(&fixture, &command, |it| state(it).is_none()).await;
        assert_eq!((outcome.exit_code, outcome.before_stop), (Some(0), true));
    }

    async fn an_exit_that_leaves_processes_behind_is_before_a_late_stop_too(fixture) {
        let command = format!("sleep 600 & echo $$ | tee pids; {UNTIL_GO}; exit 3");
        let outcome = stop_after_a_freeze(&fixture, &command, |it| state(it).is_none()).await;
        assert_eq!((outcome.exit_code, outcome.before_stop), (Some(3), true));
    }

    async fn an_early_outcome_is_before_any_stop(fixture) {
        let Link { cx, mut reports, controller, .. } = link(&fixture).await;
        let finish = async {
            let report = next_report(&mut reports).await;
            controller.stop(Stop::new(Duration::ZERO));
            report
        };
        let (_, report) = join(fixture.producer.run(Bash::new("sleep 600 &"), cx), finish).await;
        assert!(matches!(report, Some(Report::Finish(Outcome { before_stop: true, .. }))), "{report:?}");
    }

    async fn an_exit_from_a_term_trap_is_not_before_the_stop(fixture) {
        let command = "trap 'exit 0' TERM; echo $$ | tee pids; while :; do sleep 0.02; done";
        let outcome = stop_after_a_freeze(&fixture, command, |_| true).await;
        assert_eq!((outcome.exit_code, outcome.before_stop), (Some(0), false));
    }

    async fn signals_and_a_stop_reach_a_command_while_the_backend_takes_nothing(fixture) {
        let Link { cx, mut reports, controller, .. } = link(&fixture).await;
        let command = "trap 'echo $$ >>pids' USR1; (trap '' USR1; echo $BASHPID >>pids; exec yes) &
                       while :; do wait; done";
        let ask = |action| {
            let controller = controller.clone();
            tokio::spawn(async move { controller.request(action).await });
        };
        let backend = async {
            let yes = fixture.pids(1).await[0];
            eventually(|| reports.capacity() == 0).await;
            (0..8).for_each(|_| ask(Action::Input(Input::line("ahead of the signal"))));
            ask(Action::Signal(Signal::Usr1));
            let pids = fixture.pids(2).await;
            ask(Action::Signal(Signal::Stop));
            eventually(|| state(yes) == Some(tasks_os::inspect::State::Stopped)).await;
            controller.stop(Stop::new(Duration::ZERO));
            eventually(|| alive(&pids).is_empty()).await;
            take_all(&mut reports).await
        };
        let (outcome, reports) = join(fixture.producer.run(Bash::new(command).stdin(), cx), backend).await;
        assert_eq!(outcome.unwrap().signal.as_deref(), Some("KILL"));
        let is_signal = |it: &&Report| matches!(it, Report::Accepted(it) if matches!(it.action, Action::Signal(_)));
        assert_eq!(reports.iter().filter(is_signal).count(), 2);
    }

    async fn output_from_before_a_signal_comes_before_its_acceptance(fixture) {
        let Link { cx, mut reports, controller, .. } = link(&fixture).await;
        let command = format!("trap 'echo c; exit' USR1; echo a; {UNTIL_GO}; echo b; mkfifo never; echo $$ >pids; read <>never");
        let mut run = pin!(fixture.producer.run(Bash::new(command), cx));
        tokio::select! {
            outcome = &mut run => panic!("{outcome:?}"),
            _ = next_report(&mut reports) => {}
        }
        fixture.touch("go");
        fixture.pids(1).await;
        let mut request = pin!(controller.request(Action::Signal(Signal::Usr1)));
        assert!(request.as_mut().now_or_never().is_none());
        run.await.unwrap();
        let reports: Vec<_> = std::iter::from_fn(|| reports.try_recv().ok()).collect();
        let [Report::Output(before), Report::Accepted(_), Report::Output(after)] = &reports[..] else {
            panic!("{reports:?}");
        };
        assert_eq!((&before[..], &after[..]), (&b"b\n"[..], &b"c\n"[..]));
    }
}

#[test]
fn a_terminal_task_asks_draws_and_takes_signals_when_no_thread_can_start() {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let normal = builder.enable_all().build().unwrap();
    let fixture = normal.block_on(async { Fixture::new(supervised()) });
    let Link { cx, mut reports, controller, .. } = normal.block_on(link(&fixture));
    let backend = async {
        while !matches!(reports.recv().await.unwrap(), Report::Ask(text) if text == "Name?") {}
        assert_eq!(controller.request(Action::Screen).await.unwrap().unwrap(), "Name?\n");
        let _ = join(
            controller.request(Action::Signal(Signal::Term)),
            take_all(&mut reports).map(drop),
        )
        .await;
    };
    let run = fixture.producer.run(Bash::new("read -p 'Name? '").pty(), cx);
    // No thread can have a stack that is larger than the address space.
    let threadless = builder.thread_stack_size(1 << 60).build().unwrap();
    assert_eq!(threadless.block_on(join(run, backend)).0.unwrap().signal.as_deref(), Some("TERM"));
}
