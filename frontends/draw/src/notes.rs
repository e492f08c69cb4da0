//! The blocks that are neither reply nor call: messages, notices, and how a turn went wrong.

use omp_engine::state::{Phase, Reply, ReplyStatus};
use omp_engine::{Author, Failure, Message, Millis, Severity, State, Topic, TurnEnd, UserError};

use super::output::{self, Keep};
use super::{RenderOptions, duration, image, wording};
use omp_text::figures::{count, size};
use omp_text::{Line, Style};

/// A longer message is mostly a paste, and is folded.
pub const MESSAGE_LINES: usize = 24;

/// A message or a notice is cut here, as one line of it may be a whole file.
const LONGEST_LINE_BYTES: usize = 4000;

pub fn message(message: &Message, look: &RenderOptions) -> Vec<Line> {
    let theme = &look.theme;
    let band = theme.tints.band.filter(|_| message.author == Author::User);
    // Without a band, colour sets a prompt apart.
    let prompt = if band.is_some() { theme.strong } else { theme.accent.bold() };
    let (mark, style) = match message.author {
        Author::User => (Line::new(theme.symbols.prompt, theme.accent.bold()), prompt),
        Author::Omp => (look.muted(theme.symbols.info), theme.muted),
    };
    let keep = match (message.author, &message.topic) {
        (Author::User, _) => Keep::first(MESSAGE_LINES, look),
        // The first line says how a job ended, and its last ones say why.
        (_, Some(Topic::JobsEnded { .. })) if !look.expanded => Keep::Ends(1, output::GLIMPSE),
        _ => Keep::first(output::GLIMPSE, look),
    };
    let retold = (message.author == Author::Omp).then(|| wording::news(message));
    let text = retold.as_ref().unwrap_or(&message.text);
    let mut lines = marked(mark, text, style, keep, look);
    lines = lines.into_iter().map(|line| line.tinted(band).filled(look.width)).collect();
    lines.extend(look.indented(2, |look| {
        let files = message.attachments.iter().map(|file| {
            let lines = || count(file.text.lines().count(), "line");
            let length = file.dimensions.clone().unwrap_or_else(lines);
            look.cut(look.muted(format!("@{}  {length}", file.path)))
        });
        files.chain(message.images.iter().map(|picture| image::draw(picture, look))).collect()
    }));
    lines
}

pub fn notice(severity: Severity, text: &str, look: &RenderOptions) -> Vec<Line> {
    let theme = &look.theme;
    let (mark, style) = match severity {
        Severity::Info => (look.muted(theme.symbols.info), theme.muted),
        Severity::Warning => (Line::new(theme.symbols.warning, theme.warning), Style::PLAIN),
        Severity::Error => (Line::new(theme.symbols.failure, theme.error), theme.error),
    };
    let tint = theme.tints.failure.filter(|_| severity == Severity::Error);
    marked(mark, text, style, Keep::All, look).into_iter().map(|line| line.tinted(tint)).collect()
}

pub fn error(error: &UserError, look: &RenderOptions) -> Vec<Line> {
    let mut lines = notice(Severity::Error, &error.message, look);
    if let Some(hint) = &error.hint {
        lines.extend(marked(Line::plain(" "), hint, Style::PLAIN, Keep::All, look));
    }
    lines
}

pub fn cut_short(end: &TurnEnd, look: &RenderOptions) -> Vec<Line> {
    let stopped = |text| {
        let mark = Line::new(look.theme.symbols.stopped, look.theme.warning);
        marked(mark, text, look.theme.muted, Keep::All, look)
    };
    match end {
        TurnEnd::Done => Vec::new(),
        TurnEnd::Cancelled => stopped("Interrupted"),
        TurnEnd::Crashed => stopped("Interrupted: omp ended before this turn did"),
        TurnEnd::Failed { error: cause } => error(cause, look),
    }
}

/// A compaction's summary is the model's reading, so it shows only when asked for.
pub fn summary(reply: &Reply, look: &RenderOptions) -> Vec<Line> {
    match reply.status {
        ReplyStatus::Streaming => notice(
            Severity::Info,
            &format!("Compacting: {} of notes", size(reply.text().len() as u64)),
            look,
        ),
        ReplyStatus::Ended(_) if look.expanded => notice(Severity::Info, &reply.text(), look),
        ReplyStatus::Ended(_) | ReplyStatus::Failed(_) => Vec::new(),
    }
}

/// Under a reply that failed after some of it was shown, since scrollback cannot be unwritten.
pub fn discarded(failure: &Failure, look: &RenderOptions) -> Vec<Line> {
    let text = format!("The reply above broke off and was discarded: {}", failure.message);
    notice(Severity::Warning, &text, look)
}

/// The countdown to the next attempt, with the cause.
pub fn retry(state: &State, look: &RenderOptions, now: Millis) -> Vec<Line> {
    let Some(Phase::Retrying { attempt, of, until, .. }) =
        state.turn.as_ref().map(|turn| turn.phase)
    else {
        return Vec::new();
    };
    let theme = &look.theme;
    let wait = duration(until.saturating_sub(now).next_multiple_of(1000));
    let mut line = Line::plain(format!("Retry {attempt} of {of} in {wait}"));
    if let Some(ReplyStatus::Failed(failure)) = state.last_reply().map(|reply| &reply.status) {
        line.push(format!("{}{}", theme.symbols.separator, failure.message), theme.muted);
    }
    let mark = Line::new(theme.symbols.warning, theme.warning).padded(2);
    line.truncated(2 * look.width, theme.symbols.ellipsis).hang(&mark, look.width)
}

fn marked(mark: Line, text: &str, style: Style, keep: Keep, look: &RenderOptions) -> Vec<Line> {
    let text = if text.trim().is_empty() { " " } else { text.trim_matches(['\r', '\n']) };
    let mut margin = mark.padded(2);
    let draw = |line: &str| {
        let line = if look.expanded {
            line.into()
        } else {
            output::clipped(line, LONGEST_LINE_BYTES, look)
        };
        Line::new(line, style).hang(&std::mem::replace(&mut margin, Line::plain("  ")), look.width)
    };
    output::fold(text, keep, draw, |note| Line::plain("  ").then(&note), look)
}
