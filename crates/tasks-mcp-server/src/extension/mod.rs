//! The MCP Tasks extension, `io.modelcontextprotocol/tasks`. All of its state is in the registry.

mod followed;
mod handle;
mod listen;
mod state;

use rmcp::model::CreateTaskResult;
use tool_tasks::TaskReport;

pub(crate) use followed::Followed;
pub(crate) use listen::listen;

use crate::handler::Context;

/// Whether this very request declares the extension. Earlier declarations do not count.
pub(crate) fn is_declared(context: &Context) -> bool {
    context.meta.client_capabilities().is_some_and(|capabilities| capabilities.supports_tasks())
}

/// The answer to a start that leaves the task to be followed by its handle.
pub(crate) fn created(report: &TaskReport) -> CreateTaskResult {
    let mut task = state::summary(&report.task, report.task.created_at, &report.output);
    // A question comes with its request in `tasks/get`, which this result has no room for.
    task.status = rmcp::model::TaskStatus::Working;
    CreateTaskResult::new(task)
}
