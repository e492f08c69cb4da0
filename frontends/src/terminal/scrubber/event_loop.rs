//! The loop around the scrubber, on the terminal's alternate screen.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use omp_engine::{Millis, Seq, UserError};
use omp_host::Workspace;
use omp_replay::Timeline;
use omp_store::SessionFolder;
use omp_tools::snapshots;

use super::{Choice, Outcome, Purpose, Scrubber, prompts};
use crate::terminal::chord;
use crate::terminal::tty::unusable;
use crate::terminal::window::{Input, Window};
use omp_draw::RenderOptions;

const FRAME: Duration = Duration::from_millis(33);
const LIVE_POLL: Duration = Duration::from_millis(250);

/// Runs the scrubber until the user leaves it. Starts at the event `at`, or else where the purpose calls for. `None` if
/// the user left without choosing.
pub async fn run(
    workspace: Arc<Workspace>,
    folder: SessionFolder,
    at: Option<Seq>,
    purpose: Purpose,
    options: RenderOptions,
) -> Result<Option<Choice>, UserError> {
    let mut window = Window::open(&options.theme)?;
    let is_live = folder.is_live();
    let mut opening = tokio::task::spawn_blocking(move || open(&folder, at, purpose));
    window.draw(vec![options.muted("Reading the log")].into())?;
    let mut typed_ahead = VecDeque::new();
    let timeline = loop {
        tokio::select! {
            opened = &mut opening => break opened.map_err(|error| unusable(error.into()))??,
            input = window.next_input() => match input? {
                Input::Key(key) if chord::is(key, "q esc ctrl+c") => return Ok(None),
                input => typed_ahead.push_back(input),
            },
        }
    };

    let mut scrubber =
        Scrubber { is_live, ..Scrubber::new(timeline, purpose, options, window.size()) };
    let mut comparing = None;
    let (began, mut poll) = (Instant::now(), tokio::time::interval(LIVE_POLL));
    poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        match scrubber.outcome.take() {
            Some(Outcome::Left) => return Ok(None),
            Some(Outcome::Chose(choice)) => return Ok(Some(*choice)),
            None => window.draw(scrubber.view(window.size()))?,
        }
        if comparing.is_none()
            && let Some((change_range, end, at)) = scrubber.wanted_comparison()
        {
            let workspace = workspace.clone();
            // The scrubber also shows sessions that nobody has open, so it makes its previews itself.
            let compare = move || {
                let with_preview = |plan: snapshots::Plan| {
                    let preview = plan.preview(false);
                    (plan, preview)
                };
                (change_range, snapshots::plan(&workspace, &end, Some(at)).map(with_preview))
            };
            comparing = Some(tokio::task::spawn_blocking(compare));
        }
        let frame = scrubber.player.clock().map(|_| tokio::time::sleep(FRAME));
        let next_input = async {
            match typed_ahead.pop_front() {
                Some(input) => Ok(input),
                None => window.next_input().await,
            }
        };
        let input = tokio::select! {
            input = next_input => Some(input?),
            Some(()) = OptionFuture::from(frame) => None,
            _ = poll.tick(), if scrubber.is_live => scrubber.refresh().map(|()| None)?,
            Some(compared) = OptionFuture::from(comparing.as_mut()) => {
                scrubber.comparison = Some(compared.map_err(|error| unusable(error.into()))?);
                comparing = None;
                None
            }
        };
        // The time for which omp was suspended must not be played.
        if matches!(input, Some(Input::Disturbed)) {
            scrubber.player.pause();
        }
        scrubber.tick(began.elapsed().as_millis() as Millis);
        match input {
            Some(Input::Key(key)) => scrubber.key(key),
            Some(Input::Paste(text)) => scrubber.paste(&text),
            Some(Input::Disturbed) | None => {}
        }
    }
}

fn open(folder: &SessionFolder, at: Option<Seq>, purpose: Purpose) -> Result<Timeline, UserError> {
    let mut timeline = Timeline::open(folder)?;
    let last = timeline.end().seq;
    let last_prompt = prompts(&timeline).next_back().filter(|_| purpose == Purpose::Rewind);
    match at.or(last_prompt) {
        Some(at) if at > last => Err(match timeline.damage() {
            Some(damage) => damage.clone().into(),
            None => omp_replay::no_such_event(folder, at, last),
        }),
        at => timeline.seek(at.unwrap_or(last)).map(|()| timeline),
    }
}
