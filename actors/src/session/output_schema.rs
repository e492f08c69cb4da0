//! `--output-schema`: the JSON Schema that a turn's final reply must fit.
//!
//! The model is told of it in the system prompt, and omp validates the reply. Providers' own structured output takes only
//! a part of JSON Schema, and often rules out tools.

use std::path::Path;

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use omp_engine::UserError;
use omp_engine::memory::text::first_characters;
use omp_host::files::text_file::Text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_BYTES: u64 = 256 << 10;
const MAX_FAULT_CHARACTERS: usize = 2000;
/// The validator wants an address for the schema. Nothing is read from it.
const ADDRESS: &str = "omp:///output-schema.json";

/// A valid JSON Schema.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputSchema(Value);

impl OutputSchema {
    /// Reads a schema, and refuses one that could not be used.
    pub fn read(path: &Path) -> Result<Self, UserError> {
        let refused = |why: String| {
            UserError::usage(format!("`{}` is not a usable JSON Schema: {why}", path.display()))
                .hint("give `--output-schema` one file of JSON, whose `$ref`s stay within it")
        };
        let text = Text::named(path, MAX_BYTES)?;
        if let Some(damage) = text.damage() {
            return Err(damage);
        }
        let value = serde_json::from_str(&text.lossy()).map_err(|it| refused(it.to_string()))?;
        let schema = Self(value);
        schema.compile().map_err(refused)?;
        Ok(schema)
    }

    /// What the system prompt says of it.
    pub(super) fn instructions(&self) -> String {
        format!(
            "\n\nA program reads your final reply. Use tools as usual, and then reply with one JSON value that fits this \
             JSON Schema, with no other text and no code fence:\n{}",
            self.0
        )
    }

    /// The reply's value as one line, or what is wrong with it.
    pub(super) fn validate(&self, reply: &str) -> Result<String, String> {
        let value: Value = serde_json::from_str(unfenced(reply))
            .map_err(|error| format!("- it is not JSON: {error}"))?;
        let (schemas, root) = self.compile()?;
        if let Err(error) = schemas.validate(&value, root) {
            let faults: Vec<_> = error.causes.iter().map(|cause| format!("- {cause}")).collect();
            return Err(first_characters(&faults.join("\n"), MAX_FAULT_CHARACTERS).to_owned());
        }
        Ok(value.to_string())
    }

    fn compile(&self) -> Result<(Schemas, SchemaIndex), String> {
        let mut compiler = Compiler::new();
        compiler.enable_format_assertions();
        // With no loader, a `$ref` reaches no other file, which the model would not see.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let mut schemas = Schemas::new();
        let words = |error: boon::CompileError| format!("{error:#}");
        compiler.add_resource(ADDRESS, self.0.clone()).map_err(words)?;
        let root = compiler.compile(ADDRESS, &mut schemas).map_err(words)?;
        Ok((schemas, root))
    }
}

/// What is inside a code fence that is the whole reply. Many models add one whatever they are told.
fn unfenced(reply: &str) -> &str {
    let inside = || reply.trim().strip_prefix("```")?.strip_suffix("```")?.split_once('\n');
    inside().map_or(reply, |(_language, code)| code)
}
