//! What is asked and set in a new session, before anything else uses it.
//!
//! Settings are made with statements and not with start-up options, which PgBouncer refuses.

use std::sync::Once;

use tasks_core::Result;
use tokio_postgres::{Client, types::Type};

use super::{environment::Environment, parameters::Parameters};
use crate::fault::Fault;

/// The variables from which libpq takes settings of the session.
const VARIABLES: [(&str, &str); 3] =
    [("PGDATESTYLE", "datestyle"), ("PGGEQO", "geqo"), ("PGTZ", "timezone")];

/// The last column is true in a session that `SET_UP` has been run in before.
const SURVEY: &str = "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool,
                             current_setting('tasks.set_up', true) IS NOT DISTINCT FROM 'yes'";
const SET_UP: &str = "SELECT set_config(name, value, false) FROM unnest($1, $2) AS _(name, value)
                      UNION ALL SELECT set_config('tasks.set_up', 'yes', false)";

/// The name of one of the server's settings, and its value.
pub(crate) type Setting = (&'static str, String);

/// The meaning of `target_session_attrs`.
#[derive(Clone, Copy)]
enum Wanted {
    Any,
    Primary,
    Writable,
}

pub(super) struct Setup {
    wanted: Wanted,
    from_variables: Vec<Setting>,
    pooler_warning: Once,
}

impl Setup {
    pub(super) fn new(parameters: &Parameters, environment: &Environment) -> Result<Self> {
        let words =
            [("any", Wanted::Any), ("primary", Wanted::Primary), ("read-write", Wanted::Writable)];
        let wanted = parameters.choice("target_session_attrs", &words)?.unwrap_or(Wanted::Any);
        let from_variables = VARIABLES.into_iter().filter_map(|(variable, name)| {
            let value = environment.variable(variable)?.to_string_lossy().into_owned();
            (!value.eq_ignore_ascii_case("default")).then_some((name, value))
        });
        Ok(Self { wanted, from_variables: from_variables.collect(), pooler_warning: Once::new() })
    }

    /// Makes the `settings`, and fails if this is not the kind of server that is wanted.
    pub(super) async fn apply(&self, client: &Client, settings: &[Setting]) -> Result<(), Fault> {
        let settings = self.from_variables.iter().chain(settings);
        let (names, values): (Vec<_>, Vec<_>) = settings.map(|(name, it)| (*name, it)).unzip();
        let arrays = [(&names as _, Type::TEXT_ARRAY), (&values as _, Type::TEXT_ARRAY)];
        // Both are sent at once, in this order.
        let (survey, _) = tokio::try_join!(
            biased;
            client.query_typed_one(SURVEY, &[]),
            client.query_typed(SET_UP, &arrays),
        )?;
        let (is_standby, is_read_only, is_shared): (bool, bool, bool) =
            (survey.try_get(0)?, survey.try_get(1)?, survey.try_get(2)?);
        if is_shared {
            self.pooler_warning.call_once(|| {
                tracing::warn!(
                    "a pooler shares the database's sessions between connections, which loses \
                     their settings and statements; set pool_mode = session, or connect directly"
                );
            });
        }
        let kind = match self.wanted {
            Wanted::Primary | Wanted::Writable if is_standby => "a standby",
            Wanted::Writable if is_read_only => "read-only",
            _ => return Ok(()),
        };
        Err(Fault::Temporary(format!("it is {kind}, which target_session_attrs rules out")))
    }
}
