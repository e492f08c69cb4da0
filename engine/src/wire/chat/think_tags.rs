//! Thinking that opens a reply's text between `<think>` tags, which may be split anywhere.

pub(super) const OPENING: &str = "<think>";
pub(super) const CLOSING: &str = "</think>";
const MAX_LEADING_SPACE: usize = 64;

/// Whether some text is the model's thinking or its answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Channel {
    Thinking,
    Text,
}

/// A filter that parts a reply's text into its channels.
#[derive(Default)]
pub(super) struct ThinkTags {
    /// `None` while the text so far could still be the opening tag.
    channel: Option<Channel>,
    held: String,
}

impl ThinkTags {
    pub fn push(&mut self, more: &str, mut append_text: impl FnMut(Channel, &str)) {
        if self.channel == Some(Channel::Text) {
            return append_text(Channel::Text, more);
        }
        self.held.push_str(more);
        if self.channel.is_none() {
            let start = self.held.trim_start();
            match start.strip_prefix(OPENING) {
                Some(rest) => {
                    self.channel = Some(Channel::Thinking);
                    self.held = rest.to_owned();
                }
                None if OPENING.starts_with(start) && self.held.len() < MAX_LEADING_SPACE => {
                    return;
                }
                None => return self.flush(append_text),
            }
        }
        if let Some((thinking, text)) = self.held.split_once(CLOSING) {
            append_text(Channel::Thinking, thinking);
            append_text(Channel::Text, text);
            self.channel = Some(Channel::Text);
            self.held = String::new();
        } else {
            let unsure = self.held.rfind('<').filter(|&at| CLOSING.starts_with(&self.held[at..]));
            append_text(
                Channel::Thinking,
                self.held.drain(..unsure.unwrap_or(self.held.len())).as_str(),
            );
        }
    }

    /// Gives up what was held back in case it was a tag. All that follows is text.
    pub fn flush(&mut self, mut append_text: impl FnMut(Channel, &str)) {
        append_text(
            self.channel.replace(Channel::Text).unwrap_or(Channel::Text),
            &std::mem::take(&mut self.held),
        );
    }
}
