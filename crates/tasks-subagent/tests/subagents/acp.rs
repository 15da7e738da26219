//! An ACP agent: its permission requests under a host's own policy, and its limits.

use std::time::{Duration, SystemTime};

use tasks_bash::BashProducer;
use tasks_core::{
    Kind, Observe, Owner, Producer, Snapshot, Status, Stop, TaskId, async_trait, backend::Link,
};
use tasks_subagent::{AcpAgent, Subagent, SubagentProducer};
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};
use tool_tasks::{AllowAll, Approval, ApprovalRequest, Decision};

use crate::{
    WAIT_TIMEOUT,
    manual_agent::{Fixture, ending},
};

type Question = (String, oneshot::Sender<Decision>);

struct Person(mpsc::Sender<Question>);

#[async_trait]
impl Approval for Person {
    async fn approve(&self, _: &Owner, request: &ApprovalRequest) -> Decision {
        let (decide, decided) = oneshot::channel();
        self.0.send((request.to_string(), decide)).await.unwrap();
        decided.await.unwrap()
    }
}

fn scripted_agent() -> AcpAgent {
    let launcher = BashProducer::new().cwd(env!("CARGO_MANIFEST_DIR"));
    let agent = AcpAgent::new(launcher, "bash").cwd("tests").args(["scripted-agent.sh"]);
    agent.silence_timeout(WAIT_TIMEOUT)
}

fn fixture() -> (Fixture, mpsc::Receiver<Question>) {
    let agent = scripted_agent();
    let (ask, questions) = mpsc::channel(1);
    (Fixture::with(|_| SubagentProducer::new(Person(ask)).agent("scripted", agent)), questions)
}

#[tokio::test]
async fn the_policy_decides_each_request_and_never_for_good() {
    let (fixture, mut questions) = fixture();
    let prompt = "ask read allow_always allow_once; say /; ask write allow_once reject_once; \
        say /; ask more allow_always";
    let task = fixture.tasks.start(Subagent::new(prompt)).await.unwrap();
    let no = Decision::Deny("no".into());
    for (title, decision) in [("read", Decision::Allow), ("write", no), ("more", Decision::Allow)] {
        let (question, decide) = questions.recv().await.unwrap();
        assert!(question.contains(&format!("scripted ({}): {title}", task.id())), "{question}");
        decide.send(decision).unwrap();
    }
    assert_eq!(ending(&task).await.0, Status::Completed);
    assert_eq!(task.output().await.unwrap(), "allow_once/reject_once/cancelled\n");
}

#[tokio::test]
async fn waiting_for_a_person_is_not_silence() {
    let (fixture, mut questions) = fixture();
    let task = fixture.tasks.start(Subagent::new("ask read allow_once")).await.unwrap();
    let (_, decide) = questions.recv().await.unwrap();
    tokio::time::pause();
    tokio::time::advance(WAIT_TIMEOUT * 2).await;
    tokio::time::resume();
    decide.send(Decision::Allow).unwrap();
    assert_eq!(ending(&task).await.0, Status::Completed);
}

#[tokio::test]
async fn a_cancel_withdraws_an_open_request() {
    let (fixture, mut questions) = fixture();
    let task = fixture.tasks.start(Subagent::new("ask read allow_once")).await.unwrap();
    let (_, decide) = questions.recv().await.unwrap();
    assert_eq!(task.cancel().await.unwrap().status, Status::Cancelled);
    assert!(decide.is_closed());
}

#[tokio::test]
async fn an_update_with_too_many_values_is_recorded_without_its_bulk_or_skipped_aloud() {
    let (fixture, _) = fixture();
    for member in ["rawInput", "rawOutput", "_meta", "unknown"] {
        let prompt = format!("numbers {member} 30000");
        let task = fixture.tasks.start(Subagent::new(prompt)).await.unwrap();
        assert_eq!(ending(&task).await.0, Status::Completed);
        let mut query = Observe::default();
        query.events = 10;
        let events = fixture.tasks.observe(task.id(), query).await.unwrap().events;
        let skipped = "an update of over 20000 JSON values was skipped";
        assert_eq!(events.iter().any(|it| it.text == skipped), member == "unknown", "{events:?}");
    }
}

#[tokio::test]
async fn an_answer_with_too_many_values_fails_the_task() {
    let (fixture, _) = fixture();
    let task = fixture.tasks.start(Subagent::new("long_reply 30000")).await.unwrap();
    assert_eq!(ending(&task).await.1, "the agent wrote a line of over 20000 JSON values");
}

#[tokio::test]
async fn a_stop_takes_effect_while_reports_wait_for_the_backend() {
    let producer = SubagentProducer::new(AllowAll).agent("scripted", scripted_agent());
    for prompt in ["say hello; sleep 600", "think hm; sleep 600", "echo oops >&2; exit 1"] {
        let id = TaskId::new(&Kind::AGENT, 1);
        let task = Snapshot::new(id, Kind::AGENT, "parent".into(), SystemTime::now());
        let Link { cx, reports: _unread, controller, .. } =
            Link::new(task, Fixture::new().tasks, None);
        while timeout(Duration::from_millis(10), cx.note("fills the queue")).await.is_ok() {}

        let mut run = producer.run(Subagent::new(prompt), cx);
        assert!(timeout(Duration::from_secs(1), &mut run).await.is_err(), "{prompt}");
        controller.stop(Stop::new(Duration::ZERO));
        let outcome = timeout(WAIT_TIMEOUT, run).await.expect(prompt).unwrap();
        assert!(!outcome.success && outcome.survivors.is_empty(), "{outcome:?}");
    }
}
