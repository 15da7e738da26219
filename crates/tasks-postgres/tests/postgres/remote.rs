//! The conformance suite once more, with every task on a worker.
//!
//! Left out are the cases that take a task to be running as soon as it is started or to end with
//! the registry that started it, one that counts what a lone collector removes, and the two
//! long ones.

use super::*;

struct Remote(String);

impl Backend for Remote {
    type Registry = PostgresRegistry;

    async fn create() -> Self {
        Self(SHARED.database())
    }

    async fn open(&self, producers: Producers, limits: Limits) -> PostgresRegistry {
        let builder = isolated;
        let builder = || builder(&self.0, producers.clone()).limits(limits.clone()).lease(NO_POLL);
        worker(builder(), 100).await;
        builder().open().await.unwrap()
    }
}

macro_rules! cases {
    ($($module:ident { $($case:ident)* })*) => {$($(
        #[test]
        #[ignore = "needs PostgreSQL"]
        fn $case() {
            tasks_testkit::cases::run::<Remote>(tasks_testkit::cases::$module::$case);
        }
    )*)*};
}

cases! {
    fence {
        lists_and_notices_stay_with_their_owner
        the_operator_sees_every_owner
    }
    start {
        a_refusal_starts_nothing
        the_limit_holds_under_concurrent_starts
        a_dropped_start_leaves_a_listed_task_or_none
        a_key_makes_a_retry_safe
        adopted_work_is_a_task_like_any_other
        a_successor_waits_for_its_predecessors
        a_failed_predecessor_cancels_the_chain
        subagents_have_a_depth_limit
    }
    outcome {
        an_outcome_follows_all_output
        the_first_outcome_wins
        an_error_or_a_panic_fails_one_task
        a_producer_that_ignores_a_stop_is_aborted
        an_early_finish_stays_live_and_takes_stops
        a_deadline_fails_the_task
    }
    reading {
        readers_do_not_disturb_each_other
        a_commit_moves_the_read_position
        bytes_dropped_by_the_cap_are_reported
        a_reported_match_is_skipped
        a_reader_is_woken_by_output
        a_port_counts_only_if_it_is_new
        live_tasks_are_listed_first
    }
    notices {
        a_notice_stays_until_it_is_committed
        a_lease_runs_out
        a_shown_outcome_is_not_delivered
        a_watch_fires_once
        a_question_is_told_once
        unread_ticks_merge
        policies_decide_what_wakes
        wakes_have_a_budget
        notices_over_the_limit_follow
    }
    closing {
        close_can_wait_and_refuses_starts_meanwhile
        a_parents_end_stops_its_children
    }
    bounds {
        an_owner_keeps_only_its_latest_tasks
        a_stop_overtakes_a_flood
    }
}
