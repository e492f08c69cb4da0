//! Which values are worth masking. One that is also an ordinary word would be masked all through the user's code.

const SECRET_WORDS: &[&str] = &["KEY", "PASS", "PAT", "PWD", "AUTH", "CREDENTIAL", "CREDENTIALS"];
/// These count at the end of a longer word too, as in `PGPASSWORD`.
const SECRET_ENDINGS: &[&str] = &["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY"];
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
    let whole = (is_secret_name(name) && !is_path).then_some(value);
    whole.or_else(in_url).filter(|secret| could_be_secret(secret))
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name.split(['_', '-']).collect();
    let is_secret = |word: &&str| {
        SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
    };
    words.iter().any(is_secret)
        && !words.contains(&"PUBLIC")
        && !words.last().is_some_and(|last| ABOUT_A_SECRET.contains(last))
        // Holds the name of one of git's settings.
        && !name.starts_with("GIT_CONFIG_KEY")
}

pub(super) fn could_be_secret(value: &str) -> bool {
    let is_wordy = value.chars().all(|letter| letter.is_alphabetic() || " -_.".contains(letter));
    let is_number = value.chars().all(|letter| letter.is_ascii_digit());
    value.len() >= if is_wordy || is_number { 16 } else { 8 }
}
