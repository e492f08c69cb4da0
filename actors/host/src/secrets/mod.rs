//! The secrets that a session knows of, and so can mask, and the files that they may be written to.

mod named;
mod usual;

use parking_lot::Mutex;
use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use omp_engine::mask::{Audience, Fingerprint, Masker, Origin, secret_in_variable};

use crate::Providers;
use crate::files::text_file;
use crate::repository::Repository;
use crate::settings::file;

/// The file in a session's folder that has the [`Fingerprint`]s of the secrets that the session has met.
pub const FINGERPRINTS: &str = "fingerprints";

const DOTENV_FILES: [&str; 4] = [".env", ".env.local", ".env.development", ".env.production"];
const MAX_FILE_BYTES: u64 = 4 << 20;
/// A larger file that a command may read is taken for data, and not searched for secrets beforehand.
const MAX_NAMED_FILE_BYTES: u64 = 32 << 10;
const DOCUMENT_EXTENSIONS: [&str; 5] = ["md", "mdx", "markdown", "rst", "adoc"];
/// With one of these in its name, a file is there to be committed.
const TEMPLATE_WORDS: [&str; 4] = ["example", "sample", "template", "dist"];

/// The secrets that a run knows of. They only ever grow, since a key that was replaced may still work.
#[derive(Clone)]
pub struct Secrets {
    providers: Providers,
    masker: Arc<Masker>,
    /// Held while the masker learns, so that nobody masks with half of the secrets.
    unlearned: Arc<Mutex<Unlearned>>,
    /// The look for the workspace's usual files of secrets, which a run without commands never needs.
    survey: Arc<Once>,
}

/// What the masker has yet to learn.
#[derive(Default)]
struct Unlearned {
    /// All that has changed since this revision of the providers.
    since: Option<u64>,
    /// The files that a resumed session had read.
    files: Vec<PathBuf>,
}

impl Secrets {
    pub fn new(providers: Providers) -> Self {
        let path = providers.config.workspace.home.join("mask-salt");
        let masker = Masker::with_salt(move || salt(&path)).into();
        Self { providers, masker, unlearned: Arc::default(), survey: Once::new().into() }
    }

    /// Tells of what a resumed session had met, as no secret is stored. The fingerprints keep its secrets masked, and the
    /// files that it had read say what their placeholders stand for.
    pub fn recall(&self, fingerprints: &[Fingerprint], files: impl Iterator<Item = PathBuf>) {
        self.masker.recall(fingerprints);
        self.unlearned.lock().files.extend(files);
    }

    /// Learns the secrets of the small files that a command or a cell names, and of the usual ones that it may find by
    /// itself. It may print them without what gives them away, as `cut -d= -f2 .env.staging` does.
    pub fn learn_from_files_named(&self, code: &str, folder: &Path) {
        let is_small_file =
            |it: Metadata| it.is_file() && (1..=MAX_NAMED_FILE_BYTES).contains(&it.len());
        let workspace = &self.providers.config.workspace;
        let mut paths = named::paths_in(code, folder, workspace);
        self.survey.call_once(|| {
            paths.extend(usual::files_in(
                workspace.project_folders().rev(),
                workspace.variable("HOME"),
            ));
        });
        for path in paths.into_iter().filter(|path| path.metadata().is_ok_and(is_small_file)) {
            self.masker().mask(&text_file::salvage(&path, MAX_NAMED_FILE_BYTES));
        }
    }

    /// The masker for all text that is on its way to the log, an export, a memory or the debug log.
    pub fn masker(&self) -> Arc<Masker> {
        self.providers.notice_saved_changes();
        self.masker_for_reply()
    }

    /// The masker for the pieces of a streaming reply. It does not look on disk for a key that another process has
    /// saved since the request, which the model cannot have seen.
    pub fn masker_for_reply(&self) -> Arc<Masker> {
        let revision = self.providers.revision();
        let mut unlearned = self.unlearned.lock();
        if unlearned.since.replace(revision) != Some(revision) {
            self.teach(&self.masker);
        }
        for path in unlearned.files.drain(..) {
            self.masker.mask(&text_file::salvage(&path, MAX_FILE_BYTES));
        }
        self.masker.clone()
    }

    /// Masks a credential from now on that [`Providers::credentials`] does not list, such as an MCP server's token.
    pub fn hold(&self, secret: &str) {
        learn_credential(&self.masker, secret);
    }

    /// The variables through which omp was given its own keys.
    pub fn credential_variables<'a>(&'a self) -> Vec<&'a OsString> {
        let credentials = self.providers.credentials();
        let holding_a_key = |(name, value): (&'a OsString, &OsString)| {
            let secret = secret_in_variable(name.to_str()?, value.to_str()?)?;
            credentials.iter().any(|key| key == secret.trim()).then_some(name)
        };
        self.providers.config.workspace.variables.iter().filter_map(holding_a_key).collect()
    }

    fn teach(&self, masker: &Masker) {
        let workspace = &self.providers.config.workspace;
        let inherited = workspace
            .variables
            .iter()
            .filter_map(|(name, value)| name.to_str().zip(value.to_str()));
        for (name, value) in inherited {
            if let Some(secret) = secret_in_variable(name, value) {
                masker.learn(name, secret, Origin::Process);
            }
        }
        let folders =
            workspace.cwd.ancestors().take_while(|folder| folder.starts_with(&workspace.root));
        let paths = folders.flat_map(|folder| DOTENV_FILES.map(|name| folder.join(name)));
        for path in paths.filter(|path| path.is_file()) {
            let text = text_file::salvage(&path, MAX_FILE_BYTES);
            for (name, secret) in secrets_in_dotenv(&text) {
                masker.learn(name, secret, Origin::Project);
            }
            // The rest are told by their context, as a webhook is.
            masker.mask(&text);
        }
        for key in &self.providers.credentials() {
            learn_credential(masker, key);
        }
    }
}

/// Named by its digest, so that its placeholder is the same in every run.
fn learn_credential(masker: &Masker, key: &str) {
    let name = format!("key:{}", &blake3::hash(key.as_bytes()).to_hex()[..8]);
    masker.learn(&name, key, Origin::Process);
}

/// The user's salt, made at its first use. If it cannot be saved, placeholders hold for this run alone.
fn salt(path: &Path) -> [u8; 32] {
    let mut salt = file::read(path).ok().flatten().unwrap_or_default();
    if salt.is_empty() {
        salt = format!("{}{}\n", uuid::Uuid::now_v7(), uuid::Uuid::now_v7());
        let _ = file::update(path, |saved| {
            if !saved.is_empty() {
                saved.clone_into(&mut salt);
            }
            Ok(salt.clone())
        });
    }
    blake3::hash(salt.trim().as_bytes()).into()
}

fn secrets_in_dotenv(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| {
        let (name, value) = line.split_once('=')?;
        let quoted = |quote| Some(value.trim().strip_prefix(quote)?.split_once(quote)?.0);
        let bare = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
        // Within quotes, ` #` starts no comment.
        let quoted = ['"', '\''].into_iter().find_map(quoted);
        let value = quoted.filter(|quoted| quoted.len() > bare.len()).unwrap_or(bare);
        let name = name.split_whitespace().last()?;
        Some((name, secret_in_variable(name, value)?))
    })
}

/// Who is meant to read the file at this real path. `repository` is the one around it.
pub fn audience(file: &Path, repository: Option<&Repository>) -> Audience {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = name.rsplit('.').next().unwrap_or_default();
    let is_tracked = |repository: &Repository| {
        let path = file.to_string_lossy();
        repository.run(&["--literal-pathspecs", "ls-files", "--error-unmatch", "--", &path]).is_ok()
    };
    if DOCUMENT_EXTENSIONS.contains(&extension) {
        Audience::Document
    } else if is_template(&name) || repository.is_some_and(is_tracked) {
        Audience::Shared
    } else {
        Audience::Private
    }
}

fn is_template(name: &str) -> bool {
    name.split('.').skip(1).any(|part| TEMPLATE_WORDS.contains(&part))
}

/// Whether a repository's index or its last commit holds `value`.
pub fn is_tracked(value: &str, repository: &Repository) -> bool {
    // The value goes in by a pipe, as other users can read a command line.
    let holds =
        |place| repository.run_with(&["grep", "-qF", "-f", "-", place], value.as_bytes()).is_ok();
    holds("--cached") || holds("HEAD")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_is_no_part_of_a_secret_and_a_hash_within_quotes_is() {
        let text = "A_TOKEN=first-s3cret # a note\nB_TOKEN='head-s3cret #tail-s3cret' # it's mine";
        let secrets: Vec<_> = secrets_in_dotenv(text).map(|(_, secret)| secret).collect();
        assert_eq!(secrets, ["first-s3cret", "head-s3cret #tail-s3cret"]);
    }
}
