//! A scratch home and project in which omp knows one provider: the scripted model.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Protocol, Reply, Request, Run, Running, ScriptedModel};

/// The scripted provider's key.
pub const KEY: &str = "scripted-key-0123456789";

/// These lead to the scripted model's server, which has no such routes unless a test [adds](ScriptedModel::route) them.
const OTHER_SERVERS: [(&str, &str); 4] = [
    ("OLLAMA_BASE_URL", "/ollama"),
    ("LLAMA_CPP_BASE_URL", "/llama.cpp"),
    ("LM_STUDIO_BASE_URL", "/lm-studio"),
    ("HINDSIGHT_API_URL", "/hindsight"),
];

/// When dropped, it kills the owners of its sessions. It also fails the test if omp sent the model a malformed history, or took its server for a proxy.
pub struct Scenario {
    pub model: ScriptedModel,
    /// The working folder.
    pub project: PathBuf,
    /// `$HOME`.
    pub home: PathBuf,
    /// All that omp's environment holds.
    pub variables: BTreeMap<OsString, OsString>,
    program: PathBuf,
    root: PathBuf,
    _scratch: TempDir,
}

impl Scenario {
    /// `models.yml` lists one model a [`Protocol`], and the default speaks Chat Completions.
    pub fn new(program: impl Into<PathBuf>, replies: impl IntoIterator<Item = Reply>) -> Self {
        // Under `nohup`, omp would inherit that a hang-up is ignored, and obey it.
        // SAFETY: this installs no handler.
        #[allow(unsafe_code)]
        unsafe {
            libc::signal(libc::SIGHUP, libc::SIG_DFL)
        };
        let scratch = tempfile::Builder::new().prefix("omp-").tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let [project, home, temporary] = ["project", "home", "tmp"].map(|name| root.join(name));
        for folder in [&project, &home, &temporary] {
            std::fs::create_dir(folder).unwrap();
        }
        let model = ScriptedModel::start(replies);
        let mut variables = BTreeMap::from([
            ("PATH".into(), std::env::var_os("PATH").unwrap()),
            ("HOME".into(), home.clone().into()),
            ("TMPDIR".into(), temporary.into()),
            ("LANG".into(), "C.UTF-8".into()),
            ("TZ".into(), "UTC".into()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ]);
        variables
            .extend(OTHER_SERVERS.map(|(name, path)| (name.into(), (model.url() + path).into())));
        let scenario = Self {
            model,
            project,
            home,
            variables,
            program: program.into(),
            root,
            _scratch: scratch,
        };
        scenario.with_models(json!({})).speaking(Protocol::Chat)
    }

    /// Chooses the default model. That goes in the lowest layer of settings, so `config.yml` is the test's own.
    #[must_use]
    pub fn speaking(self, protocol: Protocol) -> Self {
        self.write_home(
            ".omp/agent/config.yml",
            format!("modelRoles:\n  default: {}\n", protocol.model()),
        );
        self
    }

    /// Gives each scripted model these fields of `models.yml`, such as `{"contextWindow": 8000}`.
    #[must_use]
    pub fn with_models(self, fields: Value) -> Self {
        let models = Protocol::ALL.map(|protocol| {
            let mut model = json!({"id": protocol.id(), "api": protocol.api(), "reasoning": true, "input": ["text", "image"]});
            model.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
            model
        });
        let provider =
            json!({"baseUrl": self.model.url() + "/v1", "apiKey": KEY, "models": models});
        self.write_home(
            ".omp/models.yml",
            format!("{:#}\n", json!({"providers": {"scripted": provider}})),
        );
        self
    }

    /// Leaves omp as it is after installing: with no settings and no models.
    #[must_use]
    pub fn unconfigured(self) -> Self {
        std::fs::remove_dir_all(self.home.join(".omp")).unwrap();
        self
    }

    /// Writes `~/.omp/config.yml`.
    #[must_use]
    pub fn with_config(self, yaml: &str) -> Self {
        self.write_home(".omp/config.yml", yaml);
        self
    }

    #[must_use]
    pub fn with_variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Puts a folder first on PATH.
    #[must_use]
    pub fn with_programs_in(self, folder: impl Into<OsString>) -> Self {
        let path = [folder.into(), self.variables[OsStr::new("PATH")].clone()].join(":".as_ref());
        self.with_variable("PATH", path)
    }

    #[must_use]
    pub fn with_file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(path, content);
        self
    }

    /// Makes the project a git repository, with its files so far committed.
    #[must_use]
    pub fn in_repository(self) -> Self {
        self.git(["init", "--quiet", "--initial-branch=main"]);
        self.git(["add", "--all"]);
        self.git(["commit", "--quiet", "--allow-empty", "--message=Start"]);
        self
    }

    /// Runs git in the project, and returns its stdout.
    #[track_caller]
    pub fn git<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> String {
        let mut git = self.program("git");
        git.args(["-c", "user.name=omp", "-c", "user.email=omp@example.invalid"]).args(arguments);
        self.start(&mut git).wait().ok().stdout
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project.join(path)
    }

    /// Writes a file in the project, with its folders.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn write_home(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        self.write(self.home.join(path), content);
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Any program, set to run in the project with the scenario's variables and no stdin.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.project).env_clear().envs(&self.variables).stdin(Stdio::null());
        command
    }

    /// omp, to adjust and then [`start`](Self::start).
    pub fn command<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = self.program(&self.program);
        command.args(arguments);
        command
    }

    pub fn start(&self, command: &mut Command) -> Running {
        let root = self.root.display().to_string();
        Running::start(command, vec![(root, "[scratch]"), (self.model.url(), "[server]")])
    }

    pub fn spawn<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Running {
        self.start(&mut self.command(arguments))
    }

    /// Starts omp with a pipe for stdin, to [`send`](Running::send) lines to.
    pub fn converse<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Running {
        self.start(self.command(arguments).stdin(Stdio::piped()))
    }

    #[track_caller]
    pub fn run<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Run {
        self.spawn(arguments).wait()
    }

    #[track_caller]
    pub fn run_with_input<'a>(
        &self,
        arguments: impl IntoIterator<Item = &'a str>,
        input: impl AsRef<[u8]>,
    ) -> Run {
        let mut running = self.converse(arguments);
        // omp may rightly exit without reading it all.
        let _ = running.write(input.as_ref());
        running.wait()
    }

    /// `omp -p MESSAGE`, which must succeed. Returns its stdout.
    #[track_caller]
    pub fn prompt(&self, message: &str) -> String {
        self.run(["-p", message]).ok().stdout
    }

    /// As [`prompt`](Self::prompt), in the last session.
    #[track_caller]
    pub fn prompt_again(&self, message: &str) -> String {
        self.run(["--continue", "-p", message]).ok().stdout
    }

    /// The log of the project's last session.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        self.run(["replay", "last", "--events"]).ok().events()
    }

    #[track_caller]
    pub fn events_of(&self, kind: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["type"] == kind).collect()
    }

    /// The processes that hold a session of this home open, other than the test's own.
    pub fn owners(&self) -> Vec<i32> {
        let moved = self.variables.get(OsStr::new("OMP_HOME")).map(|home| self.path(home));
        let sessions = moved.unwrap_or_else(|| self.home.join(".omp")).join("sessions");
        let owner = |session: std::fs::DirEntry| {
            let file = File::open(session.path().join("owner")).ok()?;
            let Err(TryLockError::WouldBlock) = file.try_lock_shared() else { return None };
            std::io::read_to_string(file).ok()?.trim().parse().ok()
        };
        let owners = sessions.read_dir().into_iter().flatten().flatten().filter_map(owner);
        owners.filter(|pid| u32::try_from(*pid) != Ok(std::process::id())).collect()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.model.requests()
    }

    #[track_caller]
    pub fn last_request(&self) -> Request {
        self.requests().pop().expect("the model got no request")
    }
}

impl Drop for Scenario {
    fn drop(&mut self) {
        crate::kill_all(&self.owners());
        if std::thread::panicking() {
            return;
        }
        let faults = self.model.faults();
        assert!(faults.is_empty(), "omp sent a malformed history: {faults:?}");
        let asked = self.requests().into_iter().map(|request| request.http.path.clone());
        let others = self.model.other_requests().into_iter().map(|request| request.path);
        let strays: Vec<_> = asked.chain(others).filter(|path| !path.starts_with('/')).collect();
        assert!(strays.is_empty(), "omp tried to reach other servers: {strays:?}");
    }
}
