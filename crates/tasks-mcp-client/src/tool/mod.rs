//! The `mcp_tool` kind: another server's tool, called in the background.

mod call;
mod follow;
mod questions;

use rmcp::model::Tool;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tasks_core::{
    BoxError, Error, Event, EventType, Field, FieldType, Kind, Label, Outcome, Producer,
    ProducerInfo, Result, TaskContext, TaskSpec, async_trait,
};

use crate::{Servers, content, error::ServerError};
use call::Call;
use questions::Questions;

/// A call to another server's tool. Start it with [`Tasks::start`](tasks_core::Tasks::start).
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct McpTool {
    server: String,
    tool: String,
    arguments: Option<String>,
}

impl McpTool {
    /// A call to `tool`, on the one of the [`Servers`] that is named `server`.
    pub fn new(server: impl Into<String>, tool: impl Into<String>) -> Self {
        Self { server: server.into(), tool: tool.into(), arguments: None }
    }

    /// Gives the tool this JSON object.
    #[must_use]
    pub fn arguments(self, arguments: Value) -> Self {
        Self { arguments: Some(arguments.to_string()), ..self }
    }

    fn parsed_arguments(&self) -> Result<Map<String, Value>> {
        serde_json::from_str(self.arguments.as_deref().unwrap_or("{}")).map_err(|error| {
            Error::invalid(format!(
                r#"arguments must be a JSON object, such as {{"path":"src"}}; see line {} column {}"#,
                error.line(),
                error.column(),
            ))
        })
    }
}

impl std::fmt::Debug for McpTool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut call = f.debug_struct("McpTool");
        call.field("server", &self.server).field("tool", &self.tool).finish_non_exhaustive()
    }
}

impl From<McpTool> for TaskSpec {
    fn from(call: McpTool) -> Self {
        Self::new(Kind::MCP_TOOL, json!(call))
    }
}

/// Runs [`McpTool`] tasks.
///
/// The tool's result is the task's output, its progress becomes events, and its questions make
/// the task `input_required`. A cancel is passed on.
#[derive(Clone, Debug)]
pub struct McpToolProducer {
    servers: Servers,
}

impl McpToolProducer {
    /// A producer for these servers' tools.
    pub fn new(servers: Servers) -> Self {
        Self { servers }
    }
}

#[async_trait]
impl Producer for McpToolProducer {
    type Args = McpTool;

    fn info(&self) -> ProducerInfo {
        ProducerInfo::new(Kind::MCP_TOOL, "calls an MCP server's tool")
            .field(self.servers.field())
            .field(Field::text("tool", "Its tool; a wrong name lists them").telltale())
            .field(Field::new(FieldType::Json, "arguments", "The tool's, as JSON").secret())
            .interactive()
    }

    fn check(&self, args: &McpTool) -> Result<Label> {
        self.servers.get(&args.server)?;
        if args.tool.is_empty() {
            return Err(Error::invalid("tool is missing; give its name, or ? to list the tools"));
        }
        args.parsed_arguments()?;
        Ok(Label::new(format!("{} {}", args.server, args.tool)))
    }

    async fn run(&self, args: McpTool, cx: TaskContext) -> Result<Outcome, BoxError> {
        let params = json!({ "name": args.tool, "arguments": args.parsed_arguments()? });
        let failure =
            |error: ServerError| Outcome::failure(format!("server {} {error}", args.server));
        let mut questions = Questions::new(&cx);
        let opening = async {
            let connection = self.servers.connect(&args.server, &cx.task().owner).await?;
            let tools = match connection.within_timeout(connection.peer.list_all_tools()).await {
                // The list only serves to explain a call, which may work without it.
                Err(ServerError::Refused(_) | ServerError::Unread(_)) => Vec::new(),
                tools => tools?,
            };
            if let Some(tool) = tools.iter().find(|tool| tool.name == args.tool) {
                cx.event(Event::new(EventType::ToolCall, content::schema(tool))).await;
            }
            Ok((connection, tools))
        };
        let (connection, tools) = match questions.serve_during(opening).await {
            Ok(Ok(opened)) => opened,
            Ok(Err(error)) => return Ok(failure(error)),
            Err(_) => return Ok(Outcome::stopped()),
        };

        let mut call = Call::new(&connection, &cx, questions.sender());
        let (outcome, mut output, refused) = match questions.serve_during(call.run(params)).await {
            Ok(Ok(result)) if result["isError"] == true => {
                let outcome = Outcome::failure("the tool reported an error");
                (outcome, content::of_result(&result), !call.became_a_task())
            }
            Ok(Ok(result)) => (Outcome::success(), content::of_result(&result), false),
            Ok(Err(error)) => {
                let refused = matches!(error, ServerError::Refused(_));
                call.abandon().await;
                (failure(error), String::new(), refused)
            }
            Err(stop) => {
                call.cancel(stop).await;
                return Ok(Outcome::stopped());
            }
        };
        if refused {
            output += &usage(&args.tool, &tools);
        }
        tokio::select! {
            biased;
            () = cx.write(output) => Ok(outcome),
            _ = cx.stopped() => Ok(Outcome::stopped()),
        }
    }
}

/// What a model needs to get the call right next time.
fn usage(name: &str, tools: &[Tool]) -> String {
    match tools.iter().find(|tool| tool.name == name) {
        Some(tool) => format!("{}\n", content::schema(tool)),
        None if tools.is_empty() => String::new(),
        None => format!("The server's tools:\n{}", content::catalogue(tools)),
    }
}
