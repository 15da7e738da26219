//! Watching a tree's processes for a moment, to say what they use and what they do.

use std::{
    cmp::Reverse,
    collections::HashMap,
    thread::sleep,
    time::{Duration, Instant},
};

use tasks_core::{Activity, ActivityState, Inspection};

use super::{
    Process, State, cpu_time, system,
    waiting::{Wait, foremost},
};
use crate::ports::listening;

/// About how long a [`survey`] takes at most.
pub const SURVEY_TIME: Duration = Duration::from_millis(100);

/// How often the states of the processes are read in that time.
const LOOKS: u32 = 4;
/// The most processes that are looked at, and the most processes and addresses that are listed.
const MAX_PROCESSES: usize = 1024;
const MAX_LISTED: usize = 16;
/// Processes that sleep, and have used less than this in all their life, need no watching.
const HARDLY_ANY_CPU: Duration = Duration::from_millis(20);
/// The share of a core from which a process counts as busy, though it also waits.
const BUSY_PERCENT: u32 = 25;

/// Surveys the processes that `pids` lists, if there are any. `asks` says that they show a
/// question. The holder of a lock gets no task here, and the time of silence is left at zero.
pub fn survey(pids: &dyn Fn() -> Vec<u32>, asks: bool) -> Option<Inspection> {
    let members = || {
        let found = pids().into_iter().filter_map(Process::find);
        Vec::from_iter(found.filter(|it| it.state != State::Ended).take(MAX_PROCESSES))
    };
    let (first, began) = (members(), Instant::now());
    let cpu_before: HashMap<_, _> = first.iter().map(|it| (it.pid, cpu_time(it.pid))).collect();
    let has_hardly_run = cpu_before.values().flatten().sum::<Duration>() < HARDLY_ANY_CPU;
    let is_at_rest = has_hardly_run && first.iter().all(|it| Look::states(it) == (false, false));
    let (mut last, mut looks) = (first, Vec::new());
    for _ in 0..if is_at_rest { 0 } else { LOOKS } {
        sleep(SURVEY_TIME / LOOKS);
        last = members();
        looks.push(Look::at(&last));
    }
    let measure = |member: &Process| {
        let mut process = tasks_core::Process::new(member.pid, &member.name);
        // A process that began meanwhile has spent all its time since then.
        let before = cpu_before.get(&member.pid).copied().unwrap_or(Some(Duration::ZERO));
        let used = cpu_time(member.pid).zip(before).map(|(now, then)| now.saturating_sub(then));
        let share = used.map(|used| used.div_duration_f64(began.elapsed()));
        process.cpu_percent = share.map(|share| (share * 100.0).round() as u32);
        process.memory_bytes = system::resident_bytes(member.pid);
        process
    };
    let processes: Vec<_> = last.iter().map(measure).collect();

    let mut inspection = Inspection::default();
    inspection.activity = working(&processes, &looks).or_else(|| waiting(&members, asks))?;
    inspection.listening = listening(&last);
    inspection.listening.truncate(MAX_LISTED);
    inspection.process_count = processes.len();
    inspection.processes = largest(processes);
    Some(inspection)
}

/// Which processes were at work at one moment.
#[derive(Default)]
struct Look {
    running: Vec<u32>,
    on_disk: Vec<u32>,
}

impl Look {
    fn at(members: &[Process]) -> Self {
        let mut look = Self::default();
        for member in members {
            let (runs, is_on_disk) = Self::states(member);
            look.running.extend(runs.then_some(member.pid));
            look.on_disk.extend(is_on_disk.then_some(member.pid));
        }
        look
    }

    fn states(member: &Process) -> (bool, bool) {
        #[cfg(target_os = "linux")]
        if crate::uses_linux() {
            let states = super::threads::states(member.pid);
            return (states.contains(&'R'), states.contains(&'D'));
        }
        (member.state == State::Busy, false)
    }
}

/// The activity of a tree that mostly computes, or waits for a disk.
fn working(processes: &[tasks_core::Process], looks: &[Look]) -> Option<Activity> {
    let is_on_disk = |it: &&tasks_core::Process| {
        looks.iter().filter(|look| look.on_disk.contains(&it.pid)).count() > looks.len() / 2
    };
    let busiest = processes.iter().max_by_key(|it| it.cpu_percent)?;
    let percent = busiest.cpu_percent.unwrap_or(0);
    // On a loaded machine, a process that always wants a core gets little of one.
    let always_runs = !looks.is_empty() && looks.iter().all(|look| !look.running.is_empty());
    let mut activity = Activity::default();
    (activity.state, activity.process) = match processes.iter().find(is_on_disk) {
        Some(process) if percent < 2 * BUSY_PERCENT => (ActivityState::Disk, process.clone()),
        _ if percent >= BUSY_PERCENT || always_runs => (ActivityState::Busy, busiest.clone()),
        _ => return None,
    };
    Some(activity)
}

/// The activity of a tree that mostly waits. It may be awake just now, as a loop is between sleeps.
fn waiting(members: &dyn Fn() -> Vec<Process>, asks: bool) -> Option<Activity> {
    let mut tries = 1..=10;
    loop {
        let members = members();
        let (wait, member) = foremost(&members, asks)?;
        if matches!(wait, Wait::Runs | Wait::Child) && tries.next().is_some() {
            sleep(Duration::from_millis(3));
            continue;
        }
        let mut activity = wait.into_activity();
        activity.process = tasks_core::Process::new(member.pid, &member.name);
        return Some(activity);
    }
}

/// The first process and those that use the most, in their order.
fn largest(processes: Vec<tasks_core::Process>) -> Vec<tasks_core::Process> {
    let mut ranked: Vec<_> = processes.into_iter().enumerate().collect();
    ranked.sort_by_key(|(place, it)| (*place > 0, Reverse((it.cpu_percent, it.memory_bytes))));
    ranked.truncate(MAX_LISTED);
    ranked.sort_by_key(|(place, _)| *place);
    ranked.into_iter().map(|(_, process)| process).collect()
}
