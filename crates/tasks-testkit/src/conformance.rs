//! What a backend gives the conformance suite, and the macro that lists its cases.

use tasks_core::{Limits, Operator, Producers, Registry};

/// A fresh, empty store for one case of [`conformance!`](crate::conformance).
pub trait Backend: Sized + Send + Sync + 'static {
    /// The registry under test.
    type Registry: Registry + Operator;

    /// Makes the store. Dropping `Self` removes it.
    fn create() -> impl Future<Output = Self>;

    /// Opens a registry on the store, as one more process would. It runs its own tasks, and on a
    /// durable backend it sees those of the others.
    fn open(&self, producers: Producers, limits: Limits) -> impl Future<Output = Self::Registry>;
}

/// Expands to one `#[test]` for each invariant of [`Registry`](tasks_core::Registry).
///
/// It takes a type that implements [`Backend`]. Attributes before the type, such as
/// `#[ignore = "needs a server"]`, go on every test.
///
/// ```text
/// tasks_testkit::conformance!(MyBackend);
/// ```
#[macro_export]
macro_rules! conformance {
    ($(#[$attribute:meta])* $backend:ty) => {
        $crate::conformance! { @modules [$(#[$attribute])*] $backend;
            fence {
                another_owners_id_looks_unknown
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
                a_sandbox_reaches_a_task_and_its_children_or_the_start_is_refused
            }
            outcome {
                an_outcome_follows_all_output
                the_first_outcome_wins
                an_error_or_a_panic_fails_one_task
                a_producer_that_ignores_a_stop_is_aborted
                an_early_finish_stays_live_and_takes_stops
                a_deadline_fails_the_task
                a_deadline_does_not_run_while_paused
                a_guard_cancels_when_dropped
            }
            reading {
                readers_do_not_disturb_each_other
                a_commit_moves_the_read_position
                bytes_dropped_by_the_cap_are_reported
                a_reported_match_is_skipped
                a_search_starts_at_the_last_input_and_skips_its_echo
                a_reader_is_woken_by_output
                a_port_counts_only_if_it_is_new
                changes_stream_to_the_end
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
                dropped_waits_lose_nothing
                concurrent_claims_never_double
            }
            loops {
                a_repeating_watch_counts_each_line_once
                a_repeating_watch_rests_until_it_is_attended
                a_successor_can_wait_for_readiness
                a_restart_replaces_a_task_in_silence
                a_refused_restart_leaves_the_task_running
                a_queue_runs_every_owners_tasks_in_order
                a_queue_never_runs_more_than_its_slots
                a_subagents_tasks_share_its_turn
            }
            closing {
                close_cancels_one_owner_and_keeps_history
                close_can_wait_and_refuses_starts_meanwhile
                a_parents_end_stops_its_children
                shutdown_stops_only_its_own_tasks
                dropping_the_registry_stops_its_tasks
                a_crash_never_reruns_a_task
                a_resumable_task_goes_on_only_in_a_durable_store
            }
            bounds {
                an_owner_keeps_only_its_latest_tasks
                absent_owners_tasks_are_collected
                a_long_overview_has_each_task_once_while_tasks_end
                events_input_and_patterns_are_bounded
                a_stop_overtakes_a_flood
            }
        }
    };
    (@modules $attributes:tt $backend:ty; $($module:ident { $($case:ident)* })*) => {
        $($($crate::conformance! { @case $attributes $backend; $module $case })*)*
    };
    (@case [$($attribute:tt)*] $backend:ty; $module:ident $case:ident) => {
        #[test]
        $($attribute)*
        fn $case() {
            $crate::cases::run::<$backend>($crate::cases::$module::$case);
        }
    };
}
