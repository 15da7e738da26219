//! An answer that must be JSON of a given JSON Schema.

mod find;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;
use tasks_core::{Error, Result};
use tool_tasks::text::one_line;

const MAX_SCHEMA_BYTES: usize = 256 << 10;
const MAX_FAULT_BYTES: usize = 1000;
/// The name under which the schema is compiled.
const LOCATION: &str = "schema:answer";

pub(crate) struct Schema {
    text: String,
    compiled: Schemas,
    index: SchemaIndex,
}

impl Schema {
    pub(crate) fn new(schema: &Value) -> Result<Self> {
        let text = schema.to_string();
        if text.len() > MAX_SCHEMA_BYTES {
            return Err(Error::invalid("the schema is over 256 KiB; shorten it"));
        }
        let (mut compiler, mut compiled) = (Compiler::new(), Schemas::new());
        // A `$ref` must not read a file, since that would be outside the task's sandbox.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let invalid = |error: CompileError| {
            let cause = one_line(&format!("{error:#}"), MAX_FAULT_BYTES);
            Error::invalid(format!("the schema is no valid JSON Schema in one file: {cause}"))
        };
        compiler.add_resource(LOCATION, schema.clone()).map_err(invalid)?;
        let index = compiler.compile(LOCATION, &mut compiled).map_err(invalid)?;
        Ok(Self { text, compiled, index })
    }

    /// The first message.
    pub(crate) fn request(&self, prompt: &str) -> String {
        format!("{prompt}\n\nEnd with your answer as JSON of this JSON Schema:\n{}", self.text)
    }

    /// The message after an answer with this fault.
    pub(crate) fn correction(&self, fault: &str) -> String {
        format!("{fault}\n\nReply with only JSON of this JSON Schema:\n{}", self.text)
    }

    /// The JSON in `answer` that fits, on one line, or else what is wrong with the answer.
    ///
    /// An example or a draft may fit too. So where it is not plain which is meant, none is taken.
    pub(crate) fn accept(&self, answer: &str) -> Result<String, String> {
        let (mut fitting, mut last_fault) = (Vec::new(), None);
        for candidate in find::candidates(answer).into_iter().rev() {
            match self.check(candidate.text) {
                Ok(value) => fitting.push((value, candidate.text)),
                Err(fault) => _ = last_fault.get_or_insert(fault),
            }
            if candidate.is_last_word {
                break;
            }
        }
        let fault = match &fitting[..] {
            [] => last_fault.unwrap_or_else(|| "holds no JSON".to_owned()),
            // The agent's own text keeps the order of keys and the digits of numbers.
            [(value, text), others @ ..] if others.iter().all(|other| other.0 == *value) => {
                return Ok(text.lines().map(str::trim).collect());
            }
            _ => "holds several JSON values that fit".to_owned(),
        };
        Err(format!("the answer {}", one_line(&fault, MAX_FAULT_BYTES)))
    }

    fn check(&self, text: &str) -> Result<Value, String> {
        let value =
            serde_json::from_str(text).map_err(|error| format!("is no valid JSON: {error}"))?;
        let mismatch = |error| format!("does not match the schema: {}", causes(&error).join("; "));
        self.compiled.validate(&value, self.index).map_err(mismatch)?;
        Ok(value)
    }
}

/// The innermost faults, which name the fields.
fn causes(error: &ValidationError<'_, '_>) -> Vec<String> {
    match &error.causes[..] {
        [] => vec![format!("at '{}': {}", error.instance_location, error.kind)],
        inner => inner.iter().flat_map(causes).take(20).collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn accept(answer: &str) -> Result<String, String> {
        Schema::new(&json!({ "type": "object", "required": ["bugs"] })).unwrap().accept(answer)
    }

    #[test]
    fn json_is_found_alone_in_a_fence_or_in_prose() {
        for answer in [
            "\u{feff}{\"bugs\":2}\r\n",
            "Here it is:\n```json\n{\n  \"bugs\":2\n}\n```\nSee [1] and {this}.",
            "I first thought {\"bugs\":1}, but (see a[0], or [the docs](x)) it's {\"bugs\":2}.",
            "Example:\n```\n{\"bugs\":0}\n```\nFinal answer: `{\"bugs\":2}`",
            "The file has\n```\n{\"x\":1}\n```\nand so {\"bugs\":2} is my answer.",
            "```rust\nfn main() { let a = [1; 2]; }\n```\nSo: {\"bugs\":2}",
            "An unclosed [ or { does no harm: {\"bugs\":2}",
        ] {
            assert_eq!(accept(answer).as_deref(), Ok("{\"bugs\":2}"), "{answer}");
        }
    }

    #[test]
    fn a_part_or_a_draft_is_no_answer() {
        for (answer, fault) in [
            ("{\"result\": {\"bugs\": 2}}", "missing properties 'bugs'"),
            ("{\"a\": oops, \"b\": {\"bugs\": 2}}", "no valid JSON"),
            ("[{\"bugs\": 1}, {\"bugs\": 2}", "no valid JSON"),
            ("{\"bugs\": 1}\nCorrection:\n```json\n{\"bugs\": 2,}\n```", "no valid JSON"),
            ("Either {\"bugs\": 1} or {\"bugs\": 2}, I think.", "several"),
            ("None found.", "holds no JSON"),
        ] {
            assert!(accept(answer).unwrap_err().contains(fault), "{answer}: {:?}", accept(answer));
        }
    }

    #[test]
    fn brackets_in_prose_are_no_array() {
        let accept = |answer| Schema::new(&json!({ "type": "array" })).unwrap().accept(answer);
        for answer in ["[\"a\"]\n- [ ] fix it", "Bugs: [\"a\"]. See [1] for more."] {
            assert_eq!(accept(answer).as_deref(), Ok("[\"a\"]"), "{answer}");
        }
        assert!(accept("It failed; it returns string[] or [] on error.").is_err());
        assert!(accept("I suspected lines [10, 20], but both are fine. Final answer: []").is_err());
        assert_eq!(accept("The bugs: []").as_deref(), Ok("[]"));
    }

    #[test]
    fn a_number_keeps_its_digits_and_may_stand_on_a_line() {
        let schema = Schema::new(&json!({ "type": "number" })).unwrap();
        let digits = "0.12345678901234567890123";
        assert_eq!(schema.accept(&format!("It is:\n```\n{digits}\n```")).as_deref(), Ok(digits));
    }

    #[test]
    fn a_schema_reads_no_file() {
        let file = format!("file://{}/Cargo.toml", env!("CARGO_MANIFEST_DIR"));
        let error = Schema::new(&json!({ "$ref": file })).err().unwrap();
        assert!(error.to_string().contains("unsupported scheme"), "{error}");
        assert!(Schema::new(&json!({ "type": "thing" })).is_err());
    }
}
