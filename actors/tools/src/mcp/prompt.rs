//! A server's prompt, as a slash command.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A prompt, as its server lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub name: String,
    pub description: Option<String>,
    pub arguments: Option<Vec<Argument>>,
}

/// An argument of a prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    name: String,
    required: Option<bool>,
}

impl Prompt {
    /// The command's name, without the slash.
    pub fn command(&self, server: &str) -> String {
        format!("{server}:{}", self.name).replace([' ', '\t', '\n', '/', '.'], "-")
    }

    /// The arguments as the manual would write them: `CITY [STATE]`.
    pub fn usage(&self) -> String {
        let word = |argument: &Argument| match argument.required {
            Some(true) => argument.name.to_uppercase(),
            Some(false) | None => format!("[{}]", argument.name.to_uppercase()),
        };
        self.arguments.iter().flatten().map(word).collect::<Vec<_>>().join(" ")
    }

    /// Gives the prompt's arguments the words that were typed. `name=value` names an argument. Other words fill the
    /// rest in order, and the last takes all that are left.
    pub fn bind(&self, words: &[String]) -> Result<Map<String, Value>, String> {
        let declared = self.arguments.as_deref().unwrap_or_default();
        let find = |name: &str| declared.iter().find(|known| known.name.eq_ignore_ascii_case(name));
        let (mut bound, mut loose) = (Map::new(), Vec::new());
        for word in words {
            match word.split_once('=').and_then(|(name, value)| Some((find(name)?, value))) {
                Some((argument, value)) => drop(bound.insert(argument.name.clone(), value.into())),
                None => loose.push(word.as_str()),
            }
        }
        let open: Vec<_> = declared.iter().filter(|one| !bound.contains_key(&one.name)).collect();
        if open.is_empty() && !loose.is_empty() {
            return Err(format!("it has no argument for `{}`", loose.join(" ")));
        }
        for (index, argument) in open.iter().enumerate() {
            let value = match loose.get(index) {
                Some(_) if index + 1 == open.len() => loose[index..].join(" "),
                Some(word) => (*word).to_owned(),
                None if argument.required == Some(true) => {
                    return Err(format!("it needs {}", argument.name.to_uppercase()));
                }
                None => continue,
            };
            bound.insert(argument.name.clone(), value.into());
        }
        Ok(bound)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn words_bind_by_name_and_then_in_order() {
        let arguments = json!([{"name": "city", "required": true}, {"name": "note"}]);
        let prompt = Prompt::deserialize(json!({"name": "trip", "arguments": arguments})).unwrap();
        let bind = |text: &str| {
            let words: Vec<_> = text.split_whitespace().map(String::from).collect();
            prompt.bind(&words).map(Value::from)
        };
        assert_eq!(prompt.usage(), "CITY [NOTE]");
        assert_eq!(bind("Oslo by a=b"), Ok(json!({"city": "Oslo", "note": "by a=b"})));
        assert_eq!(bind("NOTE=x New York"), Ok(json!({"note": "x", "city": "New York"})));
        assert_eq!(bind("note=x"), Err("it needs CITY".into()));
    }
}
