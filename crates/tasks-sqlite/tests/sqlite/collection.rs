//! What collection spares, and what it finds without a record.

use std::{fs, time::SystemTime};

use tasks_core::{Claim, Collect, Notify, Operator, Start};
use tasks_testkit::Script;

use super::*;

#[tokio::test]
async fn other_owners_tasks_never_cost_an_undelivered_notice() {
    let limits: [fn(&mut Limits); 2] = [|it| it.max_total_log_bytes = 1000, |it| it.keep_total = 4];
    for (limit, notify) in limits.into_iter().zip([Notify::Wake, Notify::Never]) {
        let (backend, mut limits) = (Sqlite::create().await, Limits::default());
        limit(&mut limits);
        let producers = Producers::new().with(ScriptProducer::new()).unwrap();
        let registry = Arc::new(backend.open(producers, limits).await);
        let [quiet, loud] = ["quiet", "loud"].map(|owner| Tasks::new(registry.clone(), owner));
        let task = quiet.start(Script::new().write("broke").exit(1)).await.unwrap();
        task.wait(LONG).await.unwrap();
        for _ in 0..6 {
            let flood = loud.start(Script::new().repeat("x", 600).notify(notify)).await.unwrap();
            flood.wait(LONG).await.unwrap();
        }
        registry.collect(Collect::default()).await.unwrap();

        assert_eq!(quiet.claim(Claim::default()).await.unwrap().notices().len(), 1);
        assert_eq!(task.output().await.unwrap(), "broke");
        let logs = fs::read_dir(backend.0.path().join("logs")).unwrap().count();
        let notices = loud.claim(Claim::default()).await.unwrap().notices().len();
        assert_eq!((logs, notices), if notify == Notify::Wake { (2, 6) } else { (4, 0) });
    }
}

#[tokio::test]
async fn an_old_log_goes_if_it_has_no_record() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let registry = open(folder.path(), &scripts).await.unwrap();
    let task = Tasks::new(registry.clone(), "me").start(Script::new()).await.unwrap();
    let recorded = task.wait(LONG).await.unwrap().log_path.unwrap();
    let [old, new, foreign] = ["bash-000001.log", "bash-000002.log", "notes.log"]
        .map(|name| recorded.with_file_name(name));
    for path in [&recorded, &old, &new, &foreign] {
        fs::write(path, "12345").unwrap();
        let written = if *path == new { SystemTime::now() } else { SystemTime::UNIX_EPOCH };
        fs::File::open(path).unwrap().set_modified(written).unwrap();
    }
    let collected = registry.collect(Collect::default()).await.unwrap();
    assert_eq!((collected.tasks, collected.log_bytes), (0, 5));
    assert_eq!([recorded, old, new, foreign].map(|path| path.exists()), [true, false, true, true]);
}
