//! An ACP agent's permission requests, under a host's own policy.

use tasks_bash::BashProducer;
use tasks_core::{Owner, Status, async_trait};
use tasks_subagent::{AcpAgent, Subagent, SubagentProducer};
use tokio::sync::{mpsc, oneshot};
use tool_tasks::{Approval, ApprovalRequest, Decision};

use crate::{
    PATIENCE,
    puppet::{Stage, ending},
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

fn stage() -> (Stage, mpsc::Receiver<Question>) {
    let launcher = BashProducer::new().cwd(env!("CARGO_MANIFEST_DIR"));
    let agent = AcpAgent::new(launcher, "bash").cwd("tests").args(["scripted-agent.sh"]);
    let agent = agent.silence_timeout(PATIENCE);
    let (ask, questions) = mpsc::channel(1);
    (Stage::with(|_| SubagentProducer::new(Person(ask)).agent("scripted", agent)), questions)
}

#[tokio::test]
async fn the_policy_decides_each_request_and_never_for_good() {
    let (stage, mut questions) = stage();
    let prompt = "ask read allow_always allow_once; say /; ask write allow_once reject_once; \
        say /; ask more allow_always";
    let task = stage.tasks.start(Subagent::new(prompt)).await.unwrap();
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
    let (stage, mut questions) = stage();
    let task = stage.tasks.start(Subagent::new("ask read allow_once")).await.unwrap();
    let (_, decide) = questions.recv().await.unwrap();
    tokio::time::pause();
    tokio::time::advance(PATIENCE * 2).await;
    tokio::time::resume();
    decide.send(Decision::Allow).unwrap();
    assert_eq!(ending(&task).await.0, Status::Completed);
}

#[tokio::test]
async fn a_cancel_withdraws_an_open_request() {
    let (stage, mut questions) = stage();
    let task = stage.tasks.start(Subagent::new("ask read allow_once")).await.unwrap();
    let (_, decide) = questions.recv().await.unwrap();
    assert_eq!(task.cancel().await.unwrap().status, Status::Cancelled);
    assert!(decide.is_closed());
}
