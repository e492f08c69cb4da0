//! Thinking that opens a reply's text between `<think>` tags, which may be split anywhere.

pub(super) const OPENING: &str = "<think>";
pub(super) const CLOSING: &str = "</think>";
const MAX_LEADING_SPACE: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Voice {
    Thinking,
    Text,
}

#[derive(Default)]
pub(super) struct ThinkTags {
    /// `None` while the text so far could still be the opening tag.
    voice: Option<Voice>,
    held: String,
}

impl ThinkTags {
    pub fn push(&mut self, more: &str, mut say: impl FnMut(Voice, &str)) {
        if self.voice == Some(Voice::Text) {
            return say(Voice::Text, more);
        }
        self.held.push_str(more);
        if self.voice.is_none() {
            let start = self.held.trim_start();
            match start.strip_prefix(OPENING) {
                Some(rest) => (self.voice, self.held) = (Some(Voice::Thinking), rest.to_owned()),
                None if OPENING.starts_with(start) && self.held.len() < MAX_LEADING_SPACE => {
                    return;
                }
                None => return self.flush(say),
            }
        }
        if let Some((thinking, text)) = self.held.split_once(CLOSING) {
            say(Voice::Thinking, thinking);
            say(Voice::Text, text);
            (self.voice, self.held) = (Some(Voice::Text), String::new());
        } else {
            let unsure = self.held.rfind('<').filter(|&at| CLOSING.starts_with(&self.held[at..]));
            say(Voice::Thinking, self.held.drain(..unsure.unwrap_or(self.held.len())).as_str());
        }
    }

    /// Gives up what was held back in case it was a tag. All that follows is text.
    pub fn flush(&mut self, mut say: impl FnMut(Voice, &str)) {
        say(
            self.voice.replace(Voice::Text).unwrap_or(Voice::Text),
            &std::mem::take(&mut self.held),
        );
    }
}
