//! Telling which kind of task the arguments of `start_task` ask for.

use serde_json::{Map, Value};
use tasks_core::{Error, Field, ProducerInfo, Result};

use super::{Arguments, coerce::is_unset};
use crate::text::one_line;

impl Arguments {
    /// The producer that is meant, and its arguments. Call it first: it takes out the values of
    /// every producer's fields, so that none can be read as a common field of the same name.
    pub(crate) fn producer<'a>(
        &mut self,
        producers: &'a [ProducerInfo],
    ) -> Result<(&'a ProducerInfo, Value)> {
        let mut given: Vec<&Field> = Vec::new();
        for field in producers.iter().flat_map(|info| &info.fields) {
            let is_set = self.values.get(&field.name).is_some_and(|value| !is_unset(value));
            if is_set && !given.contains(&field) {
                given.push(field);
            }
        }
        let info = match self.text("kind").map(str::trim).filter(|kind| !kind.is_empty()) {
            Some(kind) => named(producers, kind)?,
            None => inferred(producers, &given)?,
        };
        let (own, foreign): (Vec<_>, Vec<_>) =
            given.into_iter().partition(|field| info.fields.contains(field));
        if let Some(field) = foreign.iter().find(|field| field.telltale) {
            return Err(Error::invalid(format!(
                "{} is not a field of the kind {}; leave out one of the two. {}",
                field.name,
                info.kind,
                menu(producers)
            )));
        }
        let foreign: Vec<_> = foreign.iter().map(|field| field.name.clone()).collect();
        self.ignored("other kinds'", &foreign);
        let args: Map<_, _> =
            own.iter().filter_map(|field| self.values.remove_entry(&field.name)).collect();
        for field in producers.iter().flat_map(|info| &info.fields) {
            self.values.remove(&field.name);
        }
        Ok((info, args.into()))
    }
}

fn named<'a>(producers: &'a [ProducerInfo], kind: &str) -> Result<&'a ProducerInfo> {
    producers.iter().find(|info| info.kind.as_str().eq_ignore_ascii_case(kind)).ok_or_else(|| {
        Error::invalid(format!("unknown kind \"{}\". {}", one_line(kind, 60), menu(producers)))
    })
}

fn inferred<'a>(producers: &'a [ProducerInfo], given: &[&Field]) -> Result<&'a ProducerInfo> {
    let telltales: Vec<_> = given.iter().copied().filter(|field| field.telltale).collect();
    let having = |fields: &[&Field]| -> Vec<_> {
        producers.iter().filter(|info| fields.iter().all(|it| info.fields.contains(it))).collect()
    };
    let fault = match (&having(&telltales)[..], &having(given)[..]) {
        (&[info], _) | (_, &[info]) => return Ok(info),
        ([], _) if !telltales.is_empty() => {
            let names: Vec<_> = telltales.iter().map(|field| field.name.as_str()).collect();
            format!("{} belong to different kinds; start one task for each", names.join(" and "))
        }
        _ => "the fields do not say what to start".to_owned(),
    };
    Err(Error::invalid(format!("{fault}. {}", menu(producers))))
}

/// Each kind, with the fields that choose it.
fn menu(producers: &[ProducerInfo]) -> String {
    let entry = |info: &ProducerInfo| {
        let telltales = info.fields.iter().filter(|field| field.telltale);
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
        let (_, own) = arguments.producer(&offer.producers).unwrap();
        arguments.values.remove("kind");
        (own, arguments.values.into())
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
