//! `omp replay`: a session's log in the scrubber, or as a transcript, as events, as a state or as a request.

use std::io::{self, BufWriter, Write};

use omp_engine::{Record, Seq, State, UserError};
use omp_replay::{Playback, Proof, Transcript, Verification};
use omp_store::{Cause, Damage, SessionFolder};

use super::source::session_to_read;
use super::{CliResult, Globals, print_json, say};
use crate::terminal::tty;
use omp_text::sanitize_lines;

/// Show what happened in a session, without running any of it again
#[derive(clap::Args)]
pub struct Replay {
    /// An id, the start of one, `last` for the newest in this folder, or a .jsonl file
    #[arg(default_value = "last")]
    session: String,
    /// Stop after this event, or open the scrubber there
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u64).range(1..))]
    at: Option<Seq>,
    /// Go on until the session closes
    #[arg(long)]
    follow: bool,
    /// Print the transcript even on a terminal, where the scrubber would open
    #[arg(long, group = "view")]
    plain: bool,
    /// Print each event as a line of JSON
    #[arg(long, group = "view")]
    events: bool,
    /// Print the state that the events fold into, as JSON
    #[arg(long, group = "view", conflicts_with = "follow")]
    state: bool,
    /// Print the body of the Nth model request, byte for byte
    #[arg(long, group = "view", value_name = "N", conflicts_with_all = ["at", "follow"])]
    request: Option<u64>,
    /// Check the sequence, the checksums and every request's digest
    #[arg(long, group = "view", conflicts_with_all = ["at", "follow"])]
    verify: bool,
}

impl Replay {
    pub async fn run(self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        let folder = session_to_read(&services.host, &self.session)?;
        let prints = self.plain || self.follow || self.events || self.state || self.verify;

        if !prints && self.request.is_none() && tty::is_present() && !tty::is_dumb() {
            return super::scrub::run(globals, services, folder, self.at).await;
        }
        let mut out = BufWriter::new(io::stdout().lock());
        let shown = self.show(&folder, &mut out);
        out.flush()?;
        shown
    }

    fn show<W: Write>(&self, folder: &SessionFolder, out: &mut W) -> CliResult {
        if let Some(number) = self.request {
            return print_request(folder, number, out);
        }
        if self.verify {
            return print_verification(folder, omp_replay::verify(folder), out);
        }
        let ending = if self.events {
            self.play(folder, out, |record, out| print_json(record, out))?
        } else if self.state {
            let mut state = State::default();
            let ending = self.play(folder, out, |record, _| {
                state.apply(record);
                Ok(())
            })?;
            // The state at any other point than the one asked for would be a wrong answer.
            if state.seq > 0 && self.at.is_none_or(|at| at == state.seq) {
                print_json(&state, out)?;
            }
            ending
        } else {
            let mut transcript = Transcript::default();
            let ending =
                self.play(folder, out, |record, out| print_text(&transcript.push(record), out))?;
            print_text(&transcript.finish(), out)?;
            ending
        };
        out.flush()?;
        Ok(self.judge(folder, ending)?)
    }

    /// Returns the last seq that was shown, or the damage that came after it.
    fn play<W: Write>(
        &self,
        folder: &SessionFolder,
        out: &mut W,
        mut show: impl FnMut(&Record, &mut W) -> io::Result<()>,
    ) -> io::Result<Result<Seq, Damage>> {
        let mut playback = Playback::new(folder, self.at);
        loop {
            for record in &mut playback {
                match record {
                    Ok(record) => show(&record, out)?,
                    Err(damage) => return Ok(Err(damage)),
                }
            }
            out.flush()?;
            if !(self.follow && playback.wait_for_more()) {
                return Ok(Ok(playback.seq()));
            }
        }
    }

    fn judge(&self, folder: &SessionFolder, ending: Result<Seq, Damage>) -> Result<(), UserError> {
        match (ending, self.at) {
            (Ok(last), Some(at)) if last < at => Err(omp_replay::no_such_event(folder, at, last)),
            (Ok(_), _) => Ok(()),
            (Err(damage @ Damage { seq: 2.., cause: Cause::TornTail { .. }, .. }), None) => {
                say("warning", &damage.to_string());
                Ok(())
            }
            (Err(damage), _) => Err(damage.into()),
        }
    }
}

fn print_text(text: &str, out: &mut impl Write) -> io::Result<()> {
    out.write_all(sanitize_lines(text).as_bytes())
}

fn print_request(folder: &SessionFolder, number: u64, out: &mut impl Write) -> CliResult {
    let request = omp_replay::request(folder, number)?;
    match request.proof {
        Proof::Matches => {}
        Proof::NotCheckable { codec: omp_engine::wire::UNCHECKABLE } => {
            say("warning", "this request was imported or masked; its bytes differ")
        }
        Proof::NotCheckable { codec } => {
            let sender = format!("another version of omp (codec {codec})");
            say("warning", &format!("{sender} sent this request; its bytes may differ"));
        }
        Proof::Differs => return Err(differs(number, request.seq).into()),
    }
    Ok(out.write_all(&request.body)?)
}

fn differs(number: u64, seq: Seq) -> UserError {
    UserError::new(format!("request {number}, at event {seq}, does not match its digest"))
        .hint("the events before it no longer give the bytes that were sent; please report this")
}

fn print_verification(
    folder: &SessionFolder,
    found: Verification,
    out: &mut impl Write,
) -> CliResult {
    let Verification { events, matching_requests, uncheckable_requests, .. } = found;
    let salvaged = found.salvaged.iter().map(|file| {
        UserError::new(format!("{file} is damaged, though all its events could be recovered"))
            .hint(format!("check the disk that holds {}", folder.path().display()))
    });
    let differing = found.differing_requests.iter().map(|&(number, seq)| differs(number, seq));
    let mut faults: Vec<_> =
        salvaged.chain(differing).chain(found.damage.map(Into::into)).collect();

    let verdict = if faults.is_empty() { "ok" } else { "not ok" };
    write!(out, "{verdict}: events read: {events}, requests that match: {matching_requests}")?;
    if uncheckable_requests > 0 {
        write!(
            out,
            ", not checkable (imported, masked or from another codec version): {uncheckable_requests}"
        )?;
    }
    writeln!(out)?;
    out.flush()?;
    let last = faults.pop();
    for fault in faults.iter() {
        say("error", &fault.message);
    }
    last.map_or(Ok(()), |fault| Err(fault.into()))
}
