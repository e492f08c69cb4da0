//! The loop around the scrubber, on the terminal's alternate screen.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyEventKind};
use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use omp_engine::{Millis, Seq, UserError};
use omp_host::Workspace;
use omp_replay::Timeline;
use omp_store::SessionFolder;
use omp_tools::snapshots;

use super::{Choice, Outcome, Purpose, Scrubber, prompts};
use crate::terminal::chord;
use crate::terminal::event_loop::unusable;
use crate::terminal::signals::{Signalled, Signals, ended_by_signal};
use crate::terminal::tty::Tty;
use crate::terminal::window::Window;
use omp_draw::RenderOptions;
use omp_text::Line;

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
    let mut signals = Signals::listen().map_err(unusable)?;
    let mut window = Window::open().map_err(unusable)?;
    let mut input = crate::terminal::keyboard::events();
    let is_live = folder.is_live();
    let mut opening = tokio::task::spawn_blocking(move || open(&folder, at, purpose));
    let _ = window.draw(vec![Line::new("Reading the log", options.theme.muted)].into());
    let mut typed_ahead = Vec::new();
    let timeline = loop {
        tokio::select! {
            opened = &mut opening => break opened.map_err(|error| unusable(error.into()))??,
            Signalled::Interrupted | Signalled::HungUp = signals.next() => return Err(ended_by_signal()),
            event = input.next() => match event {
                Some(Ok(Event::Key(key))) if chord::is(key, "q esc ctrl+c") => return Ok(None),
                Some(Ok(event)) => typed_ahead.push(event),
                Some(Err(_)) | None => return Ok(None),
            },
        }
    };

    let mut input = futures_util::stream::iter(typed_ahead).map(Ok).chain(input);
    let mut scrubber =
        Scrubber { is_live, ..Scrubber::new(timeline, purpose, options, window.tty.size()) };
    let mut comparing = None;
    let (began, mut poll) = (Instant::now(), tokio::time::interval(LIVE_POLL));
    poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        match scrubber.outcome.take() {
            Some(Outcome::Left) => return Ok(None),
            Some(Outcome::Chose(choice)) => return Ok(Some(*choice)),
            None => window.draw(scrubber.view(window.tty.size())).map_err(unusable)?,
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
        let event = tokio::select! {
            signalled = signals.next() => match signalled {
                Signalled::Interrupted | Signalled::HungUp => return Err(ended_by_signal()),
                Signalled::Continued if window.tty.is_raw() => None,
                Signalled::Continued => window.take(Tty::take).map(|()| None).map_err(unusable)?,
            },
            event = input.next() => Some(event.ok_or_else(ended_by_signal)?.map_err(unusable)?),
            Some(()) = OptionFuture::from(frame) => None,
            _ = poll.tick(), if scrubber.is_live => scrubber.refresh().map(|()| None)?,
            Some(compared) = OptionFuture::from(comparing.as_mut()) => {
                scrubber.comparison = Some(compared.map_err(|error| unusable(error.into()))?);
                comparing = None;
                None
            }
        };
        scrubber.tick(began.elapsed().as_millis() as Millis);
        match event {
            Some(Event::Key(key)) if chord::is(key, "ctrl+z") => {
                scrubber.player.pause();
                window.take(Tty::suspend).map_err(unusable)?
            }
            Some(Event::Key(key)) if key.kind != KeyEventKind::Release => scrubber.key(key),
            Some(Event::Paste(text)) => scrubber.paste(&text),
            Some(Event::Resize(..)) => window.shown.clear(),
            _ => {}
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
