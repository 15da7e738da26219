//! Timers under paused time, seen from the runner's side.

use std::{sync::Mutex, time::SystemTime};

use serde_json::Value;
use tasks_core::{
    Capabilities, Claim, Close, Control, Delivery, ErrorKind, Input, ListQuery, Observation,
    Observe, Owner, Page, Receipt, Registry, Snapshot, Stop, TaskId, TaskSpec, Tasks,
    backend::{Controller, Job, Link, Report},
};
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep},
};

use super::*;

const MINUTE: Duration = Duration::from_secs(60);
/// On the hour.
const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// A machine whose wall clock follows paused time, and jumps when it is suspended.
struct Machine {
    booted: Instant,
    suspended: Arc<Mutex<Duration>>,
}

struct Running {
    controller: Controller,
    reported: Arc<Mutex<Reported>>,
    outcome: JoinHandle<Outcome>,
}

#[derive(Default)]
struct Reported {
    output: Vec<u8>,
    ticks: usize,
    checkpoint: Option<Value>,
}

impl Machine {
    fn new() -> Self {
        Self { booted: Instant::now(), suspended: Arc::default() }
    }

    fn suspend(&self, time: Duration) {
        *self.suspended.lock().unwrap() += time;
    }

    fn start(&self, timer: Timer) -> Running {
        self.resume(timer, Status::Working, None)
    }

    fn resume(&self, timer: Timer, status: Status, saved: Option<Value>) -> Running {
        let (booted, suspended) = (self.booted, Arc::clone(&self.suspended));
        let clock = Arc::new(move || START + booted.elapsed() + *suspended.lock().unwrap());
        let id = TaskId::new(&Kind::TIMER, 0);
        let mut task = Snapshot::new(id, Kind::TIMER, "owner".into(), in_minutes(0));
        (task.status, task.started_at) = (status, Some(in_minutes(0)));
        let Link { cx, mut reports, controller, .. } =
            Link::new(task, Tasks::new(Arc::new(NoRegistry), "child"), saved);
        let reported = Arc::<Mutex<Reported>>::default();
        let record = Arc::clone(&reported);
        tokio::spawn(async move {
            while let Some(report) = reports.recv().await {
                let mut reported = record.lock().unwrap();
                match report {
                    Report::Output(bytes) => reported.output.extend(bytes),
                    Report::Tick(_) => reported.ticks += 1,
                    Report::Checkpoint(state) => reported.checkpoint = Some(state),
                    Report::Accepted(accepted) => accepted.confirm(),
                    _ => {}
                }
            }
        });
        let run = async move { TimerProducer { clock }.run(timer, cx).await.unwrap() };
        Running { controller, reported, outcome: tokio::spawn(run) }
    }
}

impl Running {
    async fn signal(&self, signal: Signal) {
        self.controller.request(Action::Signal(signal)).await.unwrap();
    }

    async fn ticks_after(&self, time: Duration) -> usize {
        sleep(time + Duration::from_millis(10)).await;
        self.reported.lock().unwrap().ticks
    }

    /// How many more seconds it takes to complete.
    async fn seconds_left(&mut self) -> u64 {
        let began = Instant::now();
        assert!((&mut self.outcome).await.unwrap().success);
        began.elapsed().as_secs_f64().round() as u64
    }

    async fn crash(self) -> Option<Value> {
        self.ticks_after(Duration::ZERO).await;
        self.outcome.abort();
        self.reported.lock().unwrap().checkpoint.take()
    }
}

fn in_minutes(minutes: u32) -> SystemTime {
    (START + minutes * MINUTE).try_into().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_delay_completes_with_its_message_as_output() {
    let mut timer = Machine::new().start(Timer::delay(10 * MINUTE).message("check the deploy"));
    assert_eq!(timer.seconds_left().await, 600);
    assert_eq!(timer.ticks_after(MINUTE).await, 0);
    assert_eq!(timer.reported.lock().unwrap().output, b"check the deploy\n");
}

#[tokio::test(start_paused = true)]
async fn a_repeating_timer_ticks_until_it_is_stopped() {
    for timer in [Timer::every(MINUTE), Timer::cron("* * * * *")] {
        let timer = Machine::new().start(timer);
        assert_eq!(timer.ticks_after(MINUTE / 2).await, 0);
        assert_eq!(timer.ticks_after(3 * MINUTE).await, 3);
        timer.controller.stop(Stop::new(Duration::ZERO));
        assert_eq!(timer.outcome.await.unwrap(), Outcome::stopped());
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_takes_effect_while_a_report_waits_for_the_backend() {
    let task = Snapshot::new(TaskId::new(&Kind::TIMER, 0), Kind::TIMER, "me".into(), in_minutes(0));
    let Link { cx, reports: _unread, controller, .. } =
        Link::new(task, Tasks::new(Arc::new(NoRegistry), "child"), None);
    while tokio::time::timeout(MINUTE, cx.note("fills the queue")).await.is_ok() {}
    let run = tokio::spawn(async { TimerProducer::new().run(Timer::every(MINUTE), cx).await });
    sleep(MINUTE).await;
    controller.stop(Stop::new(Duration::ZERO));
    let outcome = tokio::time::timeout(MINUTE, run).await.unwrap();
    assert_eq!(outcome.unwrap().unwrap(), Outcome::stopped());
}

#[tokio::test(start_paused = true)]
async fn what_fell_due_while_the_machine_slept_fires_once() {
    let machine = Machine::new();
    let once = machine.start(Timer::at(in_minutes(60)));
    let repeating = machine.start(Timer::every(10 * MINUTE));
    sleep(MINUTE).await;
    machine.suspend(600 * MINUTE);
    assert_eq!(repeating.ticks_after(MAX_SLEEP).await, 1);
    assert!(once.outcome.is_finished());
    assert_eq!(repeating.ticks_after(8 * MINUTE).await, 1);
    assert_eq!(repeating.ticks_after(MINUTE).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_pause_holds_up_a_delay_but_does_not_move_a_set_time() {
    for (timer, left) in [(Timer::delay(3 * MINUTE), 120), (Timer::at(in_minutes(3)), 0)] {
        let mut timer = Machine::new().start(timer);
        sleep(MINUTE).await;
        timer.signal(Signal::Stop).await;
        sleep(60 * MINUTE).await;
        assert!(!timer.outcome.is_finished());
        timer.signal(Signal::Cont).await;
        assert_eq!(timer.seconds_left().await, left);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_restart_only_what_is_overdue_fires_and_only_once() {
    for (away, ticks) in [(Duration::ZERO, 0), (100 * MINUTE, 1)] {
        let machine = Machine::new();
        let first = machine.start(Timer::every(10 * MINUTE));
        assert_eq!(first.ticks_after(25 * MINUTE).await, 2);
        let saved = first.crash().await;
        sleep(away).await;
        let second = machine.resume(Timer::every(10 * MINUTE), Status::Working, saved);
        assert_eq!(second.ticks_after(MINUTE).await, ticks);
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_checkpoint_it_counts_from_its_first_start() {
    let machine = Machine::new();
    sleep(4 * MINUTE).await;
    assert_eq!(machine.start(Timer::delay(5 * MINUTE)).seconds_left().await, 60);
}

#[tokio::test(start_paused = true)]
async fn a_paused_timer_is_still_paused_after_a_restart() {
    let machine = Machine::new();
    let first = machine.start(Timer::delay(3 * MINUTE));
    sleep(MINUTE).await;
    first.signal(Signal::Stop).await;
    let mut second = machine.resume(Timer::delay(3 * MINUTE), Status::Paused, first.crash().await);
    sleep(60 * MINUTE).await;
    second.signal(Signal::Cont).await;
    assert_eq!(second.seconds_left().await, 120);
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_of_the_first_release_still_resumes() {
    let saved = json!({ "due": "2027-01-15T08:02:00Z", "paused_since": null });
    let mut timer = Machine::new().resume(Timer::delay(MINUTE), Status::Working, Some(saved));
    assert_eq!(timer.seconds_left().await, 120);
}

#[tokio::test(start_paused = true)]
async fn input_and_other_signals_are_refused() {
    let mut timer = Machine::new().start(Timer::delay(MINUTE));
    for action in [Action::Input(Input::line("hi")), Action::Signal(Signal::Int)] {
        let refusal = timer.controller.request(action).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Unsupported);
    }
    assert_eq!(timer.seconds_left().await, 60);
}

/// A context needs a registry for its child tasks, and a timer starts none.
struct NoRegistry;

#[async_trait]
#[rustfmt::skip]
impl Registry for NoRegistry {
    async fn start(&self, _: &Owner, _: TaskSpec) -> Result<Snapshot> { unreachable!() }
    async fn adopt(&self, _: &Owner, _: TaskSpec, _: Job) -> Result<Snapshot> { unreachable!() }
    async fn list(&self, _: &Owner, _: ListQuery) -> Result<Page> { unreachable!() }
    async fn observe(&self, _: &Owner, _: &TaskId, _: Observe) -> Result<Observation> { unreachable!() }
    async fn control(&self, _: &Owner, _: &TaskId, _: Control) -> Result<Snapshot> { unreachable!() }
    async fn claim(&self, _: &Owner, _: Claim) -> Result<Delivery> { unreachable!() }
    async fn commit(&self, _: &Owner, _: Receipt) -> Result<()> { unreachable!() }
    async fn release(&self, _: &Owner, _: Receipt) -> Result<()> { unreachable!() }
    async fn close(&self, _: &Owner, _: Close) -> Result<()> { unreachable!() }
    async fn shutdown(&self) -> Result<()> { unreachable!() }
    fn capabilities(&self) -> Capabilities { unreachable!() }
}
