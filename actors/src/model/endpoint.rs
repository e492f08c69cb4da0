//! Where a model is, and what lets us in. None of this goes into the log.

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Endpoint {
    /// The protocol's path is added to this. A query, such as Azure's `api-version`, is kept.
    pub base_url: String,
    pub key: Option<String>,
    /// These replace the protocol's own headers of the same name.
    pub headers: Vec<(String, String)>,
}

impl std::fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Endpoint").field("base_url", &self.base_url).finish_non_exhaustive()
    }
}
