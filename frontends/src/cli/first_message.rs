//! The message that a run starts with: words, `@file`s and piped input.

use std::io::{IsTerminal, stdin};

use omp_engine::request::Submit;
use omp_engine::{Delivery, Message, UserError};
use omp_host::Host;
use omp_host::files::text_file::Text;
use omp_tools::attach;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::say;

const MAX_PIPED_BYTES: u64 = 16 << 20;
const PIPE_NOTICE_DELAY: Timespec = Timespec { tv_sec: 3, tv_nsec: 0 };

/// Makes the first prompt from the command line's words and from piped input.
pub fn gather(words: &[String], host: &Host) -> Result<Submit, UserError> {
    let mut message = Message::default();
    let mut said = Vec::new();
    for word in words {
        // A quoted sentence may start with @ and be no path.
        let is_path = |path: &&str| {
            !path.contains(char::is_whitespace) || host.workspace.resolve(path).exists()
        };
        match word.strip_prefix('@').filter(|path| !path.is_empty()).filter(is_path) {
            Some(path) => attach::file(&mut message, path, &host.workspace)?,
            None => said.push(word.as_str()),
        }
    }
    message.text = said.join(" ");
    for file in message.attachments.iter().filter(|file| file.text.contains('\u{fffd}')) {
        let path = &file.path;
        let text =
            format!("`{path}` has bytes that are not UTF-8, which the model sees as \u{fffd}");
        say("warning", &text);
    }
    Ok(Submit { suffix: piped()?, ..Submit::new(message, Delivery::Steer) })
}

fn piped() -> Result<String, UserError> {
    let stdin = stdin();
    if stdin.is_terminal() {
        return Ok(String::new());
    }
    // A slow command may be feeding the pipe, so we wait. But a caller that only forgot to close it should hear why.
    if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&PIPE_NOTICE_DELAY)) == Ok(0) {
        say("note", "waiting for piped input to end; if there is none, run omp with `< /dev/null`");
    }
    let text = Text::from_reader(stdin.lock(), "the piped input", MAX_PIPED_BYTES)?;
    text.damage().inspect(|damage| say("warning", &damage.with_hint()));
    Ok(text.lossy())
}
