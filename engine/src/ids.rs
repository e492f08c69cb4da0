//! What names an event, a moment and some bytes.

/// An event's position in its session: 1, 2, 3…
pub type Seq = u64;

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

/// A short hash, which is what the log keeps of a request's body or of a file.
pub fn digest(body: &[u8]) -> String {
    blake3::hash(body).to_hex()[..32].to_owned()
}
