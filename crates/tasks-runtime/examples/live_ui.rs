//! A live UI: a status line that is drawn again whenever a task changes, with no polling.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use tasks_runtime::Runtime;
use tasks_runtime::tasks_bash::Bash;
use tasks_runtime::tasks_core::{BoxError, Snapshot, Start, TaskId};
use tasks_runtime::tool_tasks::AllowAll;

pub(crate) fn main() -> Result<(), BoxError> {
    Runtime::builder(AllowAll).run(async |runtime| {
        // A model would start these through `runtime.tools`, for the same owner.
        let tasks = runtime.tasks("conversation-1");
        let build = tasks.start(Bash::new("sleep 1").label("build")).await?;
        let test = Bash::new("sleep 1; exit 1").label("test").after(build.id());
        let test = tasks.start(test).await?;
        let deploy = tasks.start(Bash::new("true").label("deploy").after(test.id())).await?;

        // The stream gives every task as it is now, and then each again when it changes.
        let (mut changes, mut shown) = (tasks.changes(), BTreeMap::new());
        while let Some(task) = changes.try_next().await? {
            shown.insert(task.id.clone(), task);
            draw(&shown);
            // A real UI goes on for as long as it is open.
            if shown.contains_key(deploy.id()) && shown.values().all(|task| !task.live) {
                break;
            }
        }
        Ok(())
    })
}

fn draw(tasks: &BTreeMap<TaskId, Snapshot>) {
    let cell = |task: &Snapshot| format!("{}: {}", task.label, task.status);
    let mut cells: Vec<_> = tasks.values().map(cell).collect();
    cells.sort();
    println!("{}", cells.join(" | "));
}
