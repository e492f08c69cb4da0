//! All that one call prints, from bytes to bounded reports.
//!
//! Invariant: text reaches the log and the artifact only through [`Output::admit`].

use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Decoder, UTF_8};
use omp_engine::mask::{MaskStream, Masker};
use omp_engine::output::Escapes;
use omp_engine::{CallId, Report};
use tokio::time::Instant;

use super::artifact::{self, Artifact};
use super::excerpt::{Excerpt, preview_limits};
use super::redraws::Redraws;

/// One call's output, which is decoded, masked and cut on its way to the log.
pub(crate) struct Output {
    call: CallId,
    decoder: Decoder,
    /// UTF-16 has been printed. Its NULs are dropped, as they would hide a secret from the masker.
    is_wide: bool,
    escapes: Escapes,
    mask: MaskStream,
    /// Of the text that `mask` holds back.
    form: Form,
    within_line: bool,
    redraws: Redraws,
    excerpt: Excerpt,
    artifact: Artifact,
    /// The last preview that was reported, how many there were, and when the next may go.
    preview: String,
    previews: u32,
    next_preview: Instant,
}

#[derive(Clone, Copy)]
enum Form {
    /// Meant for a terminal.
    Drawn,
    Verbatim,
}

impl Output {
    pub fn new(session: &Path, call: CallId, room: usize, masker: Arc<Masker>) -> Self {
        Self {
            call,
            decoder: UTF_8.new_decoder_without_bom_handling(),
            is_wide: false,
            escapes: Escapes::default(),
            mask: MaskStream::new(masker),
            form: Form::Drawn,
            within_line: false,
            redraws: Redraws::default(),
            excerpt: Excerpt::within(room),
            artifact: Artifact::new(artifact::path(session, call)),
            preview: String::new(),
            previews: 0,
            next_preview: Instant::now(),
        }
    }

    pub fn print(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(64 * 1024) {
            self.decode(piece, false);
        }
    }

    pub fn print_verbatim(&mut self, text: &str) {
        self.admit(text, Form::Verbatim);
    }

    /// Ends whatever was left unfinished: a character, an escape, a line.
    pub fn start_line(&mut self) {
        self.end_bytes();
        if self.within_line {
            self.admit("\n", Form::Drawn);
        }
    }

    /// See [`Excerpt::next_part`].
    pub fn next_part(&mut self, later: usize) {
        self.settle(Redraws::pause);
        let kept = self.artifact.finish(self.excerpt.is_cut());
        self.excerpt.next_part(later, self.call, &kept);
        self.next_preview = Instant::now();
    }

    pub fn is_cut(&self) -> bool {
        self.excerpt.is_cut()
    }

    pub fn is_past_head(&self) -> bool {
        self.excerpt.is_past_head()
    }

    /// What the head has gained.
    pub fn take_printed(&mut self) -> Option<Report> {
        self.settle(Redraws::pause);
        let text = self.excerpt.take_head();
        (!text.is_empty()).then_some(Report::Printed { call: self.call, text })
    }

    pub fn has_new_preview(&self) -> bool {
        self.current_preview() != self.preview
    }

    pub fn take_preview(&mut self) -> Option<Report> {
        let now = Instant::now();
        if now < self.next_preview || !self.has_new_preview() {
            return None;
        }
        self.next_preview = now + preview_limits(self.previews).1;
        self.previews += 1;
        self.preview = self.current_preview();
        Some(Report::Progressed { call: self.call, text: self.preview.clone() })
    }

    /// All that has not been reported.
    pub fn finish(&mut self) -> String {
        self.settle_all();
        let kept = self.artifact.finish(self.excerpt.is_cut());
        self.excerpt.finish(self.call, &kept)
    }

    /// Nothing more will be printed.
    pub fn settle_all(&mut self) {
        self.end_bytes();
        let held = self.mask.finish();
        self.pass_on(&held);
        self.settle(Redraws::settle);
    }

    /// For an output without a head: the last of what followed the first `read` bytes, and how many there are in all.
    /// The artifact then holds them too.
    pub fn since(&mut self, read: u64, max_bytes: usize) -> (String, u64) {
        self.settle(Redraws::pause);
        self.artifact.flush();
        let total = self.excerpt.bytes();
        let latest = self.excerpt.latest(max_bytes);
        let unread = latest.len().saturating_sub((total - read) as usize);
        (latest[latest.ceil_char_boundary(unread)..].to_owned(), total)
    }

    fn current_preview(&self) -> String {
        let (bytes, _) = preview_limits(self.previews);
        let bar = self.redraws.held();
        let bar = &bar[..bar.floor_char_boundary(bytes)];
        [self.excerpt.latest(bytes - bar.len()), bar].concat()
    }

    fn end_bytes(&mut self) {
        self.decode(&[], true);
        self.decoder = UTF_8.new_decoder_without_bom_handling();
        self.escapes = Escapes::default();
    }

    fn decode(&mut self, bytes: &[u8], last: bool) {
        let room = self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default();
        let mut text = String::with_capacity(room);
        let _ = self.decoder.decode_to_string(bytes, &mut text, last);
        if text.contains('\0') {
            self.is_wide = self.is_wide || has_utf16(bytes);
            text.retain(|letter| letter != '\0' || !self.is_wide);
        }
        let plain = self.escapes.strip(&text);
        self.admit(&plain, Form::Drawn);
    }

    /// The one way in, for whole characters without escapes. Whatever must change text before the log, a preview or the
    /// artifact has it belongs here.
    fn admit(&mut self, text: &str, form: Form) {
        if text.is_empty() {
            return;
        }
        self.within_line = !text.ends_with('\n');
        self.form = form;
        let masked = self.mask.push(text);
        self.pass_on(&masked);
    }

    fn pass_on(&mut self, text: &str) {
        match self.form {
            Form::Drawn => self.settle(|redraws, settled| redraws.push(text, settled)),
            Form::Verbatim => self.settle(|redraws, settled| {
                take(redraws).settle(settled);
                settled.push_str(text);
            }),
        }
    }

    fn settle(&mut self, step: impl FnOnce(&mut Redraws, &mut String)) {
        let mut settled = String::new();
        step(&mut self.redraws, &mut settled);
        self.excerpt.push(&settled);
        self.artifact.push(&settled, self.excerpt.is_cut());
    }
}

/// Whether four letters in a row each have a NUL after them, which the names from `find -print0` do not.
fn has_utf16(bytes: &[u8]) -> bool {
    bytes.windows(8).any(|run| run.chunks(2).all(|pair| pair[0] != 0 && pair[1] == 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_survive_any_split_and_a_new_line_ends_what_was_unfinished() {
        let mut output = Output::new(Path::new("unused"), 1, usize::MAX, Arc::default());
        for byte in "\x1b[31m界\x1b[0m 1%\r界 2%".bytes().chain(*b"\xe7\x95") {
            output.print(&[byte]);
        }
        output.start_line();
        output.print(b"\x1b]");
        output.start_line();
        output.print(b"failed");
        assert_eq!(output.finish(), "界 2%\u{fffd}\nfailed");
    }

    #[test]
    fn past_the_head_only_rare_glimpses_are_reported_and_the_artifact_has_it_all() {
        let session = tempfile::tempdir().unwrap();
        let mut output = Output::new(session.path(), 4, usize::MAX, Arc::default());
        let text: String = (0..30_000).map(|line| format!("{line}\n")).collect();
        output.print(text.as_bytes());
        assert!(output.take_printed().is_some());
        let Some(Report::Progressed { text: preview, .. }) = output.take_preview() else {
            panic!("no glimpse");
        };
        assert!(preview.len() <= 1024 && preview.ends_with("29999\n"));
        assert!(!output.has_new_preview());

        output.print(b"end");
        assert_eq!(output.take_printed(), None);
        assert!(output.finish().ends_with("29999\nend"));
        let kept = std::fs::read_to_string(artifact::path(session.path(), 4)).unwrap();
        assert_eq!(kept, text + "end");
    }

    #[test]
    fn utf16_is_readable_and_masked_and_other_nuls_stay() {
        let shown = |bytes: &[u8]| {
            let mut output = Output::new(Path::new("unused"), 1, usize::MAX, Arc::default());
            output.print(bytes);
            output.finish()
        };
        let text = "\u{feff}PASSWORD=café2-Xy9-zzTop\r\nPORT=8080\r\n";
        for encode in [u16::to_le_bytes, u16::to_be_bytes] {
            let shown = shown(&Vec::from_iter(text.encode_utf16().flat_map(encode)));
            assert!(
                shown.contains("PASSWORD=[masked:") && shown.ends_with("]\nPORT=8080\n"),
                "{shown}"
            );
        }
        assert_eq!(shown(b"./a\0./b\0"), "./a\0./b\0");
    }
}
