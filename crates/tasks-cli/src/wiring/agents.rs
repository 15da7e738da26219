//! The subagents that `[agents.NAME]` tables name.

use tasks_bash::BashProducer;
use tasks_runtime::{Builder, tasks_subagent::AcpAgent};

use crate::settings::Settings;

pub(super) fn add(builder: Builder, bash: BashProducer, settings: &Settings) -> Builder {
    if settings.agents.is_empty() {
        return builder;
    }
    let mut agents = Vec::new();
    for (name, table) in &settings.agents {
        let mut agent = AcpAgent::new(super::bash(settings), &table.command)
            .args(&table.args)
            .allow_permissions(table.allow_permissions);
        agent = table.env.iter().fold(agent, |agent, (name, value)| agent.env(name, value));
        if let Some(limit) = table.startup_timeout {
            agent = agent.startup_timeout(limit);
        }
        if let Some(limit) = table.silence_timeout {
            agent = agent.silence_timeout(limit);
        }
        agents.push((name.clone(), agent));
    }
    builder.subagents(|producer| {
        agents.into_iter().fold(producer.folders(bash), |all, (name, agent)| all.agent(name, agent))
    })
}
