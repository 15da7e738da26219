//! A stop takes effect while a report waits for a backend that takes none.

use std::{sync::Mutex, time::SystemTime};

use serde_json::{Value, json};
use tasks_core::{
    Kind, Outcome, Producer, Snapshot, Stop, TaskId,
    backend::{Link, Report},
};
use tasks_mcp_client::{
    McpResource, McpResourceProducer, McpTool, McpToolProducer, Remote, Servers,
};
use tokio::{
    io::{duplex, split},
    time::{Duration, timeout},
};

use crate::mock::{Host, MockServer, Version, text};

const SECOND: Duration = Duration::from_secs(1);

/// Runs a producer whose queue of reports is full, until it is stuck, and then stops it.
async fn stop_when_stuck<P: Producer>(producer: fn(Servers) -> P, args: P::Args, result: Value) {
    let (near, far) = duplex(1 << 16);
    let near = Mutex::new(Some(near));
    let remote =
        Remote::stream(move || std::future::ready(Ok(split(near.lock().unwrap().take().unwrap()))));
    tokio::spawn(async move {
        let mut server = MockServer::new(far, Version::Legacy);
        while let Some(request) = server.next().await {
            server.answer(&request, result.clone()).await;
        }
    });
    let id = TaskId::new(&Kind::MCP_TOOL, 1);
    let task = Snapshot::new(id, Kind::MCP_TOOL, "me".into(), SystemTime::now());
    let Link { cx, mut reports, controller, .. } = Link::new(task, Host::new().tasks, None);
    while timeout(SECOND, cx.note("fills the queue")).await.is_ok() {}

    let producer = producer(Servers::new().with("far", remote));
    let mut run = producer.run(args, cx);
    assert!(timeout(SECOND * 10, &mut run).await.is_err());
    controller.stop(Stop::new(Duration::ZERO));
    assert_eq!(timeout(SECOND * 2, run).await.unwrap().unwrap(), Outcome::stopped());
    assert!(matches!(reports.recv().await, Some(Report::Note(_))));
}

#[tokio::test(start_paused = true)]
async fn a_call_stops_while_it_reports_its_schema_or_its_result() {
    for tool in ["build", "unlisted"] {
        stop_when_stuck(McpToolProducer::new, McpTool::new("far", tool), text("done")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_stops_while_it_reports_the_resource() {
    let contents = json!({ "contents": [{ "uri": "a://b", "text": "one" }] });
    stop_when_stuck(McpResourceProducer::new, McpResource::new("far", "a://b"), contents).await;
}
