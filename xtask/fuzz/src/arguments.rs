//! Any arguments get a bounded result and no panic. The policy refuses everything, so nothing runs.
#![no_main]

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use serde_json::{Map, Value};
use tasks_core::{Producers, Tasks};
use tokio::runtime::{Builder, Runtime};
use tool_tasks::{Definition, DenyAll, Settings, Tools};

static HOST: LazyLock<(Runtime, Tools, Vec<Definition>)> = LazyLock::new(|| {
    let producers = Producers::new().with(tasks_bash::BashProducer::new()).unwrap();
    let producers = producers.with(tasks_timer::TimerProducer::new()).unwrap();
    let registry = Arc::new(tasks_local::LocalRegistry::new(producers).unwrap());
    let mut settings = Settings::default();
    settings.max_wait = Duration::ZERO;
    let tools = Tools::new(Tasks::new(registry, "fuzz"), DenyAll).with_settings(settings);
    let definitions = tools.definitions();
    (Builder::new_current_thread().enable_all().build().unwrap(), tools, definitions)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (runtime, tools, definitions) = &*HOST;
    let Some((&tool, lines)) = input.split_first() else { return };
    let tool = &definitions[usize::from(tool) % definitions.len()];
    let fields: Vec<_> = tool.schema["properties"].as_object().unwrap().keys().collect();

    // Each line is a byte that picks a field, or else `name=`, and then a value.
    let mut arguments = Map::new();
    for (&pick, rest) in lines.split(|&byte| byte == b'\n').filter_map(<[u8]>::split_first) {
        let rest = String::from_utf8_lossy(rest);
        let (name, text) = match rest.split_once('=') {
            Some(named) if pick > 200 => named,
            _ => (fields[usize::from(pick) % fields.len()].as_str(), &*rest),
        };
        arguments.insert(name.into(), serde_json::from_str(text).unwrap_or_else(|_| text.into()));
    }
    let result = runtime.block_on(tools.call(tool.name, Value::Object(arguments)));
    assert!(!result.text().is_empty() && result.text().len() < 8 << 10, "{}", result.text());
    assert!(!result.text().lines().any(|line| line.starts_with('<')), "{}", result.text());
});
