//! The subagents that `[agents.NAME]` tables name.

use anyhow::Result;
use tasks_bash::BashProducer;
use tasks_core::Producers;
use tasks_subagent::{AcpAgent, SubagentProducer};
use tool_tasks::DenyAll;

use crate::settings::Settings;

/// Nobody is there to ask, so an agent's requests for permission are refused unless its table
/// allows them.
pub(super) fn add(
    producers: Producers,
    bash: BashProducer,
    settings: &Settings,
) -> Result<Producers> {
    if settings.agents.is_empty() {
        return Ok(producers);
    }
    let mut agents =
        SubagentProducer::new(DenyAll).tool_settings(settings.tools.clone()).folders(bash);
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
        agents = agents.agent(name, agent);
    }
    Ok(producers.with(agents)?)
}
