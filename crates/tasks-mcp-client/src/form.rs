//! A server's elicitation as a question for the model, and typed input as its answer.

use serde_json::{Map, Value, json};
use tasks_core::{Error, Input, Result, bounded_json};
use tokio::sync::{mpsc, oneshot};

use crate::error::excerpt;

/// A form on its way to a task's owner.
pub(crate) struct Question {
    pub(crate) form: Form,
    /// Takes the elicitation's result. It closes if the question is withdrawn.
    pub(crate) answer: oneshot::Sender<Value>,
}

impl Question {
    /// Asks through a task, and gives `None` if it ends first. Dropping this withdraws the question.
    pub(crate) async fn ask(task: &mpsc::Sender<Self>, form: Form) -> Option<Value> {
        let (answer, answered) = oneshot::channel();
        task.send(Self { form, answer }).await.ok()?;
        answered.await.ok()
    }
}

#[derive(Clone)]
pub(crate) struct Form {
    message: String,
    fields: Map<String, Value>,
    required: Vec<String>,
}

impl Form {
    /// Reads the parameters of an `elicitation/create`, if it asks for a form.
    pub(crate) fn new(params: &Value) -> Option<Self> {
        let schema = params.get("requestedSchema")?;
        Some(Self {
            message: params["message"].as_str()?.into(),
            fields: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: serde_json::from_value(schema["required"].clone()).unwrap_or_default(),
        })
    }

    /// The server's message, and how to answer it.
    pub(crate) fn question(&self) -> String {
        format!("{} ({})", excerpt(&self.message, 2048), self.hint())
    }

    /// The elicitation's result that `input` stands for.
    pub(crate) fn answer(&self, input: &Input) -> Result<Value> {
        let decline = json!({ "action": "decline" });
        if input.text.is_empty() && !input.enter && input.keys.is_empty() && input.eof {
            return Ok(decline);
        }
        let text = input.text.trim_end_matches(['\r', '\n']);
        let content = match (bounded_json::from_str::<Map<_, _>>(text), self.main_field()) {
            _ if text.is_empty()
                && !input.keys.iter().all(|key| *key == tasks_core::Key::Enter) =>
            {
                None
            }
            (Ok(object), _) if object.keys().all(|key| self.fields.contains_key(key)) => {
                Some(object)
            }
            (_, Some((name, schema))) => {
                value(schema, text).map(|value| Map::from_iter([(name.clone(), value)]))
            }
            _ if self.fields.is_empty() => match yes_or_no(text) {
                Some(false) => return Ok(decline),
                yes => yes.map(|_| Map::new()),
            },
            _ => None,
        };
        match content.filter(|content| self.required.iter().all(|it| content.contains_key(it))) {
            Some(content) => Ok(json!({ "action": "accept", "content": content })),
            None => Err(Error::invalid(format!("that does not fit the question; {}", self.hint()))),
        }
    }

    /// The field that plain text answers: the only one, or the only required one.
    fn main_field(&self) -> Option<(&String, &Value)> {
        match self.required.as_slice() {
            _ if self.fields.len() == 1 => self.fields.iter().next(),
            [name] => self.fields.get_key_value(name),
            _ => None,
        }
    }

    fn hint(&self) -> String {
        let describe = |(name, schema): (&String, &Value)| {
            let optional = if self.required.contains(name) { "" } else { "?" };
            format!("{name}{optional}: {}", expected(schema))
        };
        let all = self.fields.iter().map(describe).collect::<Vec<_>>().join(", ");
        let all = excerpt(&all, 1024);
        let how = match (self.fields.len(), self.main_field()) {
            (0, _) => "yes or no".into(),
            (1, _) => all.into(),
            (_, Some(field)) => format!("{}, or JSON {{{all}}}", describe(field)),
            (_, None) => format!("JSON {{{all}}}"),
        };
        format!("send {how}; eof declines")
    }
}

/// The values that a field is limited to, if it is.
fn choices(schema: &Value) -> Vec<&str> {
    let listed = schema["enum"].as_array().into_iter().flatten();
    let titled = schema["oneOf"].as_array().into_iter().flatten().map(|choice| &choice["const"]);
    listed.chain(titled).filter_map(Value::as_str).collect()
}

fn expected(schema: &Value) -> String {
    match choices(schema) {
        choices if choices.is_empty() => schema["type"].as_str().unwrap_or("string").into(),
        choices => choices.join("|"),
    }
}

fn value(schema: &Value, text: &str) -> Option<Value> {
    let parsed = || bounded_json::from_str::<Value>(text).ok();
    match (schema["type"].as_str(), choices(schema)) {
        (Some("boolean"), _) => yes_or_no(text).map(Value::Bool),
        (Some("integer"), _) => parsed().filter(Value::is_i64),
        (Some("number"), _) => parsed().filter(Value::is_number),
        (Some("array"), _) => parsed().filter(Value::is_array),
        (_, choices) if choices.is_empty() => Some(text.into()),
        (_, choices) => {
            choices.into_iter().find(|it| it.eq_ignore_ascii_case(text.trim())).map(Value::from)
        }
    }
}

fn yes_or_no(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(properties: Value, required: &[&str]) -> Form {
        let schema = json!({ "properties": properties, "required": required });
        Form::new(&json!({ "message": "Well?", "requestedSchema": schema })).unwrap()
    }

    fn content(form: &Form, text: &str) -> Option<Value> {
        form.answer(&Input::line(text)).ok().map(|result| result["content"].clone())
    }

    #[test]
    fn plain_text_takes_the_type_of_the_one_field() {
        for (schema, text, expected) in [
            (json!({ "type": "string" }), "42", Some(json!("42"))),
            (json!({ "type": "string" }), r#"{"a":1}"#, Some(json!(r#"{"a":1}"#))),
            (json!({ "type": "integer" }), " 42", Some(json!(42))),
            (json!({ "type": "integer" }), "4.5", None),
            (json!({ "type": "boolean" }), "Y", Some(json!(true))),
            (json!({ "type": "boolean" }), "", None),
            (json!({ "enum": ["Red"] }), "red", Some(json!("Red"))),
            (json!({ "oneOf": [{ "const": "a" }] }), "b", None),
        ] {
            let answer = content(&form(json!({ "x": schema }), &["x"]), text);
            assert_eq!(answer, expected.map(|value| json!({ "x": value })), "{text}");
        }
    }

    #[test]
    fn several_fields_take_json_with_the_required_ones() {
        let both = form(json!({ "a": { "type": "integer" }, "b": {}, "c": {} }), &["a", "b"]);
        let hint = "send JSON {a: integer, b: string, c?: string}; eof declines";
        assert_eq!(both.question(), format!("Well? ({hint})"));
        assert_eq!(content(&both, r#"{"a":1,"b":"x"}"#), Some(json!({ "a": 1, "b": "x" })));
        assert_eq!(content(&both, r#"{"a":1}"#), None);
        assert!(both.answer(&Input::line("1")).unwrap_err().to_string().ends_with(hint));
    }

    #[test]
    fn an_answer_with_too_many_values_is_not_parsed() {
        let form = form(json!({ "a": { "type": "array" } }), &[]);
        let many = json!(vec![0; 30_000]);
        assert_eq!(content(&form, &many.to_string()), None);
        assert_eq!(content(&form, &json!({ "a": many }).to_string()), None);
    }

    #[test]
    fn eof_and_no_decline() {
        let bare = form(json!({}), &[]);
        for input in [Input::eof(), Input::line("no")] {
            assert_eq!(bare.answer(&input).unwrap(), json!({ "action": "decline" }));
        }
        assert_eq!(content(&bare, "yes"), Some(json!({})));
    }
}
