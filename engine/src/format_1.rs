//! Gives the records of log format 1 the typed facts that they only put into words.
//!
//! Invariant: this is the only code that reads sentences which omp wrote. They are the sentences of a released version,
//! so they never change, whatever omp says today. Fields are only added, and the model is sent what it was sent then.

use crate::{Author, CallFacts, Event, Message, Outcome, Topic};

const REPETITION: &str = "The same call has now failed the same way";
const MCP_CHANGED: &str =
    "The MCP servers have changed. Beyond your tool list, the `mcp` tool now reaches:";
const JOB_ENDINGS: [&str; 3] = ["[Job ", "[Started as job ", "[The user sent this command to"];
const BAD_ENDINGS: [&str; 6] = [
    "[exit ",
    "[killed ",
    "[Timed out ",
    "[Cancelled.]",
    "[Cancelled: the command",
    "[Interrupted: ",
];

/// Adds to an event of format 1 what format 2 would have recorded with it.
pub fn upgrade(event: &mut Event) {
    match event {
        Event::MessageAdded { message } | Event::MessageQueued { message, .. } => {
            upgrade_message(message);
        }
        Event::CallFinished { outcome, text, facts, .. } if facts.is_empty() => {
            *facts = facts_of(*outcome, text);
            facts.is_cut = text.contains(" bytes) left out, from line ");
        }
        _ => {}
    }
}

fn upgrade_message(message: &mut Message) {
    for file in message.attachments.iter_mut().filter(|_| !message.images.is_empty()) {
        let dimensions = file.text.strip_prefix("[An attached image: ");
        file.dimensions = dimensions.and_then(|rest| rest.strip_suffix(']')).map(String::from);
    }
    if message.author == Author::User {
        return;
    }
    if message.text.starts_with(REPETITION) {
        message.topic = Some(Topic::Repetition);
    } else if let Some(roster) = message.text.strip_prefix(MCP_CHANGED) {
        message.topic = Some(Topic::mcp_changed(roster));
    }
}

fn facts_of(outcome: Outcome, text: &str) -> CallFacts {
    let last = text.trim_end().lines().last().unwrap_or_default();
    let ends_with = |starts: &[&str]| starts.iter().any(|start| last.starts_with(start));
    if matches!(outcome, Outcome::Refused | Outcome::Unapproved) {
        if let Some((reason, _)) = text.split_once(" Nothing was run.") {
            return CallFacts::closing(text, reason);
        }
        let rules = text.lines().filter_map(|line| {
            Some(line.strip_prefix("The rule `")?.split_once("` applies to this call")?.0.into())
        });
        CallFacts { rules: rules.collect(), ..CallFacts::default() }
    } else if ends_with(&JOB_ENDINGS) || (outcome != Outcome::Succeeded && ends_with(&BAD_ENDINGS))
    {
        CallFacts::closing(last, "")
    } else {
        CallFacts::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upgraded(outcome: Outcome, text: &str) -> CallFacts {
        let mut event = Event::CallFinished {
            call: 1,
            outcome,
            text: text.into(),
            facts: CallFacts::default(),
        };
        upgrade(&mut event);
        let Event::CallFinished { facts, .. } = event else { unreachable!() };
        facts
    }

    #[test]
    fn what_was_only_for_the_model_is_not_shown() {
        let denied =
            "The user's settings deny this call: no. Nothing was run. Do not try it another way.";
        for (outcome, text, shown) in [
            (Outcome::Failed, "oops\n[exit 2]", "oops"),
            (Outcome::Succeeded, "a file\n[exit 2]", "a file\n[exit 2]"),
            (Outcome::Refused, denied, "The user's settings deny this call: no."),
        ] {
            assert_eq!(upgraded(outcome, text).shown(text).trim(), shown);
        }
    }

    #[test]
    fn a_rule_that_was_delivered_stays_delivered() {
        let text =
            "The rule `no-unwrap` applies to this call, so nothing was run. Follow it.\n\nUse `?`.";
        assert_eq!(upgraded(Outcome::Refused, text).rules, ["no-unwrap"]);
    }

    #[test]
    fn a_roster_that_was_told_stays_told() {
        let mut message = Message::from_omp(format!("{MCP_CHANGED}\n- nothing"));
        upgrade_message(&mut message);
        assert_eq!(message.topic, Some(Topic::mcp_changed("\n- nothing")));
    }
}
