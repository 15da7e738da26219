//! Reading `config.toml`. A fault names its line but never quotes it, since it may hold a token.

use std::{collections::BTreeMap, fs, io::ErrorKind, ops::Range};

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, ValueDeserializer},
};

use super::{KEYS, Settings};

const TABLES: [&str; 3] = ["agents", "servers", "http_tokens"];

/// What is wrong, and at which byte.
struct Fault(usize, String);

/// Applies the file at `settings.config_path`, which must exist only if it is `required`.
pub(super) fn read(settings: &mut Settings, required: bool) -> Result<()> {
    let path = settings.config_path.clone();
    let absent = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory);
    let bytes = match fs::read(&path) {
        Err(error) if absent(error.kind()) && !required => return Ok(()),
        read => read.with_context(|| format!("cannot read the settings in {}", path.display()))?,
    };
    let home = settings.home.clone();
    apply(&bytes, settings).map_err(|Fault(at, cause)| {
        let line = 1 + bytes.iter().take(at).filter(|&&byte| byte == b'\n').count();
        anyhow!("{}, line {line}: {cause}", path.display())
    })?;
    // A relative folder must not depend on where the command happens to be run.
    if settings.home != home && !settings.home.starts_with("~") {
        settings.home = path.with_file_name("").join(&settings.home);
    }
    Ok(())
}

fn apply(bytes: &[u8], settings: &mut Settings) -> Result<(), Fault> {
    let text = str::from_utf8(bytes).map_err(|error| {
        Fault(error.valid_up_to(), "this is not UTF-8; save the file as UTF-8".into())
    })?;
    let table = DeTable::parse(text).map_err(|error| {
        let Fault(at, cause) = located(&error, 0..0, "");
        Fault(at, cause + lookalikes(text, at))
    })?;
    for (name, value) in table.into_inner() {
        let (at, name) = (name.span().start, name.get_ref().as_ref());
        match name {
            "agents" => settings.agents = entries(name, value)?,
            "servers" => settings.servers = entries(name, value)?,
            "http_tokens" => {
                let hint = "write [http_tokens], and under it lines such as alice = \"her token\"";
                let tokens = entries(name, value).map_err(|Fault(at, _)| Fault(at, hint.into()));
                settings.http_tokens = tokens?;
            }
            _ => set(name, value.get_ref(), settings).map_err(|e| Fault(at, format!("{e:#}")))?,
        }
    }
    Ok(())
}

fn set(name: &str, value: &DeValue<'_>, settings: &mut Settings) -> Result<()> {
    let Some(key) = KEYS.iter().find(|key| key.name == name) else {
        let names = KEYS.iter().map(|key| key.name).chain(TABLES);
        let scored = names.map(|known| (strsim::jaro(known, &name.to_lowercase()), known));
        match scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(score, _)| *score > 0.8) {
            Some((_, known)) => bail!("unknown key {name:?}; did you mean {known}?"),
            None => bail!("unknown key {name:?}; `tasks settings` lists them"),
        }
    };
    let set = match value {
        DeValue::String(text) => key.set(settings, text),
        DeValue::Integer(number) if number.radix() == 10 => key.set(settings, number.as_str()),
        DeValue::Float(number) => key.set(settings, number.as_str()),
        DeValue::Array(items) => {
            let texts = items.iter().map(|item| item.get_ref().as_str().map(String::from));
            let texts = texts.collect::<Option<_>>().context("put each item in quotes");
            texts.and_then(|texts| (key.slot)(settings).set_list(texts))
        }
        _ => Err(anyhow!("it takes text in quotes or a decimal number")),
    };
    set.context(key.name)
}

/// Reads each entry of a table by itself, so that a fault names the entry.
fn entries<T: DeserializeOwned>(
    table: &str,
    value: Spanned<DeValue<'_>>,
) -> Result<BTreeMap<String, T>, Fault> {
    let at = value.span().start;
    let DeValue::Table(entries) = value.into_inner() else {
        return Err(Fault(at, format!("{table} must be a table, such as [{table}.NAME]")));
    };
    let entries = entries.into_iter().map(|(name, value)| {
        let entry = T::deserialize(ValueDeserializer::from(value));
        let fault = |error| located(&error, name.span(), &format!("{table}.{name}: "));
        Ok((name.to_string(), entry.map_err(fault)?))
    });
    entries.collect()
}

/// Text that was pasted from a web page may hold characters that only look right.
fn lookalikes(text: &str, at: usize) -> &'static str {
    let start = text[..text.floor_char_boundary(at)].rfind('\n').map_or(0, |end| end + 1);
    match text[start..].lines().next().unwrap_or_default() {
        line if line.contains('\u{a0}') => "; the line has a no-break space, so retype its spaces",
        line if line.contains(['“', '”', '‘', '’']) => "; use straight quotes",
        _ => "",
    }
}

fn located(error: &toml::de::Error, fallback: Range<usize>, prefix: &str) -> Fault {
    Fault(error.span().unwrap_or(fallback).start, format!("{prefix}{}", error.message()))
}
