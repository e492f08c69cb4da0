//! The headless frontend: one prompt, then the final reply, or each event and the result as JSON.
//!
//! Invariant: stdout holds the result and nothing else.

use std::cell::Cell;
use std::io::ErrorKind::BrokenPipe;
use std::io::{IsTerminal, Write, stderr, stdout};

use omp_actors::session::{Feed, Session};
use omp_engine::request::Submit;
use omp_engine::state::{Block, Reply, ReplyStatus};
use omp_engine::{
    Caller, Command, ErrorKind, Event, Outcome, Record, Seq, Severity, State, TurnEnd, Usage,
    UserError, json_lines,
};
use serde_json::{Value, json};

use crate::interruptions::Interruptions;
use crate::output::{CliError, CliResult, print_json, say};
use omp_text::sanitize_lines;

/// Sends one prompt to a session, and prints what comes of it.
pub struct Printer<'a> {
    session: &'a Session,
    feed: Feed,
    json: Option<&'a JsonMode>,
    /// The tools that needed an approval which nobody could give.
    unapproved: Vec<String>,
}

/// A run in JSON mode, whose last line is its result however early it fails.
#[derive(Default)]
pub struct JsonMode {
    has_result: Cell<bool>,
}

impl JsonMode {
    /// Prints the result of a run that has failed before a turn could end.
    pub fn finish(&self, result: &CliResult) {
        if let (false, Err(CliError::User(error))) = (self.has_result.get(), result) {
            let nothing = State::default();
            let mut line = result_line(&nothing, &nothing, &Err(error.clone()));
            line["session"] = Value::Null;
            // The error still goes to stderr, and decides the exit status.
            let _ = print_json(&line, &mut stdout());
        }
    }
}

impl<'a> Printer<'a> {
    pub async fn follow(session: &'a Session, json: Option<&'a JsonMode>) -> CliResult<Self> {
        Ok(Self { session, feed: session.follow().await?, json, unapproved: Vec::new() })
    }

    /// Sends the prompt, and returns when its turn is over. The error says how the turn failed.
    pub async fn run(mut self, prompt: Submit) -> CliResult {
        let mut interruptions = Interruptions::listen()?;
        let before = self.feed.state().clone();
        tokio::select! {
            biased;
            sent = self.session.ask(prompt) => sent?,
            // The prompt may be an MCP server's, and wait for that to start.
            () = interruptions.next() => return Err(interrupted("interrupted").into()),
        };
        let mut unshown = self.session.opened_with().to_vec();
        while self.feed.state().turns == before.turns || !self.feed.state().is_idle() {
            tokio::select! {
                records = self.feed.next() => match records? {
                    Some(records) => unshown.extend_from_slice(&records),
                    None => break,
                },
                () = interruptions.next() => self.session.send(Command::Cancel).await?,
            }
            // Only the prompt wakes the log, and no event is printed that a crash could still lose.
            if self.feed.state().turns > before.turns {
                self.show(&std::mem::take(&mut unshown)).await?;
            }
        }
        for job in self.feed.state().running_jobs() {
            let text = format!("job {} (`{}`) is stopped, as the run is over", job.id, job.title);
            say("note", &text);
        }
        if self.json.is_none() {
            print_reply(self.feed.state(), before.seq)?;
            // A script's stderr holds only what went wrong.
            if let Some(receipt) = self.feed.state().receipt().filter(|_| stderr().is_terminal()) {
                for line in receipt.lines() {
                    say("receipt", &line);
                }
            }
        }
        tokio::select! {
            shown = self.show_what_hooks_say() => shown?,
            () = interruptions.next() => {}
        }
        let verdict = verdict(self.feed.state(), &self.unapproved);
        if verdict.is_ok() && !self.unapproved.is_empty() {
            let tools = self.unapproved.join(", ");
            say("warning", &format!("the check passed, though {tools} went without an approval"));
        }
        let mut printed = Ok(());
        if let Some(json) = self.json {
            json.has_result.set(true);
            let mut line = Vec::new();
            print_json(&result_line(&before, self.feed.state(), &verdict), &mut line)?;
            printed = write_out(line).await;
        }
        // A reader that has gone must not turn a failure into a success.
        verdict?;
        Ok(printed?)
    }

    /// A hook that watches the end of the turn can only speak, or fail, after it.
    async fn show_what_hooks_say(&mut self) -> CliResult {
        if self.session.finish_hooks().await {
            let end = self.session.follow().await?.state().seq;
            while self.feed.state().seq < end
                && let Some(records) = self.feed.next().await?
            {
                self.show(&records).await?;
            }
        }
        Ok(())
    }

    async fn show(&mut self, records: &[Record]) -> CliResult {
        for record in records.iter() {
            self.remark_on(&record.event);
        }
        if self.json.is_some() {
            let mut lines = Vec::new();
            for record in records {
                print_json(record, &mut lines)?;
            }
            match write_out(lines).await {
                // The reader may have all it wants, but the work is not done.
                Err(error) if error.kind() == BrokenPipe && !self.feed.state().is_idle() => {
                    return Err(interrupted("stdout was closed, so the turn was stopped").into());
                }
                written => written?,
            }
        }
        Ok(())
    }

    fn remark_on(&mut self, event: &Event) {
        let state = self.feed.state();
        match event {
            Event::Noticed { severity: Severity::Info, text } => say("note", text),
            Event::Noticed { severity: Severity::Warning, text } => say("warning", text),
            Event::Noticed { severity: Severity::Error, text } => say("error", text),
            Event::TurnEnded { end: TurnEnd::Crashed } => {
                say("note", "the last turn of this session was cut off by a crash")
            }
            Event::RetryScheduled { attempt, of, delay_ms } => {
                let cause = state.entries.iter().rev().find_map(|entry| {
                    match &entry.block.as_reply()?.status {
                        ReplyStatus::Failed(failure) => Some(failure.message.as_str()),
                        ReplyStatus::Streaming | ReplyStatus::Ended(_) => None,
                    }
                });
                let seconds = *delay_ms as f64 / 1000.0;
                let cause = cause.unwrap_or_default();
                say("warning", &format!("{cause}; retry {attempt} of {of} in {seconds:.1} s"));
            }
            Event::CallFinished { call, outcome: Outcome::Unapproved, .. } => {
                let name = state.call(*call).map(|call| format!("`{}`", call.name));
                self.unapproved.extend(name.filter(|name| !self.unapproved.contains(name)));
            }
            _ => {}
        }
    }
}

/// Writes off the actors' thread, since a reader that stalls must not stall the session.
async fn write_out(bytes: Vec<u8>) -> std::io::Result<()> {
    tokio::task::spawn_blocking(move || stdout().lock().write_all(&bytes)).await?
}

/// The last line of JSON mode. It has a record's `seq`, `at` and `type`, so that a reader of events can pass over it.
fn result_line(before: &State, state: &State, verdict: &Result<(), UserError>) -> Value {
    let error = verdict.as_ref().err();
    let outcome = match error.map(|error| error.kind) {
        None => "done",
        Some(ErrorKind::Unapproved) => "unapproved",
        Some(ErrorKind::Interrupted) => "cancelled",
        Some(_) => "failed",
    };
    let reply = final_reply(state, before.seq);
    let output = reply.and_then(|it| serde_json::from_str::<Value>(it.json.as_deref()?).ok());
    let (now, then) = (state.spent, before.spent);
    let used = |count: fn(&Usage) -> u64| count(&now.tokens).saturating_sub(count(&then.tokens));
    let is_priced = now.unpriced_replies == then.unpriced_replies;
    json!({
        "seq": state.seq,
        "at": state.updated_at,
        "type": "result",
        "session": state.id,
        "outcome": outcome,
        "exit_status": error.map_or(0, |error| error.kind.exit_code()),
        "error": error,
        "answer": reply.map(answer),
        "output": output,
        "receipt": state.receipt(),
        "cost": {
            "dollars": is_priced.then_some(now.dollars - then.dollars),
            "tokens": {
                "input": used(|tokens| tokens.input),
                "output": used(|tokens| tokens.output),
                "cache_read": used(|tokens| tokens.cache_read),
                "cache_write": used(|tokens| tokens.cache_write),
            },
        },
    })
}

/// How a headless run ends after this state's last turn, in which these tools went without the approval they needed.
pub fn verdict(state: &State, unapproved: &[String]) -> Result<(), UserError> {
    match &state.last_end {
        Some(TurnEnd::Done) if state.until.is_some() && state.planning.is_on() => {
            Err(UserError::new("the check of `--until` was not run, as plan mode is on")
                .hint("go on with `omp --continue --accept-plan`"))
        }
        Some(TurnEnd::Done) if unapproved.is_empty() || was_checked(state) => Ok(()),
        Some(TurnEnd::Done) => {
            let message = format!(
                "{} needed an approval, and there was nobody to ask",
                unapproved.join(", ")
            );
            Err(UserError::of(ErrorKind::Unapproved, message).hint(
                "run omp in a terminal, or allow it with `--approval-mode` or `tools.approval`",
            ))
        }
        Some(TurnEnd::Failed { error }) => Err(error.clone()),
        Some(TurnEnd::Cancelled | TurnEnd::Crashed) | None => Err(interrupted("interrupted")),
    }
}

/// Whether the command of `--until` ran after the last message. In a turn that is done, it has passed.
fn was_checked(state: &State) -> bool {
    let blocks = state.entries.iter().rev().map(|entry| &entry.block);
    let mut last = blocks.take_while(|block| !matches!(block, Block::Message(_)));
    last.any(|block| {
        block.as_call().is_some_and(|call| call.caller == Caller::Until && call.facts.is_clean_exit)
    })
}

fn interrupted(message: &str) -> UserError {
    UserError::of(ErrorKind::Interrupted, message).hint("`omp --continue` goes on from here")
}

/// A turn that failed or was stopped has no final reply. What it streamed is in the log.
fn final_reply(state: &State, since: Seq) -> Option<&Reply> {
    let mut this_run = state.entries.iter().rev().take_while(|entry| entry.seq > since);
    this_run
        .find_map(|entry| entry.block.as_reply())
        .filter(|_| state.last_end == Some(TurnEnd::Done))
}

/// A reply's text or, if it was held to a schema, its JSON alone.
fn answer(reply: &Reply) -> String {
    reply.json.as_deref().map_or_else(|| reply.text(), |json| json_lines::escape(json.into()))
}

/// Prints the final reply, if there is one after the event `since`.
pub fn print_reply(state: &State, since: Seq) -> CliResult {
    let text = final_reply(state, since).map(answer).unwrap_or_default();
    let text = if stdout().is_terminal() { sanitize_lines(&text) } else { text };
    if !text.trim().is_empty() {
        writeln!(stdout(), "{}", text.trim_end())?;
    }
    Ok(())
}
