//! Eight servers on one store, killed at random moments, 200 times in all.
//!
//! The seed fixes each server's calls and the delay of its kill. `STORM_SEED` picks another.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Lab, Reply, Server, eventually};

const SERVERS: u64 = 8;
const KILLS_EACH: usize = 25;
/// Two servers share each owner, so they also race for its notices.
const OWNERS: u64 = 4;
const ENDINGS: [&str; 4] = ["completed", "failed", "cancelled", "lost"];

/// What the clients were told.
#[derive(Default)]
struct Transcript {
    started: BTreeSet<String>,
    outcomes: BTreeMap<String, BTreeSet<String>>,
}

#[test]
fn two_hundred_kills_lose_nothing_and_repeat_nothing() {
    let seed = std::env::var("STORM_SEED").map_or(1, |seed| seed.parse().unwrap());
    let lab = Lab::new();
    let transcripts = thread::scope(|scope| {
        let lab = &lab;
        let clients = (0..SERVERS).map(|it| scope.spawn(move || client(lab, it, seed)));
        clients.collect::<Vec<_>>().into_iter().map(|it| it.join().unwrap()).collect::<Vec<_>>()
    });
    eventually("no process left", || lab.processes().is_empty());

    let mut all = Transcript::default();
    for transcript in transcripts {
        all.started.extend(transcript.started);
        for (id, statuses) in transcript.outcomes {
            all.outcomes.entry(id).or_default().extend(statuses);
        }
    }
    // A killed server's claim holds its notices until the lease runs out.
    let mut last: Vec<_> = (0..OWNERS).map(|owner| spawn(&lab, owner)).collect();
    last.iter_mut().for_each(|server| drop(server.initialize("2025-06-18", json!({}))));
    let tasks = lab.ls();
    let id = |task: &Value| task["id"].as_str().unwrap().to_owned();
    eventually("a notice of every outcome", || {
        for server in &mut last {
            all.note(&server.call("list_tasks", json!({ "limit": 1 })), false);
        }
        tasks.iter().all(|task| all.outcomes.contains_key(&id(task)))
    });

    let listed: BTreeSet<_> = tasks.iter().map(id).collect();
    assert!(all.started.is_subset(&listed), "{:?}", all.started.difference(&listed));
    let runs = lab.read("runs");
    for task in &tasks {
        let status = task["status"].as_str().unwrap();
        assert_eq!(all.outcomes[&id(task)], BTreeSet::from([status.to_owned()]), "{task}");
        let count = runs.lines().filter(|&name| task["label"] == name).count();
        assert!(count == 1 || (count == 0 && status != "completed"), "{count} runs of {task}");
    }
    let labels: BTreeSet<_> = tasks.iter().filter_map(|task| task["label"].as_str()).collect();
    assert!(labels.len() == tasks.len() && runs.lines().all(|name| labels.contains(name)));
    for status in ["completed", "lost"] {
        assert!(tasks.iter().any(|task| task["status"] == status), "no task is {status}");
    }
    assert!(!lab.read("stderr").contains("locked"), "{}", lab.read("stderr"));
    println!("{} tasks, {} ids returned", tasks.len(), all.started.len());
}

fn spawn(lab: &Lab, owner: u64) -> Server {
    let flags = ["--notice-lease=2s", "--keep-per-owner=100000", "--max-tasks=1000"];
    let mut command = lab.command(&["mcp", "--owner", &format!("owner-{owner}")]);
    let stderr = File::options().append(true).create(true).open(lab.dir.join("stderr")).unwrap();
    command.args(flags).stderr(stderr);
    Server::spawn(command)
}

/// One host, whose server is killed again and again.
fn client(lab: &Lab, number: u64, seed: u64) -> Transcript {
    let mut transcript = Transcript::default();
    for life in 0..KILLS_EACH {
        let mut random = fastrand::Rng::with_seed(seed << 16 | number << 8 | life as u64);
        let mut server = spawn(lab, number % OWNERS);
        // The kill comes a little after this many calls, so that on a machine of any speed some
        // fall in start-up and the rest among the tool calls.
        let (calls, delay) = (random.usize(0..8), Duration::from_micros(random.u64(0..30_000)));
        let pid = Pid::from_raw(server.pid() as i32).unwrap();
        let kill = move || {
            thread::sleep(delay);
            kill_process(pid, Signal::KILL).unwrap();
        };
        let mut killer = (calls == 0).then(|| thread::spawn(kill));
        if server.try_initialize("2025-06-18", json!({})).is_some() {
            for call in 1.. {
                if call == calls {
                    killer = Some(thread::spawn(kill));
                }
                let name = format!("{number}.{life}.{call}");
                if transcript.call(&mut server, &name, &mut random).is_none() {
                    break;
                }
            }
        }
        // The server is reaped only after this, so its pid cannot have been reused.
        killer
            .unwrap_or_else(|| panic!("it died unkilled: {}", lab.read("stderr")))
            .join()
            .unwrap();
        assert_eq!(server.exited().code(), None, "{}", lab.read("stderr"));
    }
    transcript
}

impl Transcript {
    /// Makes one random call. `None` means that the server died first.
    fn call(&mut self, server: &mut Server, name: &str, random: &mut fastrand::Rng) -> Option<()> {
        let start = |rest: &str, yield_ms: u64| {
            let command = format!("echo {name} >>runs; {rest}");
            ("start_task", json!({ "command": command, "label": name, "yield_ms": yield_ms }))
        };
        let (tool, arguments) = match (random.u8(0..6), self.started.first()) {
            (0, _) => start("echo quick", 10_000),
            (1, _) => start("seq 5000; exit 1", 0),
            (2, _) => start("(setsid sleep 600 &); sleep 600", 0),
            (3, _) => ("wait_for", json!({ "timeout_ms": 5 })),
            (4, Some(id)) => ("read_output", json!({ "task_id": id })),
            _ => start("true", 0),
        };
        let request = server.begin(tool, arguments);
        let reply = Reply::new(&server.try_response(request)?["result"]);
        assert!(!reply.is_error, "{reply:?}");
        if tool == "start_task" {
            self.started.insert(reply.id.clone());
        }
        self.note(&reply, true);
        Some(())
    }

    /// Records the outcomes in a reply's notices, and in its body if the call was about a task.
    fn note(&mut self, reply: &Reply, with_body: bool) {
        let lines = reply.notices.iter().chain(reply.tasks.iter().filter(|_| with_body));
        for line in lines.filter(|line| ENDINGS.contains(&line.status.as_str())) {
            self.outcomes.entry(line.id.clone()).or_default().insert(line.status.clone());
        }
    }
}
