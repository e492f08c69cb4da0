//! Events go in, and what a reader would see comes out.

mod calls;
mod facts;
mod markdown;
mod streaming;

use omp_engine::{
    CallFacts, CallId, Caller, Display, Event, Message, Millis, Outcome, PartKind, Record, State,
    Stop, Usage,
};
use serde_json::Value;

use super::{RenderOptions, Transcript};
use omp_text::Line;
use omp_text::theme::Theme;

/// A session with a frontend that draws a frame after every event.
struct Session {
    state: State,
    look: RenderOptions,
    now: Millis,
    transcript: Transcript,
    settled: Vec<Line>,
    parts: u32,
}

impl Session {
    fn new(width: usize) -> Self {
        let state = State { cwd: "/home/ada/calc".into(), ..State::default() };
        Self {
            state,
            look: look(width),
            now: 0,
            transcript: Transcript::default(),
            settled: Vec::new(),
            parts: 0,
        }
    }

    /// A turn has begun and its first reply streams. The prompt is left out of `settled`.
    fn replying(width: usize) -> Self {
        let mut session = Self::new(width);
        session.prompt("go");
        session.transcript = Transcript::default();
        session.state.entries.clear();
        session.settled.clear();
        session.request();
        session
    }

    fn apply(&mut self, event: Event) -> CallId {
        self.state.apply(&Record { seq: self.state.seq + 1, at: self.now, event });
        self.settled.extend(self.transcript.settle(&self.state, &self.look));
        self.state.seq
    }

    fn prompt(&mut self, text: &str) {
        self.apply(Event::MessageAdded { message: Message::from_user(text) });
    }

    fn request(&mut self) {
        self.parts = 0;
        self.apply(Event::RequestStarted { codec: 1, digest: String::new(), bytes: 0 });
    }

    fn part(&mut self, kind: PartKind, text: &str) -> CallId {
        let id = self.apply(Event::PartStarted { part: self.parts, kind });
        self.parts += 1;
        self.more(text);
        id
    }

    fn more(&mut self, text: &str) {
        self.apply(Event::PartExtended { part: self.parts - 1, text: text.into() });
    }

    fn end(&mut self, stop: Stop) {
        self.apply(Event::ReplyEnded { stop, usage: Usage::default() });
    }

    fn call(&mut self, caller: Caller, name: &str, arguments: Value) -> CallId {
        let (name, arguments) = (name.into(), arguments.to_string());
        let call = self.apply(Event::CallIssued { caller, name, arguments });
        self.apply(Event::CallStarted { call });
        call
    }

    fn print(&mut self, call: CallId, text: &str) {
        self.apply(Event::CallPrinted { call, text: text.into() });
    }

    fn display(&mut self, call: CallId, display: Display) {
        self.apply(Event::CallDisplayed { call, display });
    }

    fn finish(&mut self, call: CallId, outcome: Outcome, summary: &str) {
        self.finish_with(call, outcome, summary, CallFacts::default());
    }

    fn finish_with(&mut self, call: CallId, outcome: Outcome, summary: &str, facts: CallFacts) {
        if !summary.is_empty() {
            self.display(call, Display::Summary { text: summary.into() });
        }
        self.apply(Event::CallFinished { call, outcome, text: String::new(), facts });
    }

    fn live(&self) -> Vec<Line> {
        self.transcript.live(&self.state, &self.look, self.now)
    }

    fn next_frame(&self) -> Option<Millis> {
        self.transcript.next_frame(&self.state, &self.look, self.now)
    }

    /// Scrollback, and under a row of tildes the live tail, if there is one.
    fn screen(&self) -> String {
        let live = self.live();
        let border = (!live.is_empty()).then(|| Line::plain("~~~"));
        let lines: Vec<_> = self.settled.iter().cloned().chain(border).chain(live).collect();
        shown(&lines, self.look.width)
    }
}

fn look(width: usize) -> RenderOptions {
    RenderOptions::new(width, Theme::default())
}

fn terminal(lines: &[Line], width: usize) -> vt100::Parser {
    let size = |cells: usize| u16::try_from(cells).unwrap().try_into().unwrap();
    let mut terminal = vt100::Parser::new(size(200), size(width), 0);
    terminal.process(lines.iter().map(Line::to_ansi).collect::<Vec<_>>().join("\r\n").as_bytes());
    terminal
}

/// The rows of a terminal that the lines were written to.
fn shown(lines: &[Line], width: usize) -> String {
    let terminal = terminal(lines, width);
    let rows = terminal.screen().rows(0, width.try_into().unwrap());
    rows.map(|row| row.trim_end().to_owned()).collect::<Vec<_>>().join("\n").trim_end().into()
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|number| format!("line {number}\n")).collect()
}
