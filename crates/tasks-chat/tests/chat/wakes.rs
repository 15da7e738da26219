//! An idle agent is woken by its tasks: at once, once, and within a budget.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::{gated, user::chat};

#[test]
fn an_idle_prompt_is_woken_with_its_half_typed_line_intact() {
    let (user, model) = chat(&["--yes"]);
    user.types("build it\r");
    model.asked().told("build it").start(gated("built"));
    model.asked().told("working").say("It is building.");
    user.sees("It is building.");
    user.types("and after th");
    user.sees_last("> and after th");

    user.touches("built");
    let wake = model.asked().told("completed").told("opened");
    assert!(wake.is_wake() && !wake.news().contains("and after"));
    wake.say("The build is done.");
    user.sees_last("The build is done.\n> and after th");

    user.types("at, test\r");
    assert_eq!(model.asked().news(), "and after that, test");
}

#[test]
fn eight_tasks_that_end_together_cost_one_turn() {
    let (user, model) = chat(&["--yes"]);
    user.types("go\r");
    let mut gate = gated("go");
    gate["notify"] = "never".into();
    model.asked().start(gate);
    let asked = model.asked();
    let gate = asked.task_id();
    // Timers, because on a busy machine eight processes do not end together.
    asked.call("start_task", (1..=8).map(|n| json!({ "delay_ms": n * 3, "after": [gate] })));
    model.asked().say("All eight wait.");
    user.sees("All eight wait.");

    user.touches("go");
    let wake = model.asked();
    assert_eq!(wake.news().matches(" completed").count(), 8, "{}", wake.news());
    wake.say("All eight ended.");
    user.sees("All eight ended.");
    user.types("thanks\r");
    assert_eq!(model.asked().news(), "thanks");
}

#[test]
fn a_task_that_restarts_itself_is_slowed_to_the_budget() {
    const REFILL: Duration = Duration::from_secs(2);
    let (user, model) = chat(&["--yes", "--wake-refill-ms", &REFILL.as_millis().to_string()]);
    let began = Instant::now();
    user.types("loop\r");
    let mut asked = model.asked();
    for round in 1..=6_u32 {
        asked.start(gated(&format!("round-{round}")));
        model.asked().say("Again.");
        user.touches(&format!("round-{round}"));
        asked = model.asked().told("completed");
        assert!(asked.is_wake());
        // The first three wakes are in the budget, and each later one waits for a refill.
        assert!(began.elapsed() >= REFILL * round.saturating_sub(3), "wake {round} was early");
    }
}

#[test]
fn a_notice_past_the_budget_rides_with_the_next_message() {
    let (user, model) = chat(&["--yes", "--wake-refill-ms", "3600000"]);
    user.types("loop\r");
    for round in ["1", "2", "3", "4"] {
        model.asked().start(gated(round));
        model.asked().say("Again.");
        user.touches(round);
    }
    assert!(model.asked_within(Duration::from_secs(2)).is_none(), "a fourth wake");
    user.types("still there?\r");
    let asked = model.asked().told("still there?");
    if asked.news().contains("completed") {
        return;
    }
    // On a slow machine the task outlasted the message, which refilled the budget.
    asked.say("Yes.");
    model.asked().told("completed");
}

#[test]
fn a_task_that_ends_as_the_turn_closes_still_wakes_it() {
    let flags = ["--yes", "--batch-ms", "0", "--wake-refill-ms", "1", "--max-messages", "4"];
    let (user, model) = chat(&flags);
    user.types("go\r");
    let (mut asked, mut wakes) = (model.asked(), 0);
    for round in 0..2_000 {
        // These delays straddle the one request that it takes to close the turn.
        asked.start(json!({ "delay_ms": 1 + round % 6 }));
        asked = model.asked();
        if !asked.news().contains(" completed") {
            asked.say("Waiting.");
            asked = model.asked();
            wakes += 1;
        }
        assert_eq!(asked.news().matches(" completed").count(), 1, "{}", asked.news());
    }
    assert!(wakes > 0, "no round reached the end of a turn");
}
