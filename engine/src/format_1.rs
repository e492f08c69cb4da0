//! Gives the records of log format 1 the typed facts that they only put into words.
//!
//! Invariant: this is the only code that reads sentences which omp wrote. They are the sentences of a released version,
//! so they never change, whatever omp says today. Fields are only added, and the model is sent what it was sent then.

use crate::{Author, CallFacts, Message, Outcome, Topic};

const REPETITION: &str = "The same call has now failed the same way";
const MCP_CHANGED: &str =
    "The MCP servers have changed. Beyond your tool list, the `mcp` tool now reaches:";
/// Where the remark on a failed cell goes on to tell the model what to do.
const CELL_ADVICE: [&str; 2] = [" Resend ", " The cell was not run again"];

/// Adds to a message what format 2 would have recorded with it.
pub(crate) fn upgrade_message(message: &mut Message) {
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

/// The facts of a call of the tool `name`, from its summary and its whole output.
pub(crate) fn facts_of(
    name: &str,
    outcome: Outcome,
    summary: Option<&str>,
    output: &str,
) -> CallFacts {
    let mut facts = closing(name, outcome, summary, output).unwrap_or_default();
    facts.is_cut = output.contains(" bytes) left out, from line ");
    facts.is_clean_exit = summary == Some("exit 0");
    facts.changed_lines = summary.and_then(changed_lines);
    if outcome == Outcome::Refused {
        facts.rules = output.lines().filter_map(delivered_rule).map(String::from).collect();
    } else if name == "task" {
        facts.remarks = output.split("\n\n## ").filter_map(failure).map(String::from).collect();
    } else if facts.changed_lines.is_some() {
        let is_in_diff =
            |line: &str| line.starts_with("Changed `") || line.starts_with("Created `");
        facts.remarks = output.lines().filter(|line| !is_in_diff(line)).map(String::from).collect();
    }
    facts
}

/// The facts of the output's end, if that was written for the model.
fn closing(name: &str, outcome: Outcome, summary: Option<&str>, output: &str) -> Option<CallFacts> {
    if matches!(outcome, Outcome::Refused | Outcome::Unapproved) {
        let (reason, _) = output.split_once(" Nothing was run.")?;
        return Some(CallFacts::closing(output, reason));
    }
    let last = bracketed(output.trim_end().lines().last()?)?;
    let is_ending = match (outcome, name, summary) {
        (Outcome::Unknown, ..)
        | (_, "job", Some(_))
        | (Outcome::Failed | Outcome::Cancelled, "bash", Some(_)) => true,
        (Outcome::Succeeded, "bash", Some(summary)) => summary.starts_with("job "),
        (Outcome::Failed | Outcome::Cancelled, "eval", _) if last != "Cancelled." => {
            let advice = CELL_ADVICE.iter().filter_map(|start| last.find(start)).min()?;
            return Some(CallFacts::closing(last, &last[..advice]));
        }
        (Outcome::Cancelled, ..) => last == "Cancelled.",
        _ => false,
    };
    is_ending.then(|| CallFacts::closing(last, ""))
}

fn changed_lines(summary: &str) -> Option<(usize, usize)> {
    let (added, removed) = summary.strip_prefix('+')?.split_once(" -")?;
    Some((added.parse().ok()?, removed.parse().ok()?))
}

fn delivered_rule(line: &str) -> Option<&str> {
    Some(line.strip_prefix("The rule `")?.split_once("` applies to this call")?.0)
}

/// Why a subagent failed, which is the first remark in its section of the output.
fn failure(section: &str) -> Option<&str> {
    let (_, report) = section.split_once('\n').filter(|(title, _)| title.ends_with(": failed"))?;
    report.lines().filter_map(bracketed).find(|remark| !remark.contains("artifact://"))
}

fn bracketed(line: &str) -> Option<&str> {
    line.strip_prefix('[')?.strip_suffix(']')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Caller, Display, Event, Record, State};

    /// The facts of a call whose output was all logged before it finished.
    fn folded(name: &str, outcome: Outcome, summary: &str, output: &str) -> CallFacts {
        let (call, mut state) = (1, State::default());
        let caller = Caller::User { shared: true };
        let events = [
            Event::CallIssued { caller, name: name.into(), arguments: "{}".into() },
            Event::CallStarted { call },
            Event::CallPrinted { call, text: output.into() },
            Event::CallDisplayed { call, display: Display::Summary { text: summary.into() } },
            Event::CallFinished { call, outcome, text: String::new(), facts: CallFacts::default() },
        ];
        for (seq, mut event) in (1..).zip(events) {
            event.upgrade_from_format_1();
            state.apply(&Record { seq, at: 0, event });
        }
        state.call(call).unwrap().facts.clone()
    }

    fn upgraded(outcome: Outcome, text: &str) -> CallFacts {
        folded("bash", outcome, "", text)
    }

    #[test]
    fn a_change_keeps_its_counts_and_what_its_diff_does_not_show() {
        let output = "Changed `a` (+2 -0).\nDeleted `b` (+0 -9).\na:1: error";
        let facts = folded("apply_patch", Outcome::Succeeded, "+2 -9", output);
        assert_eq!(facts.changed_lines, Some((2, 9)));
        assert_eq!(facts.remarks, ["Deleted `b` (+0 -9).", "a:1: error"]);
    }

    #[test]
    fn a_failed_subagent_keeps_its_reason() {
        let output = "## 1. A (task): done\n[Fine.]\n\n## 2. B (task): failed\nHm.\n[artifact://9]\n[No key.]\n\n";
        assert_eq!(folded("task", Outcome::Succeeded, "", output).remarks, ["No key."]);
    }

    #[test]
    fn a_failed_cell_is_shown_without_its_advice() {
        let output = "[Cell 2 of 2 failed. Variables are kept. Resend only from cell 2 on.]";
        let facts = folded("eval", Outcome::Failed, "", output);
        assert_eq!(facts.shown(output).trim(), "Cell 2 of 2 failed. Variables are kept.");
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
