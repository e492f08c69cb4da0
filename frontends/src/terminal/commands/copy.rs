use std::io::Write;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use omp_engine::{State, UserError};
use omp_host::Host;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::Slash;
use crate::terminal::app::{App, Effect};

pub const COMMAND: Slash = Slash {
    arguments: "[code]",
    ..Slash::new("copy", "Copy the last reply, or its last block of code", |app, what| {
        let text = wanted_text(&app.state, what)?;
        to_clipboard(app, text);
        Ok(())
    })
};

/// Each with the variable that shows it to be of use.
const CLIPBOARDS: &[(&str, &[&str])] = &[
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    ("DISPLAY", &["xsel", "--clipboard", "--input"]),
    ("__CF_USER_TEXT_ENCODING", &["pbcopy"]),
    ("TMUX", &["tmux", "load-buffer", "-w", "-"]),
];

/// Copies a text with a program of this machine or, failing that, through the terminal.
pub fn to_clipboard(app: &mut App, text: String) {
    app.off_thread(
        move |host| (through_program(host, &text), text),
        |app, (copied, text)| {
            if copied {
                return app.hint("copied");
            }
            app.request(Effect::Write(format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))));
            app.hint("asked the terminal to copy it");
        },
    );
}

fn wanted_text(state: &State, what: &str) -> Result<String, UserError> {
    let replies = state.entries.iter().rev().filter_map(|entry| entry.block.as_reply());
    let reply = replies.map(|reply| reply.text()).find(|text| !text.trim().is_empty());
    let reply = reply.ok_or_else(|| UserError::new("there is no reply to copy yet"))?;
    Ok(match what {
        "" => reply,
        "code" => last_code(&reply)
            .ok_or_else(|| UserError::new("the last reply has no block of code"))?,
        _ => {
            return Err(UserError::usage(format!("cannot copy `{what}`"))
                .hint("use `/copy` or `/copy code`"));
        }
    })
}

fn through_program(host: &Host, text: &str) -> bool {
    let copy = |words: &[&str]| {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn().ok()?;
        let written = child.stdin.take().map(|mut stdin| stdin.write_all(text.as_bytes()));
        Some(child.wait().ok()?.success() && written?.is_ok())
    };
    CLIPBOARDS.iter().any(|(variable, words)| {
        host.workspace.variable(variable).is_some() && copy(words) == Some(true)
    })
}

fn last_code(markdown: &str) -> Option<String> {
    let (mut last, mut open) = (None, None::<String>);
    for event in Parser::new(markdown) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(_)), _) => open = Some(String::new()),
            (Event::Text(text), Some(code)) => code.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => last = open.take(),
            _ => {}
        }
    }
    last
}
