//! How the conversation looks: pure functions from the engine's state, a [`RenderOptions`] and a clock to styled lines.
//!
//! A [`Transcript`] follows a session and divides it into lines that are final and a tail that may change. [`entry`]
//! draws one block whole, and [`question`] an approval. Nothing here touches the terminal.

mod arguments;
mod call;
mod diff;
mod ending;
mod notes;
mod output;
mod question;
mod receipt;
mod reply;
#[cfg(test)]
mod tests;
mod todos;
mod transcript;
mod wording;

use omp_engine::state::{Block, Entry};
use omp_engine::{Millis, Severity, State};

pub use diff::{Row as DiffRow, draw_each as draw_diff_rows, rows as diff_rows};
pub use notes::{error, notice};
pub use omp_text::{Images, RenderOptions};
pub use question::question;
pub use receipt::file_stat;
pub use todos::todos;
pub use transcript::{Reach, Transcript, Unfolded};

use omp_text::figures::tokens;
use omp_text::theme::Theme;
use omp_text::{Line, image};

const SPINNER_MILLIS: Millis = 100;

/// One whole block as it stands at `now`, a call with the calls that it made. Lines of prose and code may be wider
/// than the look, for the terminal or [`Line::chop`] to break.
pub fn entry(state: &State, entry: &Entry, look: &RenderOptions, now: Millis) -> Vec<Line> {
    match &entry.block {
        Block::Message(message) => notes::message(message, look),
        Block::Reply(summary) if summary.is_summary => notes::summary(summary, look),
        Block::Reply(whole) => reply::whole(whole, look, now),
        Block::Call(whole) => call::draw(state, entry.seq, whole, look, now),
        Block::Notice { severity, text } => notice(*severity, text, look),
        Block::CutShort(end) => notes::cut_short(end, look),
        Block::Receipt(whole) => receipt::draw(whole, look),
        Block::Compacted { tokens_before, tokens_after } => {
            let [before, after] = [*tokens_before, *tokens_after].map(tokens);
            let text = format!("Compacted the conversation from about {before} tokens to {after}.");
            notice(Severity::Info, &text, look)
        }
    }
}

fn spinner(theme: &Theme, now: Millis) -> &'static str {
    let frames = theme.symbols.spinner;
    frames[(now / SPINNER_MILLIS % frames.len() as u64) as usize]
}

/// `14s`, `2m 05s`, `1h 02m`.
pub fn duration(millis: Millis) -> String {
    match millis / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
