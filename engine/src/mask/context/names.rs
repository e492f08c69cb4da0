//! What a name says about its value.

use super::values::{is_among, words};

/// The kind of secret that a name announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A person may have chosen it, so it may be short or made of words.
    Password,
    /// A machine has made it.
    Token,
    /// The name is used for much else, as `CACHE_KEY` is, so the value must look random.
    Doubtful,
}

/// These count at the end of a longer word too, as in `PGPASSWORD`.
const PASSWORD_ENDINGS: &[&str] =
    &["password", "passwd", "passphrase", "secret", "pwd", "requirepass", "storepass", "keypass"];
pub(super) const PASSWORD_WORDS: &[&str] = &[
    "pass",
    "pw",
    "psk",
    "sshpass",
    "dbpass",
    "adminpass",
    "rootpass",
    "rootpw",
    "bindpw",
    "masterauth",
];
const TOKEN_ENDINGS: &[&str] = &[
    "token",
    "apikey",
    "secretkey",
    "accesskey",
    "privatekey",
    "authkey",
    "authorization",
    "dockerconfigjson",
];
const DOUBTFUL_WORDS: &[&str] = &[
    "key",
    "keys",
    "auth",
    "credential",
    "credentials",
    "salt",
    "pepper",
    "pat",
    "cookie",
    "secrets",
    "tokens",
];
/// After one of these, `key` leaves no doubt.
pub(super) const KINDS_OF_KEY: &[&str] =
    &["api", "access", "secret", "private", "encryption", "master", "signing", "account"];
/// These may follow the word that counts, as in `SECRET_KEY_BASE`.
const QUALIFIERS: &[&str] = &[
    "base",
    "data",
    "value",
    "v",
    "prod",
    "production",
    "staging",
    "dev",
    "live",
    "old",
    "new",
    "admin",
    "root",
    "db",
];
/// A name that ends in one of these says where or what the secret is.
const ABOUT_A_SECRET: &[&str] = &[
    "path",
    "file",
    "dir",
    "url",
    "uri",
    "endpoint",
    "host",
    "name",
    "id",
    "ids",
    "type",
    "user",
    "username",
    "prefix",
    "hash",
    "sha",
    "digest",
    "checksum",
    "fingerprint",
    "address",
    "ref",
    "arn",
    "version",
    "pattern",
    "regex",
    "chars",
    "alphabet",
    "at",
    "uuid",
];
/// With one of these, a key or a token is data.
const NO_SECRET: &[&str] = &[
    "public",
    "pub",
    "publishable",
    "cache",
    "idempotency",
    "primary",
    "foreign",
    "partition",
    "sort",
    "row",
    "object",
    "page",
    "next",
    "continuation",
    "pagination",
    "sync",
    "host",
    "gpg",
];

/// Whether a value of this name may be a secret.
pub fn is_secret_name(name: &str) -> bool {
    kind_of(name.as_bytes()).is_some()
}

/// Whether this word of a name leaves no doubt that it is about a secret, as `PGPASSWORD` does and `KEY` does not.
pub fn is_secret_word(word: &str) -> bool {
    matches!(kind_of_word(word.as_bytes()), Some(Kind::Password | Kind::Token))
}

pub(super) fn kind_of(name: &[u8]) -> Option<Kind> {
    // Of `db.password` and `token.rs`, it is the last part that tells.
    let last_part = name.rsplit(|byte| *byte == b'.').next()?;
    words(last_part).find(|word| kind_of_word(word).is_some())?;
    let mut words: Vec<_> = words(name).collect();
    while words.pop_if(|word| word[0].is_ascii_digit() || is_among(word, QUALIFIERS)).is_some() {}
    let (last, earlier) = words.split_last()?;
    let has = |listed: &[&str]| earlier.iter().any(|word| is_among(word, listed));
    match kind_of_word(last) {
        Some(Kind::Password) => Some(Kind::Password),
        _ if has(NO_SECRET) || is_among(last, ABOUT_A_SECRET) => None,
        Some(Kind::Doubtful) if is_among(last, &["key"]) && has(KINDS_OF_KEY) => Some(Kind::Token),
        Some(kind) => Some(kind),
        None => Some(Kind::Doubtful),
    }
}

fn kind_of_word(word: &[u8]) -> Option<Kind> {
    let ends_in = |endings: &[&str]| {
        endings.iter().any(|end| is_among(&word[word.len().saturating_sub(end.len())..], &[end]))
    };
    if ends_in(PASSWORD_ENDINGS) || is_among(word, PASSWORD_WORDS) {
        Some(Kind::Password)
    } else if ends_in(TOKEN_ENDINGS) {
        Some(Kind::Token)
    } else {
        (is_among(word, DOUBTFUL_WORDS) || is_among(word, &["bearer"])).then_some(Kind::Doubtful)
    }
}
