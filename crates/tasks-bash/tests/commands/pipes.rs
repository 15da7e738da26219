//! Commands on pipes: their output, their end, their input and their signals.

use tasks_bash::Bash;
use tasks_core::{ErrorKind, Input, Key, Signal, Status};
use tasks_os::inspect::State;

use crate::fixture::*;

at_both_levels! {
    async fn stdout_and_stderr_keep_their_order_and_the_exit_code(fixture) {
        let (task, output) = fixture.run(Bash::new("echo a; echo b >&2; echo c; exit 3")).await;
        assert_eq!((task.status, task.exit_code, &*output), (Status::Failed, Some(3), "a\nb\nc\n"));
    }

    async fn a_fatal_signal_is_named(fixture) {
        let (task, _) = fixture.run(Bash::new("kill -TERM 0; sleep 60")).await;
        assert_eq!((task.status, task.signal.as_deref()), (Status::Failed, Some("TERM")));
    }

    async fn every_byte_comes_before_the_outcome(fixture) {
        let (task, _) = fixture.run(Bash::new("sleep 60 & head -c 20000000 /dev/zero")).await;
        assert_eq!((task.output_len, task.leftovers), (20_000_000, 1));
    }

    async fn a_leftover_that_floods_does_not_hold_the_outcome_back(fixture) {
        let task = fixture.start(Bash::new("yes & exit 4")).await;
        assert_eq!(task.wait(TEST_TIMEOUT).await.unwrap().exit_code, Some(4));
        assert!(!task.cancel().await.unwrap().live);
    }

    async fn a_leftover_is_still_read_and_its_end_is_noticed(fixture) {
        let task = fixture.start(Bash::new(format!("({UNTIL_GO}; echo late) & echo done"))).await;
        assert!(ended(&task).await.0.live);
        fixture.touch("go");
        assert_eq!(fixture.until(&task, |it| !it.live).await.leftovers, 0);
        assert_eq!(task.output().await.unwrap(), "done\nlate\n");
    }

    #[cfg(target_os = "linux")]
    async fn a_command_starts_with_default_signals_and_three_descriptors(fixture) {
        let inheritable = rustix::io::dup(std::io::stderr()).unwrap();
        assert!(std::os::fd::AsRawFd::as_raw_fd(&inheritable) > 2);
        let (_, output) = fixture.run(Bash::new("grep -E 'Sig(Blk|Ign)' /proc/self/status")).await;
        assert_eq!(output, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
        assert_eq!(fixture.run(Bash::new("ls /proc/$$/fd; :")).await.1, "0\n1\n2\n");
    }

    async fn stdin_is_empty_unless_asked_for(fixture) {
        let task = fixture.ready(Bash::new("cat; : </dev/tty || echo ready; sleep 60")).await;
        let refusal = task.send(Input::line("y")).await.unwrap_err().to_string();
        assert!(refusal.contains("stdin or pty"), "{refusal}");
        assert!(fixture.screen(&task).await.unwrap_err().to_string().contains("terminal"));
    }

    async fn stdin_takes_lines_until_its_end(fixture) {
        let task = fixture.start(Bash::new("sort; echo ready; sleep 60").stdin()).await;
        answer(&task, "pear").await;
        answer(&task, "apple").await;
        task.send(Input::eof()).await.unwrap();
        printed(&task, "ready").await;
        assert_eq!(task.output().await.unwrap(), "apple\npear\nready\n");
        assert!(task.send(Input::line("x")).await.unwrap_err().to_string().contains("closed"));
    }

    async fn unread_input_is_queued_up_to_a_bound_and_then_all_delivered(fixture) {
        let task = fixture.start(Bash::new(format!("{UNTIL_GO}; wc -c")).stdin()).await;
        let mebibyte = || task.send(Input::text("x".repeat(1 << 20)));
        mebibyte().await.unwrap();
        mebibyte().await.unwrap();
        assert_eq!(mebibyte().await.unwrap_err().kind(), ErrorKind::Limit);
        task.send(Input::eof()).await.unwrap();
        fixture.touch("go");
        assert_eq!(ended(&task).await.1.trim(), "2097152");
    }

    async fn ctrl_c_interrupts_even_without_stdin(fixture) {
        let command = "trap 'exit 42' INT; echo ready; while :; do sleep 0.1; done";
        let task = fixture.ready(Bash::new(command)).await;
        task.send(Input::keys([Key::Ctrl('c')])).await.unwrap();
        assert_eq!(ended(&task).await.0.exit_code, Some(42));
    }

    async fn a_signal_reaches_the_command(fixture) {
        let command = "trap 'exit 7' USR1; echo ready; while :; do sleep 0.1; done";
        let task = fixture.ready(Bash::new(command)).await;
        task.signal(Signal::Usr1).await.unwrap();
        assert_eq!(ended(&task).await.0.exit_code, Some(7));
    }

    async fn a_pause_stops_the_whole_tree_and_a_paused_task_can_be_cancelled(fixture) {
        let command = "$setsid sh -c 'echo $$ >>pids; exec sleep 60' & echo $$ >>pids; wait";
        let task = fixture.start(Bash::new(command)).await;
        let pids = fixture.pids(2).await;
        let stopped = || pids.iter().filter(|&&pid| state(pid) == Some(State::Stopped)).count();
        assert_eq!(task.signal(Signal::Stop).await.unwrap().status, Status::Paused);
        eventually(|| stopped() == 2).await;
        assert_eq!(task.signal(Signal::Cont).await.unwrap().status, Status::Working);
        eventually(|| stopped() == 0).await;
        task.signal(Signal::Stop).await.unwrap();
        assert_eq!(task.cancel().await.unwrap().status, Status::Cancelled);
        assert_eq!(alive(&pids), [0; 0]);
    }
}
