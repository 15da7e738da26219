//! What is installed in a host, and so by which routes a notice can reach its model.

use anyhow::Result;

use super::{
    HostName, Moment, Places, Scope, Target, Waking,
    config::{Part, Role, Standing},
    find_program,
};

/// A host's installed parts, for the user and for the project.
pub(crate) struct Routes {
    name: HostName,
    places: Places,
    pub(crate) parts: Vec<(Scope, Part, Standing)>,
}

/// A route is live, or this is why not.
type Route = Result<(), &'static str>;

impl Routes {
    pub(crate) fn survey(name: HostName, places: &Places) -> Result<Self> {
        Self::survey_where(name, places, |_| true)
    }

    /// Whether the host runs our hooks. It reads no more files than that takes.
    pub(super) fn hooks_run(name: HostName, places: &Places) -> bool {
        Self::survey_where(name, places, |role| role != Role::Server)
            .is_ok_and(|routes| routes.hooks().is_ok())
    }

    fn survey_where(name: HostName, places: &Places, wanted: fn(Role) -> bool) -> Result<Self> {
        let mut parts = Vec::new();
        for scope in [Scope::User, Scope::Project] {
            let target = Target::new(name, scope, places.clone())?;
            for part in name.host().parts(&target).into_iter().filter(|it| wanted(it.role())) {
                let standing = part.standing();
                parts.push((scope, part, standing));
            }
        }
        Ok(Self { name, places: places.clone(), parts })
    }

    /// Each route, described, with whether it is live.
    pub(crate) fn table(&self) -> [(&'static str, Route); 5] {
        let host = self.name.host();
        let server = self.installed(|role| role == Role::Server, "the server is not set up");
        let hook = |moment| match host.hears(moment) {
            true => server.and_then(|()| self.hooks()),
            false => Err("the host has no such route"),
        };
        let idle = match host.waking() {
            None => Err("the host has no such route"),
            Some(Waking::Queue) => {
                server.and(find_program("codex").map(drop).ok_or("codex is not on the PATH"))
            }
            Some(Waking::Hook | Waking::Plugin(_)) => hook(Moment::TurnEnd),
        };
        [
            ("with a task tool's result", server),
            ("after any other tool", hook(Moment::Step)),
            ("with the user's message", hook(Moment::Prompt)),
            ("at the end of a turn", hook(Moment::TurnEnd)),
            ("waking an idle model", idle),
        ]
    }

    fn hooks(&self) -> Route {
        self.installed(|role| role != Role::Server, "the hooks are not set up")?;
        self.name.host().hooks_obstacle(&self.places).map_or(Ok(()), Err)
    }

    /// Whether some scope has all of its parts in these roles.
    fn installed(&self, wanted: fn(Role) -> bool, otherwise: &'static str) -> Route {
        let complete = |scope| {
            let mut parts = self.parts.iter().filter(|it| it.0 == scope && wanted(it.1.role()));
            parts.all(|(_, _, standing)| *standing == Standing::Installed)
        };
        if complete(Scope::User) || complete(Scope::Project) { Ok(()) } else { Err(otherwise) }
    }
}
