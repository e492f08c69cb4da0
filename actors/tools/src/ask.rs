//! The `ask` tool.

use omp_engine::ToolKind;
use omp_engine::approval::{Answer, Question, ToolTier};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{CallContext, Tool, ToolError};

const MAX_QUESTIONS: usize = 8;
/// One for each digit.
const MAX_OPTIONS: usize = 9;

/// The `ask` tool.
pub struct Ask {
    /// Somebody can answer.
    pub is_interactive: bool,
}

/// Ask the user to decide what you cannot find out. They pick an option or answer in their own words.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    questions: Vec<Query>,
}

#[derive(Deserialize, JsonSchema)]
struct Query {
    question: String,
    /// The one that you recommend first.
    #[serde(default)]
    options: Vec<String>,
}

impl Tool for Ask {
    const NAME: &'static str = "ask";
    const KIND: ToolKind = ToolKind::Question;
    const SUBJECT: &'static [&'static str] = &[""];
    const ALIASES: &'static [&'static str] = &["ask_user_question"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] = &[("choices", "options")];
    const TIER: ToolTier = ToolTier::Read;
    type Args = Args;

    fn brief(&self) -> Option<String> {
        Some("ask the user to decide".into())
    }

    /// An option may come as `{label, description}`.
    fn understand(&self, fields: &mut Map<String, Value>) {
        let questions = fields.get_mut("questions").and_then(Value::as_array_mut).into_iter();
        let lists = questions.flatten().filter_map(|it| it.get_mut("options")?.as_array_mut());
        for option in lists.flatten().filter(|option| option["label"].is_string()) {
            let parts = ["label", "description"].iter().filter_map(|part| option[part].as_str());
            *option = Vec::from_iter(parts).join(": ").into();
        }
    }

    fn is_available(&self) -> bool {
        self.is_interactive
    }

    async fn run(&self, Args { questions }: Args, context: &CallContext) -> Result<(), ToolError> {
        let fits =
            |query: &Query| !query.question.trim().is_empty() && query.options.len() <= MAX_OPTIONS;
        if !(1..=MAX_QUESTIONS).contains(&questions.len()) || !questions.iter().all(fits) {
            return Err(ToolError::new(format!(
                "Nothing was asked: give 1 to {MAX_QUESTIONS} questions, each with a text and at most {MAX_OPTIONS} options."
            )));
        }
        for Query { question: text, options } in questions {
            let mut question = Question {
                tier: ToolTier::Read,
                reason: text.trim().to_owned(),
                details: Vec::new(),
                rule: None,
                choices: Some(options.clone()),
            };
            context.secrets.masker().mask_question(&mut question);
            context.flush().await;
            let asked =
                context.reporter.ask(context.call, Self::NAME.into(), "{}".into(), question);
            let answer = match context.cancel.run_until_cancelled(asked).await.flatten() {
                Some(Answer::Reply { text }) if !text.trim().is_empty() => {
                    spelled_out(&text, &options)
                }
                Some(Answer::Refuse { reason }) if !reason.trim().is_empty() => reason,
                Some(_) => "(none: the user leaves it to you)".into(),
                None => return Err(ToolError::cancelled("[Cancelled: the user did not answer.]")),
            };
            context.print_verbatim(&format!("Q: {}\nA: {answer}\n", text.trim()));
        }
        Ok(())
    }
}

/// People answer `2` or `1, 3`. Where the options are numbers themselves, those are what they mean.
fn spelled_out(reply: &str, options: &[String]) -> String {
    let option =
        |word: &str| options.get(word.parse::<usize>().ok()?.checked_sub(1)?).map(String::as_str);
    let words = reply.split([',', ' ']).filter(|word| !word.is_empty());
    let is_numeric = options.iter().any(|option| option.starts_with(|c: char| c.is_ascii_digit()));
    match words.map(option).collect::<Option<Vec<_>>>() {
        Some(chosen) if !chosen.is_empty() && !is_numeric => chosen.join("; "),
        _ => reply.trim().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_stand_for_options_unless_the_options_are_numbers() {
        let words = ["red", "green", "blue"].map(String::from);
        assert_eq!(
            ["1, 3", "4", "2 please"].map(|reply| spelled_out(reply, &words)),
            ["red; blue", "4", "2 please"]
        );
        assert_eq!(spelled_out("2", &["2", "4"].map(String::from)), "2");
    }
}
