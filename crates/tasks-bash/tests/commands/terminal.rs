//! Commands on a terminal: its size, its screen, its keys and its line discipline.

use tasks_bash::Bash;
use tasks_core::{Control, Input, Key, Signal, Status};

use crate::fixture::*;

fn pty(command: impl Into<String>) -> Bash {
    Bash::new(command).pty()
}

at_both_levels! {
    async fn the_terminal_is_an_xterm_that_controls_the_command(fixture) {
        let (_, output) = fixture.run(pty("echo $TERM; stty size </dev/tty")).await;
        assert_eq!(output, "xterm-256color\r\n40 120\r\n");
    }

    #[cfg(target_os = "linux")]
    async fn a_command_on_a_terminal_has_three_descriptors(fixture) {
        assert_eq!(fixture.run(pty("ls -1 /proc/$$/fd; :")).await.1, "0\r\n1\r\n2\r\n");
    }

    async fn a_resize_is_announced_to_the_program(fixture) {
        let command = "trap 'stty size; exit' WINCH; echo ready; while :; do sleep 0.05; done";
        let task = fixture.ready(pty(command)).await;
        fixture.tasks.control(task.id(), Control::resize(0, 80)).await.unwrap();
        assert_eq!(ended(&task).await.1, "ready\r\n40 80\r\n");
    }

    async fn the_screen_can_be_read_while_it_runs_and_after_its_end(fixture) {
        let task = fixture.ready(pty(r"stty -echo; printf 'old\033[2J\033[2;3Hready'; read; echo !")).await;
        assert_eq!(fixture.screen(&task).await.unwrap(), "\n  ready\n");
        answer(&task, "").await;
        ended(&task).await;
        assert_eq!(fixture.screen(&task).await.unwrap(), "\n  ready!\n");
    }

    async fn escapes_that_are_slow_to_draw_hold_up_no_other_task_signal_or_cancel(fixture) {
        for escape in [r"x\e[65535b", r"\ec", r"\e[2J", r"\e[?1049h\e[999L\e[999S"] {
            let trap = "trap 'echo $$ >>pids' USR1; rm -f pids";
            let flood = format!("(trap '' USR1; yes $'{escape}') & while :; do wait; done");
            let task = fixture.ready(pty(format!("{trap}; echo ready; read; {flood}"))).await;
            fixture.tasks.control(task.id(), Control::resize(1000, 1000)).await.unwrap();
            answer(&task, "").await;
            while task.snapshot().await.unwrap().output_len < 20_000 {
                assert_eq!(fixture.run(pty("echo other")).await.1, "other\r\n");
            }
            task.signal(Signal::Usr1).await.unwrap();
            let shell = fixture.pids(1).await;
            assert_eq!((task.cancel().await.unwrap().status, alive(&shell)), (Status::Cancelled, vec![]));
        }
    }

    async fn the_last_screen_is_current_after_escapes_that_are_slow_to_draw(fixture) {
        let task = fixture.ready(pty(r"stty -echo; echo ready; read; printf '\ec%.0s' {1..10000}; echo end")).await;
        fixture.tasks.control(task.id(), Control::resize(1000, 1000)).await.unwrap();
        answer(&task, "").await;
        let (done, output) = ended(&task).await;
        assert!(done.exit_code == Some(0) && output.ends_with("end\r\n"), "{done:?}");
        assert_eq!(fixture.screen(&task).await.unwrap(), "end\n");
    }

    async fn the_screen_goes_on_after_a_very_long_escape(fixture) {
        for (start, end) in [(r"]0;", r"\a"), ("Pq", r"\e\\"), ("_", r"\e\\"), ("[", "m")] {
            let body = "head -c 300000 /dev/zero | tr '\\0' ';'";
            let task = fixture.start(pty(format!(r"printf 'a\e{start}'; {body}; printf '{end}b'"))).await;
            ended(&task).await;
            assert_eq!(fixture.screen(&task).await.unwrap(), "ab\n", "{start}");
        }
    }

    async fn a_query_is_answered_and_is_no_question(fixture) {
        let command = r#"stty -echo; printf 'ab\e[6n'; read -d R at; echo "${at#?}""#;
        let (task, output) = fixture.run(pty(command)).await;
        assert!(output.ends_with("[1;3\r\n") && task.questions == 0, "{task:?} {output:?}");
    }

    async fn all_output_comes_before_the_outcome(fixture) {
        let (task, _) = fixture.run(pty("head -c 300000 /dev/zero")).await;
        assert_eq!(task.output_len, 300_000);
    }

    async fn long_lines_arrive_whole_at_every_boundary(fixture) {
        let task = fixture.ready(pty("stty -echo; echo ready; cat >typed")).await;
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
        assert!(std::fs::read_to_string(fixture.dir.join("typed")).unwrap() == expected);
    }

    async fn a_raw_terminal_gets_a_long_line_untouched(fixture) {
        let task = fixture.ready(pty("stty raw -echo; echo ready; head -c 9001 | tr -d x")).await;
        answer(&task, "x".repeat(9000)).await;
        assert_eq!(ended(&task).await.1, "ready\n\r");
    }

    async fn ctrl_c_overtakes_input_that_is_not_read(fixture) {
        let task = fixture.ready(pty("stty -echo; echo ready; exec sleep 600")).await;
        task.send(Input::text("line\n".repeat(100_000))).await.unwrap();
        task.send(Input::keys([Key::Ctrl('c')])).await.unwrap();
        assert_eq!(ended(&task).await.0.signal.as_deref(), Some("INT"));
    }

    async fn an_interrupt_goes_to_the_job_in_front(fixture) {
        let task = fixture.start(pty("PS1='$ ' exec bash --norc -i")).await;
        fixture.question(&task, 1).await;
        answer(&task, "sh -c 'echo $$ >>pids; exec sleep 600'").await;
        let job = fixture.pids(1).await;
        task.signal(Signal::Int).await.unwrap();
        assert_eq!(fixture.question(&task, 2).await, "$");
        assert_eq!(alive(&job), [0; 0]);
    }

    async fn a_program_that_closed_its_streams_can_still_ask(fixture) {
        let command = "exec <&- >&- 2>&-; sleep 0.2; printf 'Sure? ' >/dev/tty; read a </dev/tty; exit $a";
        let task = fixture.start(pty(command)).await;
        assert_eq!(fixture.question(&task, 1).await, "Sure?");
        answer(&task, "5").await;
        assert_eq!(ended(&task).await.0.exit_code, Some(5));
    }
}
