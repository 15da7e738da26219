//! Commands on a terminal: its size, its screen, its keys and its line discipline.

use tasks_bash::Bash;
use tasks_core::{Control, Input, Key, Signal};

use crate::bench::*;

fn pty(command: impl Into<String>) -> Bash {
    Bash::new(command).pty()
}

at_both_levels! {
    async fn the_terminal_is_an_xterm_that_controls_the_command(bench) {
        let (_, output) = bench.run(pty("echo $TERM; stty size </dev/tty; ls -1 /proc/$$/fd; :")).await;
        assert_eq!(output, "xterm-256color\r\n40 120\r\n0\r\n1\r\n2\r\n");
    }

    async fn a_resize_is_announced_to_the_program(bench) {
        let command = "trap 'stty size; exit' WINCH; echo ready; while :; do sleep 0.05; done";
        let task = bench.ready(pty(command)).await;
        bench.tasks.control(task.id(), Control::resize(0, 80)).await.unwrap();
        assert_eq!(ended(&task).await.1, "ready\r\n40 80\r\n");
    }

    async fn the_screen_can_be_read_while_it_runs_and_after_its_end(bench) {
        let task = bench.ready(pty(r"stty -echo; printf 'old\033[2J\033[2;3Hready'; read; echo !")).await;
        assert_eq!(bench.screen(&task).await.unwrap(), "\n  ready\n");
        answer(&task, "").await;
        ended(&task).await;
        assert_eq!(bench.screen(&task).await.unwrap(), "\n  ready!\n");
    }

    async fn all_output_comes_before_the_outcome(bench) {
        let (task, _) = bench.run(pty("head -c 300000 /dev/zero")).await;
        assert_eq!(task.output_len, 300_000);
    }

    async fn long_lines_arrive_whole_at_every_boundary(bench) {
        let task = bench.ready(pty("stty -echo; echo ready; cat >typed")).await;
        let mut expected = String::new();
        for size in [3999, 4000, 4001, 4095, 4096, 8000, 300_000] {
            answer(&task, "x".repeat(size)).await;
            expected += &("x".repeat(size) + "\n");
        }
        for _ in 0..3 {
            task.send(Input::text("é".repeat(1500))).await.unwrap();
            expected += &"é".repeat(1500);
        }
        task.send(Input::eof()).await.unwrap();
        ended(&task).await;
        assert!(std::fs::read_to_string(bench.dir.join("typed")).unwrap() == expected);
    }

    async fn a_raw_terminal_gets_a_long_line_untouched(bench) {
        let task = bench.ready(pty("stty raw -echo; echo ready; head -c 9001 | tr -d x | od -An -c")).await;
        answer(&task, "x".repeat(9000)).await;
        assert_eq!(ended(&task).await.1, "ready\n  \\r\n");
    }

    async fn ctrl_c_overtakes_input_that_is_not_read(bench) {
        let task = bench.ready(pty("stty -echo; echo ready; exec sleep 600")).await;
        task.send(Input::text("line\n".repeat(100_000))).await.unwrap();
        task.send(Input::keys([Key::Ctrl('c')])).await.unwrap();
        assert_eq!(ended(&task).await.0.signal.as_deref(), Some("INT"));
    }

    async fn an_interrupt_goes_to_the_job_in_front(bench) {
        let task = bench.start(pty("PS1='$ ' exec bash --norc -i")).await;
        bench.question(&task, 1).await;
        answer(&task, "sh -c 'echo $$ >>pids; exec sleep 600'").await;
        let job = bench.pids(1).await;
        task.signal(Signal::Int).await.unwrap();
        assert_eq!(bench.question(&task, 2).await, "$");
        assert_eq!(alive(&job), [0; 0]);
    }

    async fn a_program_that_closed_its_streams_can_still_ask(bench) {
        let command = "exec <&- >&- 2>&-; sleep 0.2; printf 'Sure? ' >/dev/tty; read a </dev/tty; exit $a";
        let task = bench.start(pty(command)).await;
        assert_eq!(bench.question(&task, 1).await, "Sure?");
        answer(&task, "5").await;
        assert_eq!(ended(&task).await.0.exit_code, Some(5));
    }
}
