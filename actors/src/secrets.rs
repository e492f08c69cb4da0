//! The secrets that a session knows of, and so can mask.

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use omp_engine::mask::{Masker, secret_in_variable};

use crate::{Environment, text_file};

const DOTENV_FILES: [&str; 4] = [".env", ".env.local", ".env.development", ".env.production"];
const MOST_DOTENV_BYTES: u64 = 4 << 20;

/// Only ever grows: a key that was replaced may still work.
#[derive(Default)]
pub(crate) struct Secrets {
    masker: Mutex<Arc<Masker>>,
    is_current: AtomicBool,
}

impl Secrets {
    /// The credentials or the files may have changed.
    pub(crate) fn look_again(&self) {
        self.is_current.store(false, Ordering::Relaxed);
    }
}

impl Environment {
    /// For all text that is on its way to the log, an export, a memory or the debug log.
    pub fn masker(&self) -> Arc<Masker> {
        let mut masker = self.secrets.masker.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.secrets.is_current.swap(true, Ordering::Relaxed) {
            self.teach(Arc::make_mut(&mut masker));
        }
        masker.clone()
    }

    /// Masks a credential from now on that [`Self::credentials`] does not list, such as an MCP server's token.
    pub fn hold_secret(&self, secret: &str) {
        let mut masker = self.secrets.masker.lock().unwrap_or_else(PoisonError::into_inner);
        learn_credential(Arc::make_mut(&mut masker), secret);
    }

    /// The variables through which omp was given its own keys.
    pub fn credential_variables(&self) -> Vec<&OsString> {
        let credentials = self.credentials();
        let is_key = |name: &OsString, value: &OsString| {
            let secret = name
                .to_str()
                .zip(value.to_str())
                .and_then(|(name, value)| secret_in_variable(name, value));
            secret.is_some_and(|secret| credentials.iter().any(|key| key == secret.trim()))
        };
        self.variables
            .iter()
            .filter(|(name, value)| is_key(name, value))
            .map(|(name, _)| name)
            .collect()
    }

    fn teach(&self, masker: &mut Masker) {
        let inherited =
            self.variables.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
        for (name, value) in inherited {
            if let Some(secret) = secret_in_variable(name, value) {
                masker.learn(name, secret);
            }
        }
        let folders = self.cwd.ancestors().take_while(|folder| folder.starts_with(&self.workspace));
        let paths = folders.flat_map(|folder| DOTENV_FILES.map(|name| folder.join(name)));
        for path in paths.filter(|path| path.is_file()) {
            let text = text_file::salvage(&path, MOST_DOTENV_BYTES);
            secrets_in_dotenv(&text).for_each(|(name, secret)| masker.learn(name, secret));
        }
        self.credentials().iter().for_each(|key| learn_credential(masker, key));
    }
}

/// Named by its digest, so that its placeholder is the same in every run.
fn learn_credential(masker: &mut Masker, key: &str) {
    masker.learn(&format!("key:{}", &blake3::hash(key.as_bytes()).to_hex()[..8]), key);
}

/// A `.env` file is the project's, and could use masking to hide part of a command from the user who is asked about it.
/// So a value is masked in pieces, and the spaces and shell punctuation between them stay in sight.
fn secrets_in_dotenv(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let secrets = text.lines().filter_map(|line| {
        let (name, value) = line.split_once('=')?;
        let quoted = |quote| Some(value.trim().strip_prefix(quote)?.split_once(quote)?.0);
        let bare = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
        // Within quotes, ` #` starts no comment.
        let quoted = ['"', '\''].into_iter().find_map(quoted);
        let value = quoted.filter(|quoted| quoted.len() > bare.len()).unwrap_or(bare);
        let name = name.split_whitespace().last()?;
        Some((name, secret_in_variable(name, value)?))
    });
    secrets.flat_map(|(name, secret)| {
        secret.split([' ', '\t', ';', '|', '&', '>', '`', '(']).map(move |piece| (name, piece))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_is_no_part_of_a_secret_and_a_hash_within_quotes_is() {
        let text = "A_TOKEN=first-s3cret # a note\nB_TOKEN='head-s3cret #tail-s3cret' # it's mine";
        let secrets: Vec<_> = secrets_in_dotenv(text).map(|(_, secret)| secret).collect();
        assert_eq!(secrets, ["first-s3cret", "head-s3cret", "#tail-s3cret"]);
    }
}
