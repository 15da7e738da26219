//! Reading changes nothing.

use std::net::TcpListener;

use futures_util::TryStreamExt;
use tasks_core::{Cause, Input, ListQuery, Match, Shown, Span, Start, Status, Watch};

use super::*;
use crate::Script;

async fn show(tasks: &Tasks, task: &TaskHandle, read_to: u64, matched: Option<Match>) -> Checked {
    let (mut claim, mut shown) = (Claim::default(), Shown::new(task.id().clone()));
    (shown.read_to, shown.matched) = (read_to, matched);
    (claim.limit, claim.shown) = (0, vec![shown]);
    Ok(tasks.claim(claim).await?.commit().await?)
}

pub async fn readers_do_not_disturb_each_other<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let task = tasks.start(Script::new().write("one\n").write("two\n")).await?;
    let before = task.wait(LONG).await?;
    for _ in 0..2 {
        assert_eq!(task.read(Span::Unread(99)).await?.bytes, b"one\ntwo\n");
        assert_eq!(task.read(Span::at(2, 4)).await?.bytes, b"e\ntw");
        assert_eq!(task.read(Span::Last(3)).await?.start, 5);
        assert_eq!(task.read(Span::at(u64::MAX, 4)).await?.end(), 8);
    }
    assert_eq!(task.snapshot().await?, before);
    Ok(())
}

pub async fn a_commit_moves_the_read_position<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let task = tasks.start(Script::new().write("one\ntwo\n")).await?;
    task.wait(LONG).await?;
    show(&tasks, &task, 4, None).await?;
    show(&tasks, &task, 2, None).await?;
    assert_eq!(task.read(Span::Unread(99)).await?.bytes, b"two\n");
    Ok(())
}

pub async fn bytes_dropped_by_the_cap_are_reported<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = limited(backend, |limits| limits.max_log_bytes = 1 << 20).await;
    let script = Script::new().write("first\n").repeat("123456789\n", 500_000).write("last\n");
    let task = tasks.start(script).await?;
    let len = task.wait(LONG).await?.output_len;

    let (mut kept, mut skipped, mut cursor) = (Vec::new(), 0, 0);
    while cursor < len {
        let chunk = task.read(Span::at(cursor, 100_000)).await?;
        (skipped, cursor) = (skipped + chunk.skipped, chunk.end());
        kept.extend(chunk.bytes);
    }
    assert_eq!((len, kept.len() as u64 + skipped), (5_000_011, 5_000_011));
    assert!(kept.len() <= 1 << 20 && kept.starts_with(b"first\n") && kept.ends_with(b"last\n"));
    assert!(task.output().await?.ends_with("last\n"));
    assert!(task.wait_for("^last", LONG).await?.is_some());
    Ok(())
}

pub async fn a_reported_match_is_skipped<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    let script =
        Script::new().write("built 1\n").gate("go").write("\x1b[1mbuilt").write(" 2").idle();
    let task = tasks.start(script).await?;
    let pattern = r"built \d$";
    let first = task.wait_for(pattern, LONG).await?;
    assert_eq!(first.as_ref().map(|found| &*found.line), Some("built 1"));
    show(&tasks, &task, 8, None).await?;
    assert_eq!(task.wait_for(pattern, LONG).await?, first);

    show(&tasks, &task, 8, first).await?;
    assert_eq!(task.wait_for(pattern, BRIEF).await?, None);
    scripts.open("go");
    assert_eq!(task.wait_for(pattern, LONG).await?.ok_or("no match")?.line, "built 2");
    Ok(())
}

pub async fn a_search_starts_at_the_last_input_and_skips_its_echo<B: Backend>(
    backend: &B,
) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let script = Script::new().write("ping before\n> ").read_echoed().idle();
    let task = tasks.start(script.watch("ping$")).await?;
    task.send(Input::line("ping")).await?;
    assert_eq!(task.wait_for("ping", LONG).await?.ok_or("no match")?.line, "got ping");
    let Cause::Matched(found) = told(&tasks, LONG).await?.remove(0).cause else {
        return Err("the notice is not a match".into());
    };
    assert_eq!(found.line, "got ping");
    Ok(())
}

pub async fn a_reader_is_woken_by_output<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    let task = tasks.start(Script::new().gate("go").write("new").idle()).await?;
    let mut query = Observe::within(BRIEF).read(Span::Unread(99));
    query.until_output = Some(0);
    assert!(tasks.observe(task.id(), query.clone()).await?.timed_out);

    query.wait = LONG;
    let (seen, ()) = tokio::join!(tasks.observe(task.id(), query), async { scripts.open("go") });
    assert_eq!(seen.map(|seen| (seen.timed_out, seen.output.bytes))?, (false, b"new".to_vec()));
    Ok(())
}

pub async fn a_port_counts_only_if_it_is_new<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    let earlier = TcpListener::bind("127.0.0.1:0")?;
    let port = earlier.local_addr()?.port();
    let task = tasks.start(Script::new().idle().watch_port(port)).await?;
    scripts.until_running(1).await;
    let wait = |limit| tasks.observe(task.id(), Observe::within(limit).watch(Watch::Port(port)));
    let seen = wait(BRIEF).await?;
    assert_eq!((seen.matched, seen.snapshot.taken_ports), (None, vec![port]));

    drop(earlier);
    assert_eq!(wait(BRIEF).await?.matched, None);
    let _own = TcpListener::bind(("127.0.0.1", port))?;
    assert!(matches!(told(&tasks, LONG).await?[0].cause, Cause::Matched(_)));
    let seen = wait(LONG).await?;
    assert!(seen.matched.is_some() && seen.snapshot.taken_ports.is_empty());
    Ok(())
}

pub async fn changes_stream_to_the_end<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    let mut changes = tasks.changes();
    let task = tasks.start(Script::new().gate("go")).await?;
    let first = changes.try_next().await?.ok_or("the stream ended")?;
    assert_eq!((&first.id, first.status), (task.id(), Status::Working));
    assert!(tokio::time::timeout(BRIEF, changes.try_next()).await.is_err());
    scripts.open("go");
    assert_eq!(changes.try_next().await?.map(|task| task.status), Some(Status::Completed));
    Ok(())
}

pub async fn live_tasks_are_listed_first<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    tasks.start(Script::new().idle().label("live")).await?;
    for (label, code) in [("older", 1), ("newer", 0)] {
        tasks.start(Script::new().exit(code).label(label)).await?.wait(LONG).await?;
    }
    let labels = async |status, offset| {
        let mut query = ListQuery::default();
        (query.status, query.offset, query.limit) = (status, offset, 2);
        let page = tasks.list(query).await?;
        let labels: Vec<_> = page.tasks.into_iter().map(|task| task.label).collect();
        Ok::<_, BoxError>((labels.join(" "), page.more))
    };
    assert_eq!(labels(None, 0).await?, ("live newer".into(), true));
    assert_eq!(labels(None, 1).await?, ("newer older".into(), false));
    assert_eq!(labels(Some(Status::Failed), 0).await?, ("older".into(), false));
    Ok(())
}
