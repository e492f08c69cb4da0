//! What to start.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use omp_engine::approval::Sandbox;
use rustix::fs::Access;

use super::sandbox::Confinement;
use super::system::{self, Launch};
use super::{Child, Receiver, Sender, input_pipe, output_pipe, reaper};
use crate::Workspace;

pub(super) const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A program to start, as the leader of a session that the reaper knows. Starts in the working folder, with the
/// workspace's variables and no others. A stream that is not given is `/dev/null`.
pub struct Command<'a> {
    workspace: &'a Workspace,
    program: OsString,
    arguments: Vec<OsString>,
    /// `None` removes a variable.
    changed: BTreeMap<OsString, Option<OsString>>,
    cwd: PathBuf,
    streams: [Option<OwnedFd>; 3],
    confinement: Option<Confinement>,
}

/// Our ends of a child's three streams.
pub struct Pipes {
    pub stdin: Sender,
    pub stdout: Receiver,
    pub stderr: Receiver,
}

impl<'a> Command<'a> {
    /// `program` is a path, or a name on the workspace's `PATH`.
    pub fn new(program: impl Into<OsString>, workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            program: program.into(),
            arguments: Vec::new(),
            changed: BTreeMap::new(),
            cwd: workspace.cwd.clone(),
            streams: [None, None, None],
            confinement: None,
        }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub fn variables(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.changed
            .extend(variables.into_iter().map(|(name, value)| (name.into(), Some(value.into()))));
        self
    }

    pub fn without_variables(
        mut self,
        names: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        self.changed.extend(names.into_iter().map(|name| (name.into(), None)));
        self
    }

    /// Leaves out the workspace's variables that are not `wanted`.
    pub fn inheriting(mut self, wanted: impl Fn(&OsStr) -> bool) -> Self {
        for name in self.workspace.variables.keys().filter(|name| !wanted(name)) {
            self.changed.entry(name.clone()).or_insert(None);
        }
        self
    }

    /// Confines the program as `tools.sandbox` says, as all code that the model writes must be.
    pub fn sandboxed(self, sandbox: Sandbox) -> Self {
        let confine = || Confinement(self.workspace.writable_folders());
        Self { confinement: (sandbox == Sandbox::Workspace).then(confine), ..self }
    }

    pub fn cwd(self, cwd: impl Into<PathBuf>) -> Self {
        Self { cwd: cwd.into(), ..self }
    }

    pub fn stdin(self, end: impl Into<OwnedFd>) -> Self {
        self.stream(0, end.into())
    }

    pub fn stdout(self, end: impl Into<OwnedFd>) -> Self {
        self.stream(1, end.into())
    }

    pub fn stderr(self, end: impl Into<OwnedFd>) -> Self {
        self.stream(2, end.into())
    }

    /// Starts the program, which cannot outlive omp.
    pub fn spawn(self) -> io::Result<Child> {
        self.launch(|launch| reaper::spawn(launch, self.confinement.as_ref())).map(Child::new)
    }

    /// Starts the program with a pipe for each of its three streams.
    pub fn spawn_piped(self) -> io::Result<(Child, Pipes)> {
        let (stdin, their_stdin) = input_pipe()?;
        let (stdout, their_stdout) = output_pipe()?;
        let (stderr, their_stderr) = output_pipe()?;
        let child = self.stdin(their_stdin).stdout(their_stdout).stderr(their_stderr).spawn()?;
        Ok((child, Pipes { stdin, stdout, stderr }))
    }

    /// Starts a program that is meant to outlive omp, such as a browser. The reaper does not hear of it.
    pub fn detach(self) -> io::Result<()> {
        self.launch(|launch| system::start(launch, None)?.1)
    }

    fn launch<T>(&self, start: impl FnOnce(&Launch) -> io::Result<T>) -> io::Result<T> {
        let program = find_program(&self.program, self.workspace).ok_or_else(|| {
            let message = format!("there is no program `{}` to run", self.program.display());
            io::Error::new(io::ErrorKind::NotFound, message)
        })?;
        let inherited =
            self.workspace.variables.iter().filter(|(name, _)| !self.changed.contains_key(*name));
        let added = self.changed.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let variables = inherited
            .chain(added)
            .map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()));
        // Python finds its virtual environment by the path that it was started under.
        let arguments = std::iter::once(program.as_os_str())
            .chain(self.arguments.iter().map(OsString::as_os_str))
            .map(|argument| CString::new(argument.as_bytes()));
        let null = null()?;
        let launch = Launch {
            arguments: arguments.collect::<Result<_, _>>()?,
            variables: variables.collect::<Result<_, _>>()?,
            cwd: CString::new(self.cwd.as_os_str().as_bytes())?,
            streams: self.streams.each_ref().map(|end| end.as_ref().unwrap_or(&null).as_fd()),
        };
        start(&launch)
    }

    fn stream(mut self, number: usize, end: OwnedFd) -> Self {
        self.streams[number] = Some(end);
        self
    }
}

/// The path of a program that can be run. A name is sought on the workspace's `PATH`. Relative entries are passed over:
/// they would let a project's own files stand in for a program.
pub fn find_program(program: impl AsRef<OsStr>, workspace: &Workspace) -> Option<PathBuf> {
    let program = program.as_ref();
    let runs = |path: &PathBuf| rustix::fs::access(path, Access::EXEC_OK).is_ok() && path.is_file();
    if program.as_bytes().contains(&b'/') {
        return Some(workspace.resolve(program)).filter(runs);
    }
    let path = workspace.variables.get(OsStr::new("PATH"));
    std::env::split_paths(path.map_or(OsStr::new(USUAL_PATH), OsString::as_os_str))
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(Path::new(program)))
        .find(runs)
}

/// Opens `/dev/null`, for a stream that is not given.
pub(super) fn null() -> io::Result<OwnedFd> {
    Ok(File::options().read(true).write(true).open("/dev/null")?.into())
}
