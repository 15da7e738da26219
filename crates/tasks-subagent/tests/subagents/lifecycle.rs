//! Starting a subagent, and each way that it ends.

use serde_json::json;
use tasks_core::{Claim, ErrorKind, Event, EventType, Input, Notify, Observe, Start, Status};
use tasks_subagent::{Subagent, SubagentProducer};
use tool_tasks::{AllowAll, Decision, DenyAll};

use crate::manual_agent::{Fixture, ending};

#[tokio::test]
async fn messages_are_output_and_the_rest_are_events() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("count the files")).await;
    assert_eq!(turn.message, "count the files");
    turn.child.say("Counting.").await;
    let steps = [EventType::Thought, EventType::ToolCall, EventType::Observation];
    for step in steps {
        turn.child.event(Event::new(step, "ls")).await;
    }
    turn.answer("Three.").await;

    assert_eq!(ending(&task).await, (Status::Completed, String::new()));
    assert_eq!(task.output().await.unwrap(), "Counting.\nThree.\n");
    let mut query = Observe::default();
    query.events = 10;
    let seen = fixture.tasks.observe(task.id(), query).await.unwrap();
    let recorded = seen.events.iter().filter(|event| event.text == "ls");
    assert_eq!(recorded.map(|event| event.event_type).collect::<Vec<_>>(), steps);
    assert_eq!(seen.snapshot.label, "manual: count the files");
}

#[tokio::test]
async fn cancelling_keeps_the_partial_answer() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("think long")).await;
    turn.child.say("So far, tw").await;
    assert_eq!(task.cancel().await.unwrap().status, Status::Cancelled);
    assert_eq!(task.output().await.unwrap(), "So far, tw");
}

#[tokio::test]
async fn an_error_fails_the_task_with_its_cause() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("go")).await;
    turn.fail("out of credit");
    assert_eq!(ending(&task).await, (Status::Failed, "out of credit".into()));
}

#[tokio::test]
async fn a_panic_fails_one_subagent_and_stops_its_tasks() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("go")).await;
    let (other, other_turn) = fixture.start(Subagent::new("go too")).await;
    let (work, _finish) = turn.work(Notify::Wake).await;
    drop(turn);
    assert_eq!(ending(&task).await.0, Status::Failed);
    assert_eq!(ending(&work).await.0, Status::Cancelled);
    other_turn.answer("fine").await;
    assert_eq!(ending(&other).await.0, Status::Completed);
}

#[tokio::test]
async fn upkeep_work_tells_the_parent_nothing() {
    let mut fixture = Fixture::new();
    let task = fixture.tasks.start(Subagent::new("tidy").notify(Notify::Never)).await.unwrap();
    fixture.turn().await.answer("tidied").await;
    assert_eq!(ending(&task).await.0, Status::Completed);
    assert!(fixture.tasks.claim(Claim::default()).await.unwrap().notices().is_empty());
}

#[tokio::test]
async fn a_bad_request_says_what_would_do() {
    let mut fixture = Fixture::with(|it| {
        SubagentProducer::new(AllowAll).agent("coder", it.clone()).agent("critic", it)
    });
    for (request, expected) in [
        (Subagent::new("go").agent("poet"), "unknown agent \"poet\"; use one of: coder, critic"),
        (Subagent::new("go"), "`agent` is missing; use one of: coder, critic"),
        (Subagent::new(" ").agent("coder"), "`prompt` is missing"),
        (Subagent::new("x".repeat(2 << 20)).agent("coder"), "`prompt` is over 1 MiB"),
    ] {
        let error = fixture.tasks.start(request).await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    let (task, _turn) = fixture.start(Subagent::new("go").agent(" Critic")).await;
    assert_eq!(task.snapshot().await.unwrap().label, "critic: go");
}

#[tokio::test]
async fn only_a_teammate_takes_input() {
    let mut fixture = Fixture::new();
    let (task, _turn) = fixture.start(Subagent::new("go")).await;
    let error = task.send(Input::line("more")).await.unwrap_err();
    assert!(error.to_string().contains("keep_open"), "{error}");
}

#[tokio::test]
async fn a_child_is_under_the_parents_policy_and_cannot_reach_its_tasks() {
    let mut fixture = Fixture::with(|agent| SubagentProducer::new(DenyAll).agent("manual", agent));
    let (task, turn) = fixture.start(Subagent::new("go")).await;
    let tools = turn.child.tools();
    let start = tools.call("start_task", json!({ "prompt": "help" })).await;
    assert_eq!(start.error().unwrap().kind(), ErrorKind::Denied);
    assert!(matches!(turn.child.permit("edit a file", json!({})).await, Decision::Deny(_)));
    let cancel = tools.call("cancel_task", json!({ "task_id": task.id() })).await;
    assert_eq!(cancel.error().unwrap().kind(), ErrorKind::NotFound);
}
