//! Reading a call's arguments as models really send them.

mod coerce;
mod kind;

use std::{str::FromStr, time::Duration};

use serde_json::{Map, Value};
use tasks_core::{Error, Field, Result};

use self::coerce::{coerce, is_unset};
use crate::text::one_line;

/// A call's arguments, under their fields' own names and in their fields' own types.
#[derive(Debug, Default)]
pub(crate) struct Arguments {
    values: Map<String, Value>,
    /// What was ignored or changed, for the result to say.
    pub(crate) notes: Vec<String>,
}

impl Arguments {
    pub(crate) fn read(fields: &[Field], given: Value) -> Result<Self> {
        let (mut arguments, mut unknown) = (Self::default(), Vec::new());
        let names: Vec<_> = fields
            .iter()
            .map(|field| (Field::fold(&field.name), field))
            .chain(
                fields.iter().flat_map(|it| it.aliases.iter().map(move |a| (Field::fold(a), it))),
            )
            .collect();
        for (key, value) in object(given)? {
            let spelling = Field::fold(&key);
            if let Some((_, field)) = names.iter().find(|(name, _)| *name == spelling) {
                arguments.set(field, &key, value)?;
            } else if let Some(meant) = in_milliseconds(fields, &spelling)
                && !is_unset(&value)
            {
                return Err(Error::invalid(format!(
                    "{} could be misread; use {meant}, in milliseconds",
                    one_line(&key, 40)
                )));
            } else {
                unknown.push(key);
            }
        }
        arguments.ignored("unknown", &unknown);
        Ok(arguments)
    }

    fn set(&mut self, field: &Field, key: &str, value: Value) -> Result<()> {
        let Some(value) = coerce(field, value)? else { return Ok(()) };
        match self.values.get(&field.name).filter(|earlier| !is_unset(earlier)) {
            None => drop(self.values.insert(field.name.clone(), value)),
            Some(earlier) if *earlier == value || is_unset(&value) => {}
            Some(_) => {
                let other = field.aliases.first().filter(|_| key == field.name);
                return Err(Error::invalid(format!(
                    "{0} was given twice, under other names such as {1}; give only {0}",
                    field.name,
                    one_line(other.map_or(key, String::as_str), 40)
                )));
            }
        }
        Ok(())
    }

    fn ignored(&mut self, why: &str, names: &[String]) {
        const NAMED: usize = 10;
        if !names.is_empty() {
            let named: Vec<_> = names.iter().take(NAMED).map(|name| one_line(name, 40)).collect();
            let rest = if names.len() > NAMED { ", …" } else { "" };
            self.notes.push(format!("ignored {why} fields: {}{rest}", named.join(", ")));
        }
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.as_str()
    }

    /// A name out of a closed set.
    pub(crate) fn choice<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Option<T>> {
        let text = self.text(name).filter(|text| !text.trim().is_empty());
        text.map(str::parse).transpose()
    }

    pub(crate) fn flag(&self, name: &str) -> Option<bool> {
        self.values.get(name)?.as_bool()
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    pub(crate) fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        let items = self.values.get(name).and_then(Value::as_array);
        items.into_iter().flatten().filter_map(Value::as_str)
    }

    /// A number for which zero has a meaning.
    pub(crate) fn number(&mut self, name: &str, max: u64) -> Option<u64> {
        let number = self.values.get(name)?.as_u64()?;
        if number > max {
            self.notes.push(format!("{name} was clamped to {max}"));
        }
        Some(number.min(max))
    }

    /// A number for which zero means "not given".
    pub(crate) fn size(&mut self, name: &str, max: usize) -> Option<usize> {
        self.number(name, max as u64).filter(|&size| size > 0).map(|size| size as usize)
    }

    pub(crate) fn duration(&mut self, name: &str, max: Duration) -> Option<Duration> {
        self.number(name, max.as_millis().try_into().unwrap_or(u64::MAX)).map(Duration::from_millis)
    }

    pub(crate) fn port(&mut self, name: &str) -> Result<Option<u16>> {
        let port = self.size(name, usize::MAX).map(u16::try_from).transpose();
        port.map_err(|_| Error::invalid(format!("{name} must be a port from 1 to 65535")))
    }
}

fn object(given: Value) -> Result<Map<String, Value>> {
    match given {
        Value::Object(entries) => Ok(entries),
        blank if coerce::is_blank(&blank) => Ok(Map::new()),
        Value::String(text) => tasks_core::bounded_json::from_str(&text).map_err(|error| {
            let cause = one_line(&error.to_string(), 100);
            Error::invalid(format!("the arguments must be a JSON object: {cause}"))
        }),
        _ => Err(Error::invalid("the arguments must be a JSON object")),
    }
}

/// The field that was meant by a duration in no unit, or in another one.
fn in_milliseconds<'a>(fields: &'a [Field], spelling: &str) -> Option<&'a str> {
    const UNITS: [&str; 10] =
        ["", "s", "sec", "secs", "seconds", "m", "min", "mins", "minutes", "hours"];
    let spells = |stem: &str| spelling.strip_prefix(stem).is_some_and(|unit| UNITS.contains(&unit));
    let names = || fields.iter().map(|field| field.name.as_str());
    let same_stem =
        |name: &&str| name.strip_suffix("_ms").is_some_and(|it| spells(&Field::fold(it)));
    // Where there is no `timeout_ms`, a timeout can only be that of the call's own wait.
    names().find(same_stem).or_else(|| names().find(|&it| it == "yield_ms" && spells("timeout")))
}
