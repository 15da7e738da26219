//! How a task looks as an MCP task.

use std::time::{Duration, SystemTime};

use rmcp::model::{Task, TaskStatus};
use tasks_core::{Snapshot, Status};
use tool_tasks::text;

use super::handle;

/// `failed` is for errors in the server. Work that failed is `completed`, with `isError`.
pub(super) fn status(task: &Snapshot) -> TaskStatus {
    match task.status {
        Status::InputRequired => TaskStatus::InputRequired,
        Status::Cancelled => TaskStatus::Cancelled,
        Status::Failed if task.panicked => TaskStatus::Failed,
        status if status.is_terminal() => TaskStatus::Completed,
        _ => TaskStatus::Working,
    }
}

/// The fields that every status has. `output` is the end of the task's output, cleaned.
pub(super) fn summary(task: &Snapshot, updated_at: SystemTime, output: &str) -> Task {
    let mut message = format!("{} {}", task.id, task.status);
    let last_line = output.lines().rfind(|line| !line.trim().is_empty());
    for part in text::details(task).into_iter().chain(last_line.map(|it| text::one_line(it, 200))) {
        message += "; ";
        message += &part;
    }
    let age = task.created_at.elapsed().unwrap_or_default();
    let poll = (age / 10).clamp(Duration::from_millis(100), Duration::from_secs(2));
    Task::new(handle::of(task), status(task), timestamp(task.created_at), timestamp(updated_at))
        .with_status_message(message)
        .with_poll_interval_ms(poll.as_millis() as u64)
}

fn timestamp(time: SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use tasks_core::{Kind, TaskId};

    use super::*;

    #[test]
    fn every_status_has_its_counterpart() {
        let id = TaskId::new(&Kind::BASH, 1);
        let mut task = Snapshot::new(id, Kind::BASH, "me".into(), SystemTime::UNIX_EPOCH);
        for (statuses, expected) in [
            (&["pending", "working", "paused", "stopping"][..], TaskStatus::Working),
            (&["input_required"], TaskStatus::InputRequired),
            (&["completed", "failed", "lost"], TaskStatus::Completed),
            (&["cancelled"], TaskStatus::Cancelled),
        ] {
            for name in statuses {
                task.status = name.parse().unwrap();
                assert_eq!(status(&task), expected, "{name}");
            }
        }
    }
}
