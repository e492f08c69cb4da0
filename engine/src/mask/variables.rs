//! Which values are worth masking. One that is also an ordinary word would be masked all through the user's code.

use super::context::{is_random, is_secret_word};
use super::shapes::looks_random;

/// These name much besides secrets, as in `CACHE_KEY` or `AUTH_STRATEGY`, so the value must look like one too.
const DOUBTFUL_WORDS: &[&str] = &["KEY", "PAT", "AUTH", "CREDENTIAL", "CREDENTIALS"];
/// With one of these, there is no doubt.
const KINDS_OF_KEY: &[&str] = &["API", "ACCESS", "ENCRYPTION", "MASTER", "SIGNING"];
/// A template's values, which are in the project's code and docs as well.
const TEMPLATE_WORDS: &[&str] = &["your", "changeme", "example", "placeholder", "replace"];
/// A name that ends in one of these says where or what the secret is.
const ABOUT_A_SECRET: &[&str] = &[
    "PATH", "FILE", "DIR", "SOCK", "URL", "URI", "ENDPOINT", "HOST", "DOMAIN", "NAME", "ID",
    "TYPE", "METHOD", "MODE", "USER", "USERNAME", "HEADER", "PREFIX", "COMMAND", "CMD", "HELPER",
    "PROVIDER", "VAR", "ENV",
];

/// The secret in an environment variable: its value if its name says so, or else the password in its URL.
pub fn secret_in_variable<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let in_url = || {
        let authority = value.split_once("://")?.1.split('/').next()?;
        Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
    };
    // Base64 may start with a slash too, but it is no lower-case word that follows.
    let folder = value
        .trim_start_matches(['~', '.'])
        .strip_prefix('/')
        .and_then(|rest| rest.split('/').next());
    let is_path = folder.is_some_and(|folder| !folder.chars().skip(1).any(char::is_uppercase));
    let whole = (holds_a_secret(name, value) && !is_path).then_some(value);
    whole.or_else(in_url).filter(|secret| could_be_secret(secret) && !is_stand_in(secret))
}

fn holds_a_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name.split(['_', '-']).collect();
    let has = |listed: &[&str]| words.iter().any(|word| listed.contains(word));
    let is_sure = words.iter().any(|word| is_secret_word(word))
        || words.contains(&"KEY") && has(KINDS_OF_KEY);
    let is_innocent = is_made_of_words(value) && (!is_sure || value.contains("://"));
    (is_sure || has(DOUBTFUL_WORDS))
        && !is_innocent
        && !words.contains(&"PUBLIC")
        && !words.last().is_some_and(|last| ABOUT_A_SECRET.contains(last))
        // Holds the name of one of git's settings.
        && !name.starts_with("GIT_CONFIG_KEY")
}

/// Whether the value is words and short numbers, as `user_cache`, `id_ed25519` and `https://auth.example.com/v1` are.
fn is_made_of_words(value: &str) -> bool {
    let is_word = |word: &str| {
        let letters = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        letters.chars().all(char::is_alphabetic) && word.len() - letters.len() <= 5
    };
    value.split(['_', '-', '.', '/', ':']).all(is_word) && !looks_random(value.as_bytes())
}

/// A reference to a secret that is kept elsewhere, or a blank to fill in.
fn is_stand_in(value: &str) -> bool {
    let is_variable =
        |name: &str| name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_');
    let is_between = |(start, end)| value.starts_with(start) && value.ends_with(end);
    let is_template = |word: &str| TEMPLATE_WORDS.contains(&&*word.to_ascii_lowercase());
    [("${", '}'), ("$(", ')'), ("{{", '}'), ("<", '>')].into_iter().any(is_between)
        || value.strip_prefix('$').is_some_and(is_variable)
        || is_made_of_words(value) && value.split(['_', '-']).any(is_template)
}

/// Whether the value is long and odd enough to be masked wherever it stands.
pub(super) fn could_be_secret(value: &str) -> bool {
    let is_wordy = value.chars().all(|letter| letter.is_alphabetic() || " -_.".contains(letter));
    let is_number = value.chars().all(|letter| letter.is_ascii_digit());
    let is_plain = is_wordy && !is_random(value.as_bytes()) || is_number;
    value.len() >= if is_plain { 16 } else { 8 }
}
