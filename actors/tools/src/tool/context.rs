//! What a running call can reach.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use omp_engine::files::FileView;
use omp_engine::{CallFacts, CallId, Caller, Display, Report, State, window};
use omp_host::{Config, Host, Secrets, Workspace};
use tokio::sync::{Mutex, Notify};
use tokio_util::sync::CancellationToken;

use super::output::Output;
use crate::{CallResult, Reporter, ToolError};

/// What is printed within this time makes one report.
const BATCH_DELAY: Duration = Duration::from_millis(20);

/// What a running call has: its session, its settings and its output.
pub struct CallContext {
    pub call: CallId,
    pub workspace: Arc<Workspace>,
    pub config: Config,
    pub secrets: Secrets,
    /// The session's own folder.
    pub session: PathBuf,
    pub cancel: CancellationToken,
    pub reporter: Reporter,
    /// The session as it was when the call began.
    pub state: State,
    after_changes: RefCell<Option<LocalBoxFuture<'static, ()>>>,
    output: RefCell<Output>,
    facts: RefCell<CallFacts>,
    printed: Notify,
    /// Held from taking text until the session has it, so that nothing overtakes it.
    reporting: Mutex<()>,
}

impl CallContext {
    pub fn new(
        call: CallId,
        host: &Host,
        session: PathBuf,
        cancel: CancellationToken,
        reporter: Reporter,
        state: State,
    ) -> Self {
        let room = window::room_for_output(&state);
        let output = RefCell::new(Output::new(&session, call, room, host.secrets.masker()));
        let (printed, reporting) = (Notify::new(), Mutex::new(()));
        Self {
            call,
            workspace: host.workspace.clone(),
            config: host.config.clone(),
            secrets: host.secrets.clone(),
            session,
            cancel,
            reporter,
            state,
            after_changes: RefCell::default(),
            output,
            facts: RefCell::default(),
            printed,
            reporting,
        }
    }

    /// Has `work` done once the call can change no more files.
    pub fn after_changes(&self, work: impl Future<Output = ()> + 'static) {
        self.after_changes.replace(Some(Box::pin(work)));
    }

    /// Says that the call has made all its changes. Whatever changes later is not the call's doing.
    pub async fn end_changes(&self) {
        if let Some(work) = self.after_changes.take() {
            work.await;
        }
    }

    /// Adds to what the caller receives, less terminal escapes and redrawn lines. The bytes need not end at a
    /// character's end, and there may be any amount of them.
    pub async fn print(&self, bytes: impl AsRef<[u8]>) {
        self.output.borrow_mut().print(bytes.as_ref());
        self.printed.notify_one();
        tokio::task::consume_budget().await;
    }

    /// Adds text as it is, such as a file's, in which every character counts.
    pub fn print_verbatim(&self, text: &str) {
        self.output.borrow_mut().print_verbatim(text);
        self.printed.notify_one();
    }

    /// What is printed next begins a line.
    pub fn start_line(&self) {
        self.output.borrow_mut().start_line();
    }

    /// What is printed next is cut apart from what came before, and leaves room for `later` such parts.
    pub fn next_part(&self, later: usize) {
        self.output.borrow_mut().next_part(later);
    }

    /// Whether a display would now stand earlier in the text than where it belongs.
    pub fn is_past_head(&self) -> bool {
        self.output.borrow().is_past_head()
    }

    pub async fn display(&self, display: Display) {
        // A summary has no place within the text, so it need not cost the text a report of its own.
        if !matches!(display, Display::Summary { .. }) {
            self.report(Output::take_printed).await;
        }
        self.reporter.report(Report::Displayed { call: self.call, display }).await;
    }

    /// Shows the model an image from outside, fitted to what providers take. False if a note had to take its place.
    pub async fn show_image(&self, base64: String) -> bool {
        match crate::picture::admit(base64).await {
            Ok(picture) => self.display(Display::Image { image: picture.image }).await,
            Err(fault) => {
                self.start_line();
                self.print(format!("[An image could not be shown: {fault}.]\n")).await;
                return false;
            }
        }
        true
    }

    pub async fn summarize(&self, text: impl Into<String>) {
        self.display(Display::Summary { text: text.into() }).await;
    }

    /// Ends the output with a line for the model alone, which says what the summary tells people.
    pub async fn conclude(&self, line: &str, summary: impl Into<String>) {
        self.start_line();
        self.print(line).await;
        self.facts.borrow_mut().closing_lines = 1;
        self.summarize(summary).await;
    }

    /// Gives the summary of a call that added and removed so many lines of files.
    pub async fn summarize_change(&self, added: usize, removed: usize) {
        self.facts.borrow_mut().changed_lines = Some((added, removed));
        self.summarize(format!("+{added} -{removed}")).await;
    }

    /// Sets [`CallFacts::is_clean_exit`].
    pub fn note_clean_exit(&self) {
        self.facts.borrow_mut().is_clean_exit = true;
    }

    /// Sets [`CallFacts::colors`] from the end of what was printed.
    pub fn note_colors(&self, printed: &[u8]) {
        self.facts.borrow_mut().colors =
            omp_engine::output::colors(&String::from_utf8_lossy(printed));
    }

    /// Adds to [`CallFacts::remarks`]. The model is not sent it.
    pub fn remark(&self, text: impl Into<String>) {
        self.facts.borrow_mut().remarks.push(text.into());
    }

    /// Records what the model now knows of the file at this real path.
    pub async fn saw(&self, path: &Path, view: FileView) {
        let path = path.to_string_lossy().into_owned();
        self.reporter.report(Report::SawFile { call: self.call, path, view }).await;
    }

    /// Reports what has been printed, without waiting for more.
    pub async fn flush(&self) {
        self.report(Output::take_printed).await;
    }

    /// Runs another tool, through the gate.
    pub async fn call(&self, name: String, arguments: String) -> Option<CallResult> {
        self.flush().await;
        self.reporter.call(self.call, name, arguments).await
    }

    /// Reports what is printed until the call is `over`. It is never dropped halfway, since that could lose a report.
    pub async fn keep_reporting(&self, over: &CancellationToken) {
        loop {
            let due = async {
                if !self.output.borrow().has_new_preview() {
                    self.printed.notified().await;
                }
                tokio::time::sleep(BATCH_DELAY).await;
            };
            if over.run_until_cancelled(due).await.is_none() {
                return;
            }
            self.report(Output::take_printed).await;
            self.report(Output::take_preview).await;
        }
    }

    /// The text that has not been reported, and the facts of the whole output.
    pub fn finish(self, error: Option<&ToolError>) -> (String, CallFacts) {
        let mut facts = self.facts.into_inner();
        let mut output = self.output.into_inner();
        if let Some(error) = error.filter(|error| !error.text.is_empty()) {
            output.start_line();
            output.print(error.text.as_bytes());
            facts =
                CallFacts { remarks: facts.remarks, colors: facts.colors, ..*error.facts.clone() };
        }
        // What a cell's call returns is data, to which nothing is added.
        let is_for_code = self
            .state
            .call(self.call)
            .is_some_and(|call| matches!(call.caller, Caller::Call { .. }));
        if (error.is_some() || !is_for_code)
            && let Some(note) = self.workspace.lost_folder_note()
        {
            output.start_line();
            output.print(note.as_bytes());
            facts.closing_lines = 0;
        }
        let text = output.finish();
        (text, CallFacts { is_cut: output.is_cut(), ..facts })
    }

    async fn report(&self, take: fn(&mut Output) -> Option<Report>) {
        let _in_order = self.reporting.lock().await;
        let report = take(&mut self.output.borrow_mut());
        if let Some(report) = report {
            self.reporter.report(report).await;
        }
    }
}
