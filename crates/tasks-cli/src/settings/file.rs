//! Reading `config.toml`. An error names its line but never quotes it, since it may hold a token.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{ErrorKind, Read},
    path::Path,
};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use regex::Regex;
use serde::de::DeserializeOwned;
use tasks_core::Queue;
use toml::{
    Spanned,
    de::{DeTable, DeValue, ValueDeserializer},
};

use super::{KEYS, Settings, keys::Key, queues::QueueTable, tokens};

const TABLES: [&str; 4] = ["agents", "servers", "queues", "http_tokens"];
const MAX_BYTES: usize = 4 << 20;

/// The offset of a mistake in the file, and what it is.
struct Mistake(usize, String);

/// The text of the file. Unless it is `required`, a missing file counts as an empty one.
pub(super) fn read(path: &Path, required: bool) -> Result<String> {
    let context = || format!("cannot read the settings in {}", path.display());
    let mut bytes = Vec::new();
    let limit = MAX_BYTES as u64 + 1;
    if let Err(error) = File::open(path).and_then(|it| it.take(limit).read_to_end(&mut bytes)) {
        let is_missing = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        if is_missing
            && let Some(link) = path.ancestors().find(|it| it.is_symlink() && !it.exists())
        {
            let (link, target) = (link.display(), link.read_link().unwrap_or_default());
            let advice = "restore that, or remove the link";
            bail!("{}: {link} is a link to {target:?}, which is missing; {advice}", context());
        } else if required || !is_missing {
            return Err(error).with_context(context);
        }
    }
    ensure!(bytes.len() <= MAX_BYTES, "{}: the file is over {} MiB", context(), MAX_BYTES >> 20);
    String::from_utf8(bytes).map_err(|error| {
        let cause = "this is not UTF-8; save the file as UTF-8".into();
        Mistake(error.utf8_error().valid_up_to(), cause).into_error(path, error.as_bytes())
    })
}

/// Applies all that is right in the file's text, and gives an error for each entry that is not.
pub(super) fn apply(text: &str, settings: &mut Settings) -> Vec<Error> {
    let home = settings.home.clone();
    let mut mistakes: Vec<_> = match DeTable::parse(text) {
        Ok(table) => {
            let entries = table.into_inner().into_iter();
            let apply = |(name, value): (Spanned<_>, _)| {
                apply_entry(text, name.span().start, &name.to_string(), value, settings).err()
            };
            entries.filter_map(apply).collect()
        }
        Err(error) => {
            let at = error.span().unwrap_or_default().start;
            vec![Mistake(at, format!("{}{}", error.message(), lookalike_hint(text, at)))]
        }
    };
    // A relative folder must not depend on where the command happens to be run.
    if settings.home != home && !settings.home.starts_with("~") {
        settings.home = settings.config_path.with_file_name("").join(&settings.home);
    }
    mistakes.sort_by_key(|mistake| mistake.0);
    mistakes.into_iter().map(|it| it.into_error(&settings.config_path, text.as_bytes())).collect()
}

fn apply_entry(
    text: &str,
    at: usize,
    name: &str,
    value: Spanned<DeValue<'_>>,
    settings: &mut Settings,
) -> Result<(), Mistake> {
    if TABLES.contains(&name) {
        refuse_misplaced_settings(text, &[name], value.get_ref())?;
    }
    match name {
        "agents" => settings.agents = entries(name, value)?,
        "servers" => settings.servers = entries(name, value)?,
        "queues" => settings.limits.queues = queues(value)?,
        "http_tokens" => {
            let hint = "write [http_tokens], and under it lines such as alice = \"her token\"";
            let tokens = entries(name, value).map_err(|Mistake(at, _)| Mistake(at, hint.into()));
            settings.http_tokens = tokens?;
        }
        _ => set(name, value.get_ref(), settings).map_err(|e| Mistake(at, format!("{e:#}")))?,
    }
    Ok(())
}

fn set(name: &str, value: &DeValue<'_>, settings: &mut Settings) -> Result<()> {
    let Some(key) = Key::named(name) else {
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

/// In TOML, every line below a `[table]` belongs to that table. So a setting that is added at the
/// end of the file would become a token, an agent's variable or an unknown field.
fn refuse_misplaced_settings(
    text: &str,
    path: &[&str],
    table: &DeValue<'_>,
) -> Result<(), Mistake> {
    // An entry between braces was put there on purpose.
    let is_inline = |value: &Spanned<_>| text.as_bytes().get(value.span().start) == Some(&b'{');
    for (name, value) in table.as_table().into_iter().flatten() {
        let (at, name) = (name.span().start, name.get_ref().as_ref());
        let (setting, or_else) = match path {
            ["http_tokens"] => {
                let key = Key::named(&name.to_ascii_lowercase().replace('-', "_"));
                let token = value.get_ref().as_str();
                let key = key.filter(|key| !token.is_some_and(|it| tokens::is_token(key, it)));
                (key, ", or if it names a principal, give it a long random token")
            }
            [_, _, "env"] => (Key::named(name), ", or if it is a variable, write env = { ... }"),
            _ => (Key::named(name).filter(|_| !value.get_ref().is_table()), ""),
        };
        // `env.log = "x"` names its table, so it is no accident. For a token, take no such risk.
        if setting.is_some() && (starts_line(text, at) || path == ["http_tokens"]) {
            let table = path.join(".");
            let advice = format!("move it to the top of the file, above every [table]{or_else}");
            let cause = format!("{name} is a setting, but here it is part of [{table}]; {advice}");
            return Err(Mistake(at, cause));
        } else if !is_inline(value) {
            refuse_misplaced_settings(text, &[path, &[name]].concat(), value.get_ref())?;
        }
    }
    Ok(())
}

/// The queues in the order of the file, since the first that matches takes a command.
fn queues(value: Spanned<DeValue<'_>>) -> Result<Vec<Queue>, Mistake> {
    let names = value.get_ref().as_table().into_iter().flat_map(|table| table.keys());
    let places: BTreeMap<_, _> = names.map(|name| (name.span().start, name.to_string())).collect();
    let (mut tables, mut queues) = (entries::<QueueTable>("queues", value)?, Vec::<Queue>::new());
    for (at, name) in places {
        let Some(table) = tables.remove(&name) else { continue };
        let queue = table.named(&name).map_err(|error| Mistake(at, error.to_string()))?;
        if queues.iter().any(|other| other.name == queue.name) {
            return Err(Mistake(at, format!("the queue {} is set twice; keep one", queue.name)));
        }
        queues.push(queue);
    }
    Ok(queues)
}

/// Reads each entry of a table by itself, so that an error names the entry.
fn entries<T: DeserializeOwned>(
    table: &str,
    value: Spanned<DeValue<'_>>,
) -> Result<BTreeMap<String, T>, Mistake> {
    let at = value.span().start;
    let DeValue::Table(entries) = value.into_inner() else {
        return Err(Mistake(at, format!("{table} must be a table, such as [{table}.NAME]")));
    };
    let entries = entries.into_iter().map(|(name, value)| {
        let entry = T::deserialize(ValueDeserializer::from(value)).map_err(|error| {
            let at = error.span().unwrap_or(name.span()).start;
            Mistake(at, format!("{table}.{name}: {}", without_values(error.message())))
        })?;
        Ok((name.to_string(), entry))
    });
    entries.collect()
}

/// serde quotes a string or a number of the wrong type, and that may be a secret.
fn without_values(message: &str) -> String {
    let value = Regex::new(r#"(?s) ".*"| `-?[0-9][^`]*`"#).expect("the pattern is valid");
    value.replace(message, "").into_owned()
}

/// Text that was pasted from a web page may hold characters that only look right.
fn lookalike_hint(text: &str, at: usize) -> &'static str {
    match text[line_start(text, at)..].lines().next().unwrap_or_default() {
        line if line.contains('\u{a0}') => "; the line has a no-break space, so retype its spaces",
        line if line.contains(['“', '”', '‘', '’']) => "; use straight quotes",
        _ => "",
    }
}

fn line_start(text: &str, at: usize) -> usize {
    text[..text.floor_char_boundary(at)].rfind('\n').map_or(0, |end| end + 1)
}

fn starts_line(text: &str, at: usize) -> bool {
    text.get(line_start(text, at)..at).is_some_and(|before| before.trim().is_empty())
}

impl Mistake {
    fn into_error(self, path: &Path, text: &[u8]) -> Error {
        let line = 1 + text.iter().take(self.0).filter(|&&byte| byte == b'\n').count();
        anyhow!("{}, line {line}: {}", path.display(), self.1)
    }
}
