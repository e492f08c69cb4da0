//! What is said to the model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub text: String,
    #[serde(default)]
    pub author: Author,
    /// What a message from omp is about, where a rule needs to know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<Topic>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl Message {
    pub fn from_user(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn from_omp(text: impl Into<String>) -> Self {
        Self { text: text.into(), author: Author::Omp, ..Self::default() }
    }

    /// For a message that takes the place of `typed`, as a command's text does.
    #[must_use]
    pub fn with_files_of(mut self, typed: Self) -> Self {
        self.attachments.extend(typed.attachments);
        self.images.extend(typed.images);
        self
    }

    pub fn text_bytes(&self) -> usize {
        self.text.len()
            + self.attachments.iter().map(|attachment| attachment.text.len()).sum::<usize>()
    }

    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.attachments.is_empty() && self.images.is_empty()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    #[default]
    User,
    /// News from omp itself, such as the end of a background job.
    Omp,
}

/// The subject of a message from omp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// The model keeps making the same calls, with the same results.
    Repetition,
}

/// A file named with `@`, as it was when the message was sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    pub path: String,
    pub text: String,
}

impl Attachment {
    const IMAGE: &str = "[An attached image: ";

    /// The name and the size of one of the message's images.
    pub fn of_image(path: &str, dimensions: &str) -> Self {
        Self { path: path.to_owned(), text: format!("{}{dimensions}]", Self::IMAGE) }
    }

    pub fn image_dimensions(&self) -> Option<&str> {
        self.text.strip_prefix(Self::IMAGE)?.strip_suffix(']').filter(|size| !size.contains('\n'))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub mime: String,
    pub base64: String,
}

/// When a message sent during a turn reaches the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// With the turn's next request.
    #[default]
    Steer,
    /// As a turn of its own, after this one.
    FollowUp,
}
