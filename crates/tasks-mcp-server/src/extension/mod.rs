//! The MCP Tasks extension, `io.modelcontextprotocol/tasks`. All of its state is in the registry.

mod form;
mod handle;
mod listen;
mod state;
mod task;

use rmcp::model::CreateTaskResult;
use tasks_core::{Status, Watch};
use tool_tasks::TaskReport;

pub(crate) use listen::listen;
pub(crate) use task::TaskByHandle;

use crate::{Client, TaskHandles, handler::Context};

/// Whether this very request declares the extension. Earlier declarations do not count.
pub(crate) fn is_declared(context: &Context) -> bool {
    context.meta.client_capabilities().is_some_and(|capabilities| capabilities.supports_tasks())
}

/// Whether a start in this request may be answered with a handle.
pub(crate) fn gives_handles(setting: TaskHandles, client: &Client, context: &Context) -> bool {
    is_declared(context)
        && match setting {
            TaskHandles::Auto => !client.misuses_handles,
            TaskHandles::Always => true,
            TaskHandles::Never => false,
        }
}

/// Whether a handle for a task that has just started would ever lead the client to a result.
///
/// A task whose watch has matched, repeats or found its port taken may be a server, which never
/// completes. One that asks what the client cannot be asked would wait for ever, so the model has
/// to see that question itself.
pub(crate) fn can_follow(report: &TaskReport, context: &Context) -> bool {
    let task = &report.task;
    let is_stuck =
        task.status == Status::InputRequired && !form::may_ask(task, form::is_declared(context));
    let may_be_server = report.matched.is_some()
        || !task.taken_ports.is_empty()
        || task.watches.iter().any(|watch| matches!(watch, Watch::Every(_)));
    !task.status.is_terminal() && !may_be_server && !is_stuck
}

/// The answer to a start that leaves the task to be followed by its handle.
pub(crate) fn created(report: &TaskReport) -> CreateTaskResult {
    let mut task = state::summary(&report.task, report.task.created_at, &report.output);
    // This result has no field for a question, so the client learns of one from `tasks/get`.
    task.status = rmcp::model::TaskStatus::Working;
    CreateTaskResult::new(task)
}
