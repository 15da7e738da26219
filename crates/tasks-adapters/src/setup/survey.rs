//! What is installed in a host, and so by which routes a notice can reach its model.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    Scope, Target,
    config::{Part, Role, Standing},
};
use crate::{
    Host, adapter::NO_SUCH_ROUTE, hook::Moment, places::Places, state::Records, unavailable,
};

/// How a host stands, for the user and in the current folder.
#[derive(Debug)]
#[non_exhaustive]
pub struct Survey {
    /// What is there of what setup installs.
    pub parts: Vec<InstalledPart>,
    /// Each route to the model, described, and why it is off if it is.
    pub routes: Vec<(&'static str, Option<&'static str>)>,
    /// How many servers run under this host now.
    pub servers: usize,
    /// How many of those promise their model a wake.
    pub waking_servers: usize,
    /// The PATHs of those servers, each once.
    pub server_paths: BTreeSet<String>,
}

/// One thing that setup has installed.
#[derive(Debug)]
#[non_exhaustive]
pub struct InstalledPart {
    /// What it is: `server`, `hooks` or `plugin`.
    pub what: &'static str,
    /// Its file.
    pub path: PathBuf,
    /// Whether it is the project's, and not the user's.
    pub in_project: bool,
    /// How it stands.
    pub standing: Standing,
}

impl Survey {
    /// Reads the host's files, and the records of servers in `state_folder`.
    pub fn of(host: Host, state_folder: &Path) -> tasks_core::Result<Self> {
        let places = Places::here().map_err(unavailable)?;
        let found = Found::read(host, &places, |_| true).map_err(unavailable)?;
        let server = found.lacks(|role| role == Role::Server, "the server is not set up");
        let hooks = found.hooks_obstacle(host, &places);
        let hook = |moment| {
            if host.0.reaches_model(moment) { server.or(hooks) } else { Some(NO_SUCH_ROUTE) }
        };
        let routes = vec![
            ("with a task tool's result", server),
            ("after any other tool", hook(Moment::Step)),
            ("with the user's message", hook(Moment::Prompt)),
            ("at the end of a turn", hook(Moment::TurnEnd)),
            ("waking an idle model", host.0.wake_obstacle(&places, hooks).or(server)),
        ];

        // In the home folder, the project's files are the user's.
        let mut listed = HashSet::new();
        let parts = (found.0.into_iter())
            .filter(|(_, _, standing)| *standing != Standing::Absent)
            .filter(|(_, part, _)| listed.insert((part.path.clone(), part.role())))
            .map(|(scope, part, standing)| InstalledPart {
                what: part.role().as_str(),
                path: part.path,
                in_project: scope == Scope::Project,
                standing,
            });
        let mut records = Records::load(state_folder).servers;
        records.retain(|record| record.host_name() == Some(host.name()));
        let waking_servers = records.iter().filter(|record| record.wakes).count();
        let server_paths = records.iter().filter_map(|it| it.search_path.clone()).collect();
        Ok(Self {
            parts: parts.collect(),
            routes,
            servers: records.len(),
            waking_servers,
            server_paths,
        })
    }
}

/// Whether the host runs our hooks. It reads no more files than that takes.
pub(crate) fn hooks_run(host: Host, places: &Places) -> bool {
    Found::read(host, places, |role| role != Role::Server)
        .is_ok_and(|found| found.hooks_obstacle(host, places).is_none())
}

/// A host's parts, for the user and for the project, each as it stands.
struct Found(Vec<(Scope, Part, Standing)>);

impl Found {
    fn read(host: Host, places: &Places, wanted: fn(Role) -> bool) -> Result<Self> {
        let mut parts = Vec::new();
        for scope in [Scope::User, Scope::Project] {
            let target = Target::new(host, scope, places.clone())?;
            for part in host.0.parts(&target).into_iter().filter(|it| wanted(it.role())) {
                let standing = part.standing();
                parts.push((scope, part, standing));
            }
        }
        Ok(Self(parts))
    }

    fn hooks_obstacle(&self, host: Host, places: &Places) -> Option<&'static str> {
        let missing = self.lacks(|role| role != Role::Server, "the hooks are not set up");
        missing.or_else(|| host.0.hooks_obstacle(places))
    }

    /// `reason`, unless some scope has all of its parts in these roles.
    fn lacks(&self, wanted: fn(Role) -> bool, reason: &'static str) -> Option<&'static str> {
        let complete = |scope| {
            let mut parts = self.0.iter().filter(|it| it.0 == scope && wanted(it.1.role()));
            parts.all(|(_, _, standing)| standing.works())
        };
        (!complete(Scope::User) && !complete(Scope::Project)).then_some(reason)
    }
}
