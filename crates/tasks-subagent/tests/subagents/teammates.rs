//! Subagents that stay open between turns.

use tasks_core::{ErrorKind, Input, Key, Notify, Signal, Status};
use tasks_subagent::Subagent;

use crate::manual_agent::{Fixture, ending};

#[tokio::test]
async fn a_teammate_asks_between_turns_until_eof() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("first").keep_open()).await;
    turn.answer("one").await;
    fixture.asked(&task).await;

    assert_eq!(task.send(Input::line("second")).await.unwrap().status, Status::Working);
    let turn = fixture.turn().await;
    assert_eq!(turn.message, "second");
    turn.answer("two").await;
    fixture.asked(&task).await;

    task.send(Input::eof()).await.unwrap();
    assert_eq!(ending(&task).await, (Status::Completed, String::new()));
    assert_eq!(task.output().await.unwrap(), "one\ntwo\n");
}

#[tokio::test]
async fn messages_sent_during_a_turn_are_heard_in_order_before_eof() {
    let mut fixture = Fixture::new();
    let (task, mut turn) = fixture.start(Subagent::new("first").keep_open()).await;
    for number in 0..16 {
        task.send(Input::line(number.to_string())).await.unwrap();
    }
    assert_eq!(task.send(Input::line("more")).await.unwrap_err().kind(), ErrorKind::Limit);
    task.send(Input::eof()).await.unwrap();
    assert_eq!(task.send(Input::line("late")).await.unwrap_err().kind(), ErrorKind::Finished);

    for number in 0..16 {
        turn.answer("").await;
        turn = fixture.turn().await;
        assert_eq!(turn.message, number.to_string());
    }
    turn.answer("").await;
    assert_eq!(ending(&task).await.0, Status::Completed);
    assert_eq!(task.snapshot().await.unwrap().questions, 0);
}

#[tokio::test]
async fn a_waiting_teammate_is_woken_by_its_tasks_and_eof_stops_the_rest() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("go").keep_open()).await;
    let (_, finish) = turn.work(Notify::Wake).await;
    let _server = turn.work(Notify::Wake).await;
    turn.answer("Started.").await;
    fixture.asked(&task).await;

    finish.send("0 errors".into()).unwrap();
    let turn = fixture.turn().await;
    assert!(turn.message.contains("0 errors"), "{}", turn.message);
    turn.answer("Built.").await;
    task.send(Input::eof()).await.unwrap();
    assert_eq!(ending(&task).await, (Status::Completed, "stopped 1 task of its own".into()));
}

#[tokio::test]
async fn a_deferred_notice_rides_with_the_parents_next_message() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("go").keep_open()).await;
    let (work, finish) = turn.work(Notify::Defer).await;
    finish.send("0 errors".into()).unwrap();
    ending(&work).await;
    turn.answer("Started.").await;
    fixture.asked(&task).await;

    task.send(Input::line("and now?")).await.unwrap();
    let message = fixture.turn().await.message;
    assert!(message.contains("0 errors") && message.ends_with("and now?"), "{message}");
}

#[tokio::test]
async fn keys_and_signals_are_refused_and_begin_no_turn() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("go").keep_open()).await;
    turn.answer("Ready.").await;
    fixture.asked(&task).await;
    for input in [Input::line(""), Input::keys([Key::Ctrl('c')])] {
        assert_eq!(task.send(input).await.unwrap_err().kind(), ErrorKind::Invalid);
    }
    assert_eq!(task.signal(Signal::Stop).await.unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(task.snapshot().await.unwrap().status, Status::InputRequired);
}
