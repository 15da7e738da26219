//! A task that outlives its host. The first run starts a build and exits, and the next one picks it
//! up. Delete the folder `tasks-state` to begin again.

use std::time::Duration;

use tasks_runtime::Runtime;
use tasks_runtime::tasks_bash::Bash;
use tasks_runtime::tasks_core::{BoxError, Start};
use tasks_runtime::tool_tasks::AllowAll;

pub(crate) fn main() -> Result<(), BoxError> {
    // A detached task runs in a copy of this program, which never gets past `run`.
    Runtime::builder(AllowAll).sqlite("tasks-state").detaching().run(async |runtime| {
        // The same folder and the same owner give every run the same tasks.
        let tasks = runtime.tasks("nightly");
        if let Some(build) = tasks.labelled("build").await? {
            let status = build.wait(Duration::from_secs(60)).await?.status;
            print!("{} {status}\n{}", build.id(), build.output().await?);
        } else {
            // Without `detach`, it would be cancelled when this run ends.
            let build = Bash::new("sleep 2; echo built").label("build").detach();
            println!("{} started; run this again for its outcome", tasks.start(build).await?.id());
        }
        Ok(())
    })
}
