//! What an `eval` call prints and displays.
//!
//! Invariant: a call has a bounded number of displays, whatever its cells do.

use std::time::Instant;

use omp_engine::cells::{Cell, Language};
use omp_engine::output::counted;
use omp_engine::{Display, Outcome};
use omp_tools::CallContext;

use crate::kernel::{Bundle, CellEvent};

const MAX_IMAGES: u64 = 16;
const MAX_STATUS_LINES: u64 = 200;
const MAX_MARKED_JSON: u64 = 200;
const MAX_JSON_CHARACTERS: usize = 8000;

/// Turns the events of one call's cells into its output and its displays.
pub(super) struct Printer<'a> {
    context: &'a CallContext,
    cells: usize,
    images: u64,
    status_lines: u64,
    json_values: u64,
    /// These three are the current cell's.
    language: Language,
    started: Instant,
    has_text: bool,
}

impl<'a> Printer<'a> {
    pub fn new(context: &'a CallContext, cells: usize) -> Self {
        let (images, status_lines, json_values, has_text) = Default::default();
        let (language, started) = (Language::Python, Instant::now());
        Self { context, cells, images, status_lines, json_values, language, started, has_text }
    }

    pub async fn start_cell(&mut self, index: usize, Cell { language, title, .. }: &Cell) {
        self.language = *language;
        self.started = Instant::now();
        self.has_text = false;
        self.context.next_part(self.cells - index - 1);
        if self.cells > 1 {
            let gap = if index > 0 { "\n" } else { "" };
            let title = title.as_deref().unwrap_or_default();
            self.context.start_line();
            self.context
                .print(format!("{gap}[{}/{}] {title}", index + 1, self.cells).trim_end())
                .await;
        }
        let index = index as u32;
        let language = *language;
        let title = title.clone();
        self.context.display(Display::CellStarted { index, language, title }).await;
    }

    pub async fn end_cell(&mut self, outcome: Outcome) {
        if self.has_text {
            self.context.start_line();
        }
        self.context.next_part(0);
        let millis = self.started.elapsed().as_millis() as u64;
        self.context.display(Display::CellEnded { outcome, millis }).await;
        if self.cells > 1 && !self.has_text && outcome == Outcome::Succeeded {
            self.context.print(" (ok)").await;
        }
    }

    pub async fn finish(&mut self, succeeded: bool) {
        if self.images > MAX_IMAGES {
            let images = self.images;
            self.line(&format!("[Only the first {MAX_IMAGES} of {images} images are shown.]"))
                .await;
        } else if succeeded && self.cells == 1 && !self.has_text {
            let shown = (self.images > 0).then(|| counted(self.images, "image", "images"));
            self.line(&format!("({})", shown.as_deref().unwrap_or("no output"))).await;
        }
    }

    pub async fn show(&mut self, event: CellEvent) {
        match event {
            CellEvent::Lost(loss) => self.line(&loss.notice(self.language)).await,
            CellEvent::PassedOver { reason, program } => {
                self.line(&format!("[{reason}. Cells run on `{}`.]", program.display())).await;
            }
            CellEvent::Earlier(text) if !text.trim().is_empty() => {
                let text = text.trim_end();
                self.line(&format!("[Printed before this cell:]\n{text}\n[This cell:]")).await;
            }
            CellEvent::Output(bytes) => {
                if !std::mem::replace(&mut self.has_text, true) {
                    self.context.start_line();
                }
                self.context.print(bytes).await;
            }
            CellEvent::Display(bundle) => self.show_bundle(bundle).await,
            CellEvent::Status { op, text } if self.status_lines < MAX_STATUS_LINES => {
                self.status_lines += 1;
                self.context.display(Display::Status { op, text }).await;
            }
            CellEvent::Earlier(_) | CellEvent::Status { .. } | CellEvent::Call { .. } => {}
        }
    }

    /// Prints text on lines of its own.
    pub async fn line(&mut self, text: &str) {
        self.has_text = true;
        self.context.start_line();
        self.context.print(text).await;
        self.context.start_line();
    }

    /// Shows a value in one form only, so that the model reads nothing twice.
    async fn show_bundle(&mut self, mut bundle: Bundle) {
        if let Some(image) = bundle.png.take().or(bundle.jpeg.take()) {
            self.show_image(image).await;
        } else if let Some(json) = &bundle.json {
            self.show_json(json).await;
        } else if let Some(text) = bundle.into_text() {
            self.line(&text).await;
        }
    }

    async fn show_image(&mut self, base64: String) {
        self.images += 1;
        if self.images > MAX_IMAGES {
            return;
        }
        self.has_text |= !self.context.show_image(base64).await;
    }

    async fn show_json(&mut self, json: &str) {
        self.json_values += 1;
        self.line(&format!("display[{}]:", self.json_values)).await;
        let cut = json.char_indices().nth(MAX_JSON_CHARACTERS).map(|(at, _)| at);
        let shown = &json[..cut.unwrap_or(json.len())];
        if self.json_values <= MAX_MARKED_JSON && !self.context.is_past_head() {
            self.context.display(Display::Json { lines: shown.lines().count() as u32 }).await;
        }
        self.line(shown).await;
        if cut.is_some() {
            self.line(&format!("[Cut at {MAX_JSON_CHARACTERS} characters.]")).await;
        }
    }
}
