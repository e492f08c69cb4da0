//! One page that needs nothing else: no server, font or library.
//!
//! Invariant: the session's text stays text. The template escapes it, Markdown's own HTML is turned into text, and the
//! page's policy lets only its own script and style run and nothing be fetched.

mod body;
mod calls;
mod markdown;

use std::io::{self, Write};

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use omp_engine::output::counted;
use omp_engine::state::{Block, Entry, PartBody, Reply, ReplyStatus};
use omp_engine::{Author, Image, Message, Seq, Severity, State, Stop, TurnEnd};
use omp_store::{Damage, SessionFolder};
use sha2::{Digest, Sha256};

use super::{Context, Format, cut_short, receipt_lines};
use crate::transcript::time;

pub const FORMAT: Format = Format {
    name: "html",
    extension: "html",
    about: "One page for any browser",
    frame: None,
    recognises: |start| start.starts_with("<!doctype html>") && start.contains(HEAD_LINES),
    write,
};

/// Lines of the template that mark a page as an export.
const HEAD_LINES: &str = r#"
<meta name="referrer" content="no-referrer">
<meta http-equiv="x-dns-prefetch-control" content="off">
"#;
const STYLE: &str = include_str!("../../../templates/session.css");
const SCRIPT: &str = include_str!("../../../templates/session.js");
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const LABEL_CHARACTERS: usize = 120;

#[derive(Template)]
#[template(path = "session.html")]
struct Head {
    policy: String,
    title: String,
    facts: Vec<String>,
    prompts: Vec<(Seq, String)>,
}

#[derive(Template)]
#[template(path = "item.html")]
struct Placed<'a> {
    seq: Seq,
    item: &'a Item,
}

enum Item {
    Prompt { label: String, time: String, parts: Vec<Part> },
    Answer { html: String },
    Aside { kind: &'static str, label: String, html: String },
    Call(calls::CallView),
    Remark { kind: &'static str, text: String },
}

/// Something inside a prompt or a call.
enum Part {
    Said(String),
    Label(String),
    Code {
        syntax: String,
        code: String,
    },
    Output(String),
    File {
        path: String,
        text: String,
    },
    /// Each line with its kind.
    Diff {
        path: String,
        lines: Vec<(&'static str, String)>,
    },
    Cell {
        syntax: String,
        title: String,
        facts: String,
        failed: bool,
    },
    Image {
        mime: String,
        base64: String,
    },
}

fn write(
    folder: &SessionFolder,
    context: &Context,
    mut out: &mut dyn Write,
) -> io::Result<Option<Damage>> {
    let (words, mut body) = (Words(context), body::Body::new()?);
    let (state, damage) = body.read(folder, words)?;
    if state.seq == 0 {
        return Ok(damage);
    }
    if let Some(damage) = &damage {
        body.add(damage.seq, &words.remark("error", &damage.to_string()))?;
    }
    let hash = |source: &str| BASE64_STANDARD.encode(Sha256::digest(source));
    let policy = format!(
        "default-src 'none'; img-src data:; style-src 'sha256-{}'; script-src 'sha256-{}'; \
         base-uri 'none'; form-action 'none'",
        hash(STYLE),
        hash(SCRIPT)
    );
    let title = words.clean(if state.title.is_empty() { "(no title)" } else { &state.title });
    let facts = facts(&state).iter().map(|fact| words.clean(fact)).collect();
    let (prompts, mut items) = body.finish()?;
    Head { policy, title, facts, prompts }.write_into(&mut out)?;
    io::copy(&mut items, out)?;
    write!(out, "</main>\n<script>{SCRIPT}</script>\n</body>\n</html>")?;
    Ok(damage)
}

fn facts(state: &State) -> Vec<String> {
    let (spent, mut facts) = (&state.spent, vec![time(state.started_at), state.cwd.clone()]);
    facts.extend(state.model.iter().map(|model| model.name()));
    facts.push(counted(state.turns, "turn", "turns"));
    let tokens = spent.all_tokens();
    facts.extend((tokens > 0).then(|| counted(tokens, "token", "tokens")));
    let least = if spent.unpriced_replies > 0 { "at least " } else { "" };
    facts.extend((spent.dollars > 0.0).then(|| format!("{least}${:.2}", spent.dollars)));
    facts
}

/// Makes the session's text fit for the page. Every string on it passes through this.
#[derive(Clone, Copy)]
struct Words<'a>(&'a Context<'a>);

impl Words<'_> {
    fn clean(self, text: &str) -> String {
        self.0.clean(text)
    }

    fn label(self, text: &str) -> String {
        let text = self.clean(text);
        text.trim().lines().next().unwrap_or_default().chars().take(LABEL_CHARACTERS).collect()
    }

    fn html(self, text: &str) -> String {
        markdown::to_html(&self.clean(text))
    }

    fn remark(self, kind: &'static str, text: &str) -> Item {
        Item::Remark { kind, text: self.clean(text) }
    }

    fn items(self, entry: &Entry) -> Vec<Item> {
        vec![match &entry.block {
            Block::Reply(reply) => return self.reply(reply),
            Block::Message(message) if message.author == Author::User => Item::Prompt {
                label: self.label(&message.text),
                time: time(entry.at),
                parts: self.message(message),
            },
            Block::Message(message) => Item::Aside {
                kind: "news",
                label: self.label(&message.text),
                html: self.html(&message.text),
            },
            Block::Call(call) => Item::Call(calls::view(call, self)),
            Block::Notice { severity: Severity::Info, text } => self.remark("", text),
            Block::Notice { text, .. } => self.remark("error", text),
            Block::CutShort(end @ TurnEnd::Cancelled) => self.remark("", &cut_short(end)),
            Block::CutShort(end) => self.remark("error", &cut_short(end)),
            Block::Receipt(receipt) => {
                return receipt_lines(receipt).map(|line| self.remark("", &line)).collect();
            }
            Block::Compacted { .. } => self.remark("", "The earlier conversation was compacted."),
        }]
    }

    fn message(self, message: &Message) -> Vec<Part> {
        let files = (message.attachments.iter())
            .map(|file| Part::File { path: self.clean(&file.path), text: self.clean(&file.text) });
        let said = Part::Said(self.clean(message.text.trim()));
        [said].into_iter().chain(files).chain(message.images.iter().map(image)).collect()
    }

    fn reply(self, reply: &Reply) -> Vec<Item> {
        let aside = |kind, label: &str, text| Item::Aside {
            kind,
            label: label.into(),
            html: self.html(text),
        };
        let parts = reply.parts.iter().filter_map(|part| match &part.body {
            PartBody::Text(text) | PartBody::Thinking(text) if text.trim().is_empty() => None,
            PartBody::Text(text) if reply.is_summary => Some(aside("news", "Summary", text)),
            PartBody::Text(text) => Some(Item::Answer { html: self.html(text) }),
            PartBody::Thinking(text) => Some(aside("thinking", "Thinking", text)),
            PartBody::RedactedThinking | PartBody::Call(_) => None,
        });
        let end = match &reply.status {
            ReplyStatus::Failed(failure) => {
                Some(format!("The request failed: {}", failure.message))
            }
            ReplyStatus::Streaming | ReplyStatus::Ended(Stop::Interrupted)
                if !reply.parts.is_empty() =>
            {
                Some("The reply was cut off here.".to_owned())
            }
            ReplyStatus::Streaming | ReplyStatus::Ended(_) => None,
        };
        parts.chain(end.map(|text| self.remark("error", &text))).collect()
    }
}

fn image(Image { mime, base64 }: &Image) -> Part {
    if IMAGE_TYPES.contains(&mime.as_str()) {
        Part::Image { mime: mime.clone(), base64: base64.clone() }
    } else {
        Part::Label("An image of a kind that the page does not show".into())
    }
}
