//! Which interpreter runs a language, and with which variables.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use omp_engine::UserError;
use omp_engine::cells::Language;
use omp_host::Config;
use omp_host::process::{Command, find_program};
use omp_host::trust::installed::VIRTUAL_ENVIRONMENTS;

use super::settings;

/// A cell gets these variables and no others, so it gets no API key. A name that ends in `_` is a prefix.
const PASSED: &str = "PATH HOME USER LOGNAME SHELL LANG LC_ TZ TERM TERM_PROGRAM TERM_PROGRAM_VERSION \
    TMPDIR TEMP TMP XDG_ PI_ SSH_AUTH_SOCK SSH_AGENT_PID LD_LIBRARY_PATH DYLD_LIBRARY_PATH \
    CONDA_PREFIX CONDA_DEFAULT_ENV VIRTUAL_ENV PYTHONPATH PYTHONHOME PYTHONUSERBASE NODE_PATH \
    PYENV_ROOT PYENV_VERSION ASDF_DIR ASDF_DATA_DIR VOLTA_HOME CUDA_VISIBLE_DEVICES OMP_NUM_THREADS \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_";

/// Node.js cannot move a descriptor, so a shell does for it what the Python runner does for itself.
const MOVE_DESCRIPTORS: &str = r#"exec "$@" 3<&0 4>&1 </dev/null >&2"#;

/// Bun would download any package that a cell names, load the project's `.env`, and run what its `bunfig.toml` preloads.
const BUN_OPTIONS: [&str; 3] = ["--no-install", "--env-file=/dev/null", "--config=/dev/null"];

/// A program that may be able to run a language's cells.
pub(super) struct Candidate {
    pub program: PathBuf,
    /// The project's virtual environment that it is in, which may need trust.
    pub packages: Option<PathBuf>,
}

impl From<PathBuf> for Candidate {
    fn from(program: PathBuf) -> Self {
        Self { program, packages: None }
    }
}

/// Fails if no cell of the language could start. Starts nothing.
pub fn check(language: Language, config: &Config) -> Result<(), UserError> {
    candidates(language, config).map(drop)
}

/// The programs to try, in order. There is at least one. One that the user chose has no stand-in.
pub(super) fn candidates(language: Language, config: &Config) -> Result<Vec<Candidate>, UserError> {
    let (name, enabled) = (language.name(), settings::enabled(language));
    if !config.get(enabled) {
        return Err(UserError::new(format!("{name} cells are turned off"))
            .hint(format!("the setting `{}` turns them on", enabled.key)));
    }
    let setting = settings::interpreter(language);
    let chosen = config.get(setting);
    if !chosen.is_empty() {
        let program = find_program(&chosen, &config.workspace).ok_or_else(|| {
            UserError::new(format!("there is no program `{chosen}` to run {name} cells"))
                .hint(format!("correct the setting `{}`", setting.key))
        })?;
        return Ok(vec![program.into()]);
    }
    let (mut found, names) = match language {
        Language::Python => (in_virtual_environments(config), ["python", "python3"]),
        Language::Js => (Vec::new(), ["node", "bun"]),
    };
    found.extend(
        names.iter().filter_map(|name| find_program(name, &config.workspace)).map(Into::into),
    );
    if found.is_empty() {
        let [first, second] = names;
        return Err(UserError::new(format!("{name} cells need `{first}` or `{second}` on PATH"))
            .hint(remedy(language)));
    }
    Ok(found)
}

/// What the user can do when a language has no interpreter.
pub(super) fn remedy(language: Language) -> String {
    let needed = match language {
        Language::Python => "Python 3.9 or later",
        Language::Js => "Node.js or Bun",
    };
    format!(
        "install {needed}, or name one in the setting `{}`",
        settings::interpreter(language).key
    )
}

fn in_virtual_environments(config: &Config) -> Vec<Candidate> {
    let python = |root: &Path| find_program(root.join("bin/python"), &config.workspace);
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].map(|name| config.workspace.variable(name));
    let active = active.into_iter().flatten().filter_map(|root| python(root.as_ref()));
    let folders = config.workspace.project_folders().rev();
    let own = folders.flat_map(|folder| VIRTUAL_ENVIRONMENTS.map(|name| folder.join(name)));
    let own =
        own.filter_map(|root| Some(Candidate { program: python(&root)?, packages: Some(root) }));
    let shared = python(&config.workspace.home.join("python-env"));
    active.map(Into::into).chain(own).chain(shared.map(Into::into)).collect()
}

/// `PYTHONPATH` as Python starts with it, and as the runner sets it once its own imports are done.
///
/// An empty or relative entry would let a module in the working folder stand in for `sitecustomize` or a standard one.
fn python_paths(config: &Config) -> Option<[(&'static str, OsString); 2]> {
    let whole = config.workspace.variables.get(OsStr::new("PYTHONPATH"))?;
    let absolute = std::env::split_paths(whole).filter(|folder| folder.is_absolute());
    let absolute = std::env::join_paths(absolute).unwrap_or_default();
    Some([("PYTHONPATH", absolute), ("OMP_PYTHONPATH", whole.clone())])
}

/// The command that starts a runner on this interpreter. `token` is the middle of the mark that announces a frame.
pub(super) fn command<'a>(
    language: Language,
    program: &Path,
    runner: &Path,
    token: &str,
    config: &'a Config,
) -> Command<'a> {
    let command = match language {
        Language::Python => Command::new(program, &config.workspace)
            .args(["-u"])
            .variables([("PYTHONUNBUFFERED", "1"), ("PYTHONIOENCODING", "utf-8:backslashreplace")])
            .variables([("MPLBACKEND", "Agg")])
            .variables(python_paths(config).into_iter().flatten())
            .variables(activation(program, config).into_iter().flatten()),
        Language::Js => Command::new("/bin/sh", &config.workspace)
            .args(["-c", MOVE_DESCRIPTORS, "sh"])
            .args([program])
            .args(BUN_OPTIONS.into_iter().filter(|_| program.file_stem() == Some("bun".as_ref()))),
    };
    command
        .args([runner])
        .args([token])
        .inheriting(is_passed)
        .sandboxed(config.safeguards().sandbox)
}

fn is_passed(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    PASSED.split(' ').any(|ours| ours == name || (ours.ends_with('_') && name.starts_with(ours)))
}

/// What a virtual environment's `activate` sets, so that `!pip` and `!pytest` are its own.
fn activation(python: &Path, config: &Config) -> Option<[(&'static str, OsString); 2]> {
    let bin = python.parent()?;
    let root = bin.parent().filter(|root| root.join("pyvenv.cfg").exists())?;
    let path = config.workspace.variables.get(OsStr::new("PATH")).into_iter();
    let folders = [bin.to_owned()].into_iter().chain(path.flat_map(std::env::split_paths));
    Some([("VIRTUAL_ENV", root.into()), ("PATH", std::env::join_paths(folders).ok()?)])
}
