//! A reference host: a chat whose agent is woken by its background tasks.
//!
//! This file builds the runtime and holds the idle loop. Read `chat.rs` next.
#![forbid(unsafe_code)]

mod chat;
mod console;
mod model;
mod subagent;

use std::{env, sync::Arc, time::Duration};

use anyhow::Result;
use clap::Parser;
use tasks_core::Limits;
use tasks_runtime::{Runtime, tasks_bash::BashProducer};
use tokio::sync::mpsc;
use tool_tasks::{AllowAll, Approval, Inbox, Settings};

use crate::{chat::Chat, console::Console, model::Model};

const ROLE: &str = "You are a helpful assistant in a terminal.";

/// Chat with an agent that runs commands, timers and subagents in the background.
///
/// Ctrl-C ends the agent's turn. Ctrl-D stops its tasks and leaves.
#[derive(Parser)]
struct Args {
    /// The model, as genai names it. Its key is read from the provider's usual variable
    model: String,
    /// Send requests here in place of the provider's address
    #[arg(long)]
    url: Option<String>,
    /// Run everything without asking
    #[arg(long)]
    yes: bool,
    /// Notices this close together cost one turn
    #[arg(long, default_value_t = 100)]
    batch_ms: u64,
    /// The wake budget regains one wake in this time
    #[arg(long, default_value_t = 60_000)]
    wake_refill_ms: u64,
    /// Forget the older half of a transcript of more messages than this
    #[arg(long, default_value_t = 400)]
    max_messages: usize,
}

fn main() -> Result<()> {
    // This program is also the supervisor that contains each command's process tree.
    tasks_runtime::init();
    let args = Args::parse();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(host(args))
}

async fn host(args: Args) -> Result<()> {
    let model = Model::new(args.model, args.url)?;
    let (console, editor) = console::open()?;
    let approval: Arc<dyn Approval> =
        if args.yes { Arc::new(AllowAll) } else { Arc::new(console.clone()) };
    let mut settings = Settings::default();
    settings.batch = Duration::from_millis(args.batch_ms);
    let mut limits = Limits::default();
    limits.wake_refill = Duration::from_millis(args.wake_refill_ms);

    // Keep the models' API keys from commands.
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let keys = names.filter(|name| name.ends_with("_API_KEY"));
    let bash = keys.fold(BashProducer::new(), BashProducer::remove_env);
    let helper = model.clone();
    let builder = Runtime::builder(approval).bash(bash).limits(limits).tool_settings(settings);
    let runtime = builder.wakes().subagents(|all| all.agent("helper", helper)).open().await?;
    let tools = runtime.tools("chat");

    let inbox = tools.inbox();
    let chat = Chat::new(model, tools, ROLE, console.clone());
    let (typed, lines) = mpsc::channel(64);
    let result = tokio::select! {
        result = editor.run(inbox.clone(), typed) => result,
        result = converse(chat, inbox, lines, console, args.max_messages) => result,
    };
    runtime.shutdown().await?;
    result
}

/// Takes a turn whenever the user speaks or a task has something to report.
async fn converse(
    mut chat: Chat,
    inbox: Inbox,
    mut lines: mpsc::Receiver<String>,
    console: Console,
    max_messages: usize,
) -> Result<()> {
    loop {
        tokio::select! {
            biased;
            Some(line) = lines.recv() => chat.record_user_message(&line).await?,
            // This returns at once for a notice that came while the last turn was closing.
            notices = inbox.wake(Duration::MAX) => match notices? {
                Some(notices) => chat.record_notices(notices).await?,
                None => continue,
            },
        }
        chat.compact(max_messages).await?;
        tokio::select! {
            result = chat.turn(|| lines.try_recv().ok()) => if let Err(error) = result {
                console.print(&format!("{error:#}"));
            },
            () = console.interrupt.notified() => console.print("Interrupted. Its tasks go on."),
        }
    }
}
