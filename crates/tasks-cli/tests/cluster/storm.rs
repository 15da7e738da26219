//! Two front ends and three workers go through 2,000 tasks, while one worker is killed, another is
//! frozen past its lease, and the database crashes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::*;
use crate::{
    support::Reply,
    web::{TOKENS, Web},
};

const CONVERSATIONS: usize = 10;
const EACH: usize = 200;
const TASKS: usize = CONVERSATIONS * EACH;
/// How many tasks a conversation has under way before it waits.
const WINDOW: usize = 20;
const SLOTS: usize = 8;
const NAMES: [&str; 3] = ["killed", "frozen", "spared"];

#[test]
#[ignore = "needs PostgreSQL"]
fn every_task_ends_once_none_runs_twice_and_each_outcome_is_told() {
    let cluster = Cluster::start("");
    let lab = lab_on(&cluster, "8s");
    // A notice whose commit the crash interrupts comes again after this long.
    lab.config(format!("notice_lease = '10s'\n{TOKENS}"));
    let webs = [Web::start(&lab), Web::start(&lab)];
    // Each worker gets a task that lasts, so that each fault is sure to hit one. The workers that
    // have theirs are paused until the next has taken its own.
    let workers = NAMES.map(|name| {
        let id = lab.cli(&["start", "--", "until [ -e end ]; do sleep 1; done"]).ok();
        let worker = Worker::start(&lab, &["--name", name, "--slots", &SLOTS.to_string()]);
        eventually("its start", || lab.status(id.trim()) == "working");
        worker.freeze();
        worker
    });
    workers.iter().for_each(|worker| worker.signal(Signal::CONT));
    let [killed, frozen, _spared] = workers;
    let held = lab.ls();

    let started = AtomicUsize::new(0);
    let told: BTreeMap<_, _> = thread::scope(|scope| {
        let (webs, started) = (&webs, &started);
        let talks: Vec<_> = (0..CONVERSATIONS)
            .map(|number| scope.spawn(move || converse(webs, number, started)))
            .collect();
        let after = |count| eventually("progress", || started.load(SeqCst) >= count);
        after(TASKS / 8);
        drop(killed);
        after(TASKS / 4);
        frozen.freeze();
        after(TASKS * 3 / 8);
        cluster.stop("immediate");
        cluster.resume();
        let on_frozen = held.iter().find(|task| task["worker"] == "frozen").unwrap();
        // A command tries its first contact with the database only once.
        let mut said = String::new();
        eventually("an answer from the restarted database", || {
            said = lab.cli(&["wait", on_frozen["id"].as_str().unwrap()]).stderr;
            !said.contains("cannot reach the database")
        });
        frozen.signal(Signal::CONT);
        assert!(said.contains(" lost"), "{said}");
        talks.into_iter().flat_map(|talk| talk.join().unwrap()).collect()
    });
    lab.touch("end");
    for task in &held {
        lab.cli(&["wait", task["id"].as_str().unwrap()]);
    }

    let all = lab.cli(&["ls", "--json", "--all"]).ok();
    let all: Vec<Value> = serde_json::from_str(&all).unwrap();
    let runs = lab.read("runs");
    let ran: BTreeSet<_> = runs.lines().collect();
    assert_eq!(ran.len(), runs.lines().count(), "a task ran twice");
    assert_eq!((told.len(), all.len()), (TASKS, TASKS + held.len()));
    let mut lost = BTreeMap::new();
    for task in &all {
        let [id, label, status, worker] =
            ["id", "label", "status", "worker"].map(|field| task[field].as_str().unwrap());
        if status == "lost" {
            *lost.entry(worker).or_insert(0) += 1;
        }
        let Ok(number) = label.parse::<usize>() else { continue };
        assert_eq!((&*told[id], &task["live"]), (status, &json!(false)), "{task}");
        if status != "lost" {
            assert!(ran.contains(label), "{task}");
            assert_eq!(task["exit_code"], number % 2, "{task}");
            assert_eq!(task["output_bytes"], label.len() + 1, "{task}");
        }
    }
    eprintln!("lost: {lost:?}");
    assert!(lost.keys().eq(&["frozen", "killed"]), "{lost:?}");
    assert!(lost.values().all(|&count| count <= SLOTS), "{lost:?}");
}

/// Starts tasks through either front end at random, and gives the outcome that each was told with.
fn converse(webs: &[Web], number: usize, started: &AtomicUsize) -> BTreeMap<String, String> {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let (mut sent, mut told) = (0, BTreeMap::new());
    let deadline = Instant::now() + Duration::from_secs(900);
    while told.len() < EACH {
        assert!(Instant::now() < deadline, "{} of {sent} outcomes were told", told.len());
        let is_start = sent < EACH && sent - told.len() < WINDOW;
        let (tool, arguments) = if is_start {
            let label = number * EACH + sent;
            let command = format!("echo {label} >>runs; echo {label}; exit {}", label % 2);
            ("start_task", json!({ "command": command, "label": label.to_string(), "yield_ms": 0 }))
        } else {
            ("wait_for", json!({ "timeout_ms": 5_000 }))
        };
        let meta = json!({ "threadId": number.to_string() });
        let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
        let web = &webs[random.usize(..webs.len())];
        let reply = Reply::new(&web.request("ann", "tools/call", params)["result"]);
        assert!(!reply.is_error || reply.text.contains("nothing was changed"), "{reply:?}");
        if is_start && !reply.is_error {
            sent += 1;
            started.fetch_add(1, SeqCst);
        }
        for task in reply.tasks.into_iter().chain(reply.notices) {
            if task.status.parse().is_ok_and(tasks_core::Status::is_terminal) {
                let earlier = told.insert(task.id, task.status.clone());
                assert!(earlier.is_none_or(|earlier| earlier == task.status), "two outcomes");
            }
        }
    }
    told
}
