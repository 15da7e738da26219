//! Runs the official conformance scenarios for MCP Tasks against the HTTP server.
//!
//! The scenarios call tools by fixed names. Each is a producer here, and a thin wrapper turns the
//! call into a `start_task`. Handles, polls, answers and cancels all reach the real handler.

use std::{env, future::pending, path::PathBuf, sync::Arc, time::Duration};

use rmcp::{
    ErrorData, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CancelTaskParams, ClientCapabilities,
        ContentBlock, GetTaskParams, GetTaskResult, InputRequiredResult, ListToolsResult,
        PaginatedRequestParams, ServerConfig, UpdateTaskParams,
    },
};
use serde_json::{Value, json};
use tasks_core::{
    BoxError, Field, Kind, Label, Outcome, Producer, ProducerInfo, Producers, TaskContext,
    async_trait,
};
use tasks_local::LocalRegistry;
use tokio::{net::TcpListener, process::Command, time::sleep};

use crate::{
    Http, Server, extension,
    handler::{Answer, Context, Handler, from_json},
    request_state::RequestState,
};

const FIXTURES: [&str; 7] = [
    "greet",
    "slow_compute",
    "failing_job",
    "protocol_error_job",
    "confirm_delete",
    "multi_input",
    "test_tool_with_task",
];

/// Each scenario, and the checks in it that are known to fail.
const SCENARIOS: [(&str, &[&str]); 10] = [
    ("tasks-lifecycle", &[]),
    ("tasks-capability-negotiation", &[]),
    ("tasks-wire-fields", &[]),
    ("tasks-request-state-removal", &[]),
    // It wants two questions open at once, and a task asks one at a time.
    ("tasks-mrtr-input", &["tasks-mrtr-partial-fulfillment"]),
    ("tasks-request-headers", &[]),
    ("tasks-dispatch-and-envelope", &[]),
    ("tasks-status-notifications", &[]),
    ("tasks-required-task-error", &[]),
    ("tasks-mrtr-composition", &[]),
];

/// The runner has no option for a token, so this is loaded ahead of it.
const ADD_TOKEN: &str = "data:text/javascript,const plain = fetch; \
    globalThis.fetch = (url, init) => { const request = new Request(url, init); \
    request.headers.set('authorization', 'Bearer secret'); return plain(request) }";

struct Fixture(&'static str);

#[async_trait]
impl Producer for Fixture {
    type Args = Value;

    fn info(&self) -> ProducerInfo {
        ProducerInfo::new(Kind::from_static(self.0), "")
            .field(Field::text("name", ""))
            .field(Field::integer("seconds", ""))
            .interactive()
    }

    fn check(&self, _: &Value) -> tasks_core::Result<Label> {
        Ok(Label::new(self.0))
    }

    async fn run(&self, args: Value, cx: TaskContext) -> Result<Outcome, BoxError> {
        let name = args["name"].as_str().unwrap_or_default();
        let work = async {
            if self.0 != "greet" {
                sleep(Duration::from_millis(args["seconds"].as_u64().unwrap_or(0) * 1000 + 500))
                    .await;
            }
            match self.0 {
                "failing_job" => return Outcome::failure("it always does"),
                "protocol_error_job" => panic!("it always does"),
                "confirm_delete" | "multi_input" => {
                    cx.ask("Sure?").await;
                    cx.request().await.accept().await;
                }
                _ => cx.write(format!("Hello, {name}!\n")).await,
            }
            Outcome::success()
        };
        tokio::select! {
            outcome = work => Ok(outcome),
            _ = cx.stopped() => Ok(Outcome::stopped()),
        }
    }
}

#[derive(Clone)]
struct Fixtures(Handler);

impl ServerHandler for Fixtures {
    fn get_info(&self) -> ServerConfig {
        self.0.get_info()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Answer<ListToolsResult> {
        let tools =
            FIXTURES.map(|name| json!({ "name": name, "inputSchema": { "type": "object" } }));
        Ok(ListToolsResult::with_all_items(from_json(json!(tools))?))
    }

    /// No real tool requires the extension or asks before it starts, so those two are done here.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Answer<CallToolResponse> {
        let declared = extension::is_declared(&context);
        let arguments = RequestState::of(&context).take_arguments();
        let mut arguments = Value::Object(arguments.unwrap_or_default());
        match (request.name.as_ref(), request.input_responses) {
            ("failing_job", _) if !declared => {
                let required = ClientCapabilities::builder().enable_tasks().build();
                return Err(ErrorData::missing_required_client_capability(required));
            }
            ("test_tool_with_task", None) => {
                let schema =
                    json!({ "type": "object", "properties": { "name": { "type": "string" } } });
                let params =
                    json!({ "mode": "form", "message": "Name?", "requestedSchema": schema });
                let asked =
                    json!({ "user_name": { "method": "elicitation/create", "params": params } });
                let more = InputRequiredResult::from_input_requests(from_json(asked)?);
                return Ok(CallToolResponse::InputRequired(more));
            }
            (_, Some(responses)) => arguments = responses["user_name"]["content"].clone(),
            _ => {}
        }
        arguments["kind"] = json!(request.name);
        arguments["yield_ms"] = json!(if declared && request.name != "greet" { 0 } else { 30_000 });
        let start = from_json(json!({ "name": "start_task", "arguments": arguments }))?;
        match self.0.call_tool(start, context).await? {
            // The greeting is compared exactly, so it goes without the status line.
            CallToolResponse::Complete(mut result) if request.name == "greet" => {
                let text = &result.content[0].as_text().unwrap().text;
                let output = text.lines().skip_while(|line| *line != "<output>").nth(1).unwrap();
                result.content = vec![ContentBlock::text(output)];
                Ok(CallToolResponse::Complete(result))
            }
            response => Ok(response),
        }
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Answer<GetTaskResult> {
        self.0.get_task(request, context).await
    }

    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Answer<()> {
        self.0.update_task(request, context).await
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Answer<()> {
        self.0.cancel_task(request, context).await
    }
}

#[tokio::test]
#[ignore = "needs the MCP conformance runner"]
async fn the_official_scenarios_pass() {
    let tools = PathBuf::from(env::var_os("TASKS_E2E_TOOLS").expect("run by `cargo xtask e2e`"));
    let producers = FIXTURES.iter().try_fold(Producers::new(), |all, name| all.with(Fixture(name)));
    let registry = Arc::new(LocalRegistry::new(producers.unwrap()).unwrap());
    let handler = Handler::new(Server::new(registry));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let http = Http::new().token("runner", "secret").unwrap();
    let server = super::serve(&handler, Fixtures(handler.clone()), listener, http, pending());

    let scenarios = async {
        for (scenario, known) in SCENARIOS {
            let output = Command::new(tools.join("mcp/conda/bin/node"))
                .args(["--import", ADD_TOKEN])
                .arg(tools.join("mcp/node_modules/@modelcontextprotocol/conformance/dist/index.js"))
                .args(["server", "--url", &url, "--scenario", scenario, "--verbose"])
                .current_dir(env::temp_dir())
                .output()
                .await
                .unwrap();
            let report = String::from_utf8_lossy(&output.stdout);
            let checks = report.find("\n[").and_then(|at| {
                serde_json::Deserializer::from_str(&report[at..]).into_iter().next()?.ok()
            });
            let checks: Vec<Value> = checks.unwrap_or_else(|| panic!("{scenario}: {output:?}"));
            let with = |status: &str| -> Vec<_> {
                let matching = checks.iter().filter(|check| check["status"] == status);
                matching.map(|check| check["id"].as_str().unwrap()).collect()
            };
            println!("{scenario}: {} passed, skipped {:?}", with("SUCCESS").len(), with("SKIPPED"));
            assert_eq!([with("FAILURE"), with("WARNING")].concat(), known, "{report}");
            assert!(!checks.is_empty() && output.status.success() == known.is_empty(), "{report}");
        }
    };
    tokio::select! {
        () = scenarios => {}
        ended = server => panic!("the server ended: {ended:?}"),
    }
}
