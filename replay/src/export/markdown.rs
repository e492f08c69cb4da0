//! A transcript for people: what was said, and each call in a line or two.

use std::io::{self, Write};

use omp_engine::output::{fenced, longest_backticks};
use omp_engine::state::{Block, Call, Entry, ReplyStatus};
use omp_engine::todo::{self, Todo};
use omp_engine::{Author, Caller, Display, Message, ToolKind};
use omp_store::{Damage, SessionFolder};
use pulldown_cmark::{Event, Parser};

use super::{Context, Format, Frame, cut_short, receipt_lines};
use crate::conversation;
use crate::transcript::{ending, time};

pub const FORMAT: Format = Format {
    name: "markdown",
    extension: "md",
    about: "A transcript to read",
    frame: Some(Frame { before: "", between: "\n---\n\n", after: "" }),
    recognises: |start| {
        start.starts_with("# ")
            && start.lines().nth(2).is_some_and(|it| it.starts_with("Session `"))
    },
    write,
};

const LONGEST_SUBJECT: usize = 160;

fn write(
    folder: &SessionFolder,
    context: &Context,
    out: &mut dyn Write,
) -> io::Result<Option<Damage>> {
    let (mut body, mut speaker) = (String::new(), "");
    let (state, damage) = conversation::read(folder, |entry| {
        let Some((by, text)) = paragraph(entry, context) else { return };
        if by == "User" || (by != speaker && !by.is_empty()) {
            body += &format!("\n## {by}, {}\n", time(entry.at));
            speaker = by;
        }
        body += &context.clean(&format!("\n{text}\n"));
    });
    if state.seq > 0 {
        let (id, started, cwd) = (&state.id, time(state.started_at), code(&state.cwd));
        let title = if state.title.is_empty() { "(no title)" } else { &state.title };
        let title = literal(title, context);
        let heading = format!("# {title}\n\nSession `{id}`, started {started} in {cwd}.\n");
        write!(out, "{}{body}", context.clean(&heading))?;
    }
    Ok(damage)
}

/// Who is speaking, if anyone, and what they say.
fn paragraph(entry: &Entry, context: &Context) -> Option<(&'static str, String)> {
    match &entry.block {
        Block::Message(message) if message.author == Author::User => {
            Some(("User", said(message, context)))
        }
        Block::Reply(reply)
            if !reply.is_summary && !matches!(reply.status, ReplyStatus::Failed(_)) =>
        {
            let text = reply.text();
            (!text.trim().is_empty())
                .then(|| ("Assistant", sanitize_markdown(&context.clean(&text))))
        }
        Block::Call(call) => match call.caller {
            Caller::Model => Some(("Assistant", called(call, context))),
            Caller::User { shared: true } => Some(("User", called(call, context))),
            Caller::User { shared: false } | Caller::Call { .. } | Caller::Until => None,
        },
        Block::Receipt(receipt) => {
            let lines =
                receipt_lines(receipt).map(|line| format!("> - {}", literal(&line, context)));
            Some(("", lines.collect::<Vec<_>>().join("\n")))
        }
        Block::CutShort(end) => Some(("", format!("*{}*", literal(&cut_short(end), context)))),
        _ => None,
    }
}

fn said(message: &Message, context: &Context) -> String {
    let files = message.attachments.iter().map(|file| format!("Attached {}.", code(&file.path)));
    let images = message.images.iter().map(|_| "Attached an image.".to_owned());
    [sanitize_markdown(&context.clean(&message.text))]
        .into_iter()
        .chain(files)
        .chain(images)
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn called(call: &Call, context: &Context) -> String {
    let subject = context.clean(call.caption(&call.parsed_arguments()).trim());
    let line = subject.lines().next().unwrap_or_default();
    let line = &line[..line.floor_char_boundary(LONGEST_SUBJECT)];
    let more = if line.len() < subject.len() { " …" } else { "" };
    let outcome = call.outcome().map_or("had not finished".into(), |outcome| ending(outcome, None));
    let mut text = format!("- {} {outcome}", code(format!("{} {line}{more}", call.name).trim()));
    for placed in &call.displays {
        if let Display::Diff { hunks, .. } = &placed.display {
            text += &format!("\n\n{}", fenced("diff", hunks.trim_end()));
        }
    }
    for placed in &call.displays {
        let Display::SubagentStarted { number: own, agent, title, session } = &placed.display
        else {
            continue;
        };
        let end = call.displays.iter().find_map(|placed| match placed.display {
            Display::SubagentEnded { number, outcome, .. } if number == *own => Some(outcome),
            _ => None,
        });
        let end = end.map_or("had not finished".into(), |outcome| ending(outcome, None));
        text += &format!(
            "\n  - {} {} {end}, in session {}",
            code(agent),
            literal(title, context),
            code(session)
        );
    }
    let inert = |item: &Todo| Todo { text: literal(&item.text, context), ..*item };
    let items: Vec<_> = call.todos().into_iter().flatten().map(inert).collect();
    text.extend(todo::checklist(&items).lines().flat_map(|line| ["\n  ", line]));
    if call.profile().kind == ToolKind::Question {
        text.extend(call.output.lines().map(|line| format!("\n  - {}", literal(line, context))));
    }
    text
}

/// Markdown as it was written, except that its HTML stays text and a code block that it leaves open is closed.
fn sanitize_markdown(text: &str) -> String {
    const AFTERWARDS: &str = "\n\nafterwards";
    let text = text.trim_end();
    let probe = format!("{text}{AFTERWARDS}");
    let (mut result, mut copied, mut fence) = (String::new(), 0, None);
    for (event, range) in Parser::new(&probe).into_offset_iter() {
        let end = range.end.min(text.len());
        match event {
            Event::Html(_) | Event::InlineHtml(_) if copied <= range.start && range.start < end => {
                result += &text[copied..range.start];
                result += &text[range.start..end].replace('<', "&lt;");
                copied = end;
            }
            Event::Start(pulldown_cmark::Tag::CodeBlock(_)) if range.end == probe.len() => {
                let opening = probe[range].trim_start();
                fence =
                    Some(&opening[..opening.len() - opening.trim_start_matches(['`', '~']).len()]);
            }
            _ => {}
        }
    }
    result += &text[copied..];
    result.extend(fence.into_iter().flat_map(|fence| ["\n", fence]));
    result
}

fn code(text: &str) -> String {
    let ticks = longest_backticks(text);
    let (fence, pad) = ("`".repeat(ticks + 1), if ticks > 0 { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", text.replace('\n', " "))
}

fn literal(text: &str, context: &Context) -> String {
    let escaped = |c: char| "\\`*_[]<>&".contains(c).then_some('\\').into_iter().chain([c]);
    context.clean(text).trim().replace('\n', " ").chars().flat_map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_said_cannot_swallow_the_rest_of_the_page() {
        assert_eq!(
            sanitize_markdown("Use `<b>` or <b>this</b>."),
            "Use `<b>` or &lt;b>this&lt;/b>."
        );
        assert_eq!(sanitize_markdown("<!-- never closed"), "&lt;!-- never closed");
        assert_eq!(sanitize_markdown("Look:\n````rust\nfn cut("), "Look:\n````rust\nfn cut(\n````");
        assert_eq!(sanitize_markdown("```\n<whole>\n```\n"), "```\n<whole>\n```");
    }
}
