//! Telling which kind of task the arguments of `start_task` ask for.

use serde_json::{Map, Value};
use tasks_core::{Error, Field, Kind, ProducerInfo, Result};

use super::{Arguments, coerce::is_unset};
use crate::text::one_line;

impl Arguments {
    /// The producer that is meant, and its arguments. Call it first: it takes out the values of
    /// every producer's fields, so that none can be read as a common field of the same name.
    ///
    /// A `restart` has its kind already, and there a flag that is false is an argument too.
    pub(crate) fn producer<'a>(
        &mut self,
        producers: &'a [ProducerInfo],
        restart: Option<&Kind>,
    ) -> Result<(&'a ProducerInfo, Map<String, Value>)> {
        let mut given: Vec<&str> = Vec::new();
        for Field { name, .. } in producers.iter().flat_map(|info| &info.fields) {
            let is_set = self.values.get(name).is_some_and(|value| !is_unset(value));
            if is_set && !given.contains(&name.as_str()) {
                given.push(name);
            }
        }
        let info = match (self.text("kind").map(str::trim).filter(|it| !it.is_empty()), restart) {
            (Some(kind), Some(own)) if !own.as_str().eq_ignore_ascii_case(kind) => {
                return Err(Error::invalid(format!(
                    "a restart keeps the kind {own}; leave out kind"
                )));
            }
            (Some(kind), _) => named(producers, kind)?,
            (None, Some(kind)) => named(producers, kind.as_str())?,
            (None, None) => inferred(producers, &given)?,
        };
        given.retain(|name| field(info, name).is_none());
        if let Some(name) = given.iter().find(|name| producers.iter().any(|it| tells(it, name))) {
            return Err(Error::invalid(format!(
                "{name} is not a field of the kind {}; leave out one of the two. {}",
                info.kind,
                menu(producers)
            )));
        }
        self.ignored("other kinds'", &Vec::from_iter(given.into_iter().map(String::from)));
        let own = info.fields.iter().filter_map(|field| self.values.remove_entry(&field.name));
        let args =
            own.filter(|(_, it)| !is_unset(it) || restart.is_some() && *it == false).collect();
        for field in producers.iter().flat_map(|info| &info.fields) {
            self.values.remove(&field.name);
        }
        Ok((info, args))
    }
}

fn field<'a>(info: &'a ProducerInfo, name: &str) -> Option<&'a Field> {
    info.fields.iter().find(|field| field.name == name)
}

/// Whether giving this field shows that this kind is meant.
fn tells(info: &ProducerInfo, name: &str) -> bool {
    field(info, name).is_some_and(|field| field.telltale)
}

fn named<'a>(producers: &'a [ProducerInfo], kind: &str) -> Result<&'a ProducerInfo> {
    producers.iter().find(|info| info.kind.as_str().eq_ignore_ascii_case(kind)).ok_or_else(|| {
        Error::invalid(format!("unknown kind \"{}\". {}", one_line(kind, 60), menu(producers)))
    })
}

fn inferred<'a>(producers: &'a [ProducerInfo], given: &[&str]) -> Result<&'a ProducerInfo> {
    let is_telltale = |name: &&str| producers.iter().any(|info| tells(info, name));
    let telltales: Vec<_> = given.iter().copied().filter(is_telltale).collect();
    let having = |names: &[&str]| -> Vec<_> {
        let is_told = |info| telltales.is_empty() || telltales.iter().any(|it| tells(info, it));
        let has_all = |info| names.iter().all(|name| field(info, name).is_some());
        producers.iter().filter(|&info| is_told(info) && has_all(info)).collect()
    };
    let fault = match (&having(&telltales)[..], &having(given)[..]) {
        (&[info], _) | (_, &[info]) => return Ok(info),
        ([], _) if !telltales.is_empty() => {
            format!(
                "{} belong to different kinds; start one task for each",
                telltales.join(" and ")
            )
        }
        _ => "the fields do not say what to start".to_owned(),
    };
    Err(Error::invalid(format!("{fault}. {}", menu(producers))))
}

/// Each kind, with the main fields that choose it.
fn menu(producers: &[ProducerInfo]) -> String {
    let entry = |info: &ProducerInfo| {
        let telltales = info.fields.iter().filter(|field| field.telltale && !field.gives_way);
        match telltales.map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => info.kind.to_string(),
            names => format!("{} ({names})", info.kind),
        }
    };
    match producers {
        [] => "This host offers no kinds".to_owned(),
        _ => format!("The kinds: {}", producers.iter().map(entry).collect::<Vec<_>>().join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tasks_core::{Capabilities, Kind};

    use super::*;
    use crate::{Settings, catalog::Tool};

    /// The producer's arguments and the common ones, where the kind `host` has this field. A
    /// registry refuses the names used here, which stand in for those of later common fields.
    fn split(field: Field, given: Value) -> (Value, Value) {
        let info = |kind| ProducerInfo::new(Kind::from_static(kind), "");
        let mut offer = Capabilities::default();
        offer.producers = vec![info("host").field(field), info("other")];
        let fields = Tool::Start.fields(&offer, &Settings::default());
        let mut arguments = Arguments::read(&fields, given).unwrap();
        let (_, own) = arguments.producer(&offer.producers, None).unwrap();
        arguments.values.remove("kind");
        (own.into(), arguments.values.into())
    }

    #[test]
    fn a_common_field_gives_way_to_a_producers() {
        let given = json!({ "kind": "host", "detach": "later" });
        let as_name = split(Field::text("detach", ""), given.clone());
        assert_eq!(as_name, (json!({ "detach": "later" }), json!({})));
        let as_alias = split(Field::text("when", "").alias("Detach"), given);
        assert_eq!(as_alias, (json!({ "when": "later" }), json!({})));
    }

    #[test]
    fn a_common_field_outlasts_its_alias() {
        let given = json!({ "kind": "host", "label": "ours", "description": "theirs" });
        let parts = split(Field::text("about", "").alias("description"), given);
        assert_eq!(parts, (json!({ "about": "theirs" }), json!({ "label": "ours" })));
    }

    #[test]
    fn a_value_that_its_producer_does_not_get_is_not_common_either() {
        for (kind, value) in [("other", 5), ("host", 0)] {
            let given = json!({ "kind": kind, "yield_ms": value });
            assert_eq!(split(Field::integer("yield_ms", ""), given), (json!({}), json!({})));
        }
    }
}
