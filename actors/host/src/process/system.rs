//! All that differs between Linux and macOS, and the system calls that the standard library does not offer.
//!
//! `posix_spawn` cannot have a child register itself, so omp could die between starting a child and telling the reaper.
//! `fork` can, and the standard library's `pre_exec` uses it, but copying the page tables makes a step with a shell call
//! about 40% slower. So on Linux this makes the call that is inside `posix_spawn`.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::PathBuf;
use std::ptr;

use rustix::process::Pid;

/// The program that shows a web address in the user's browser.
pub const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

pub(super) struct Launch<'a> {
    /// The first is the program's path.
    pub arguments: Vec<CString>,
    pub variables: Vec<CString>,
    pub cwd: CString,
    pub streams: [BorrowedFd<'a>; 3],
}

/// All that the child needs, made beforehand since it may not allocate.
struct Prepared<'a> {
    launch: &'a Launch<'a>,
    arguments: Vec<*const c_char>,
    variables: Vec<*const c_char>,
    reaper: Option<BorrowedFd<'a>>,
    failures: BorrowedFd<'a>,
}

/// The new process, and whether its program started. Either way it has to be waited for.
pub(super) fn start(
    launch: &Launch,
    reaper: Option<BorrowedFd>,
) -> io::Result<(Pid, io::Result<()>)> {
    let pointers = |strings: &[CString]| {
        strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
    };
    let (mut failure, failures) = io::pipe()?;
    let prepared = Prepared {
        launch,
        arguments: pointers(&launch.arguments),
        variables: pointers(&launch.variables),
        reaper,
        failures: failures.as_fd(),
    };
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: both sets are filled before they are read. With signals blocked, none of our handlers runs in the child.
    let id = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let id =
            Pid::from_raw(clone_process(&prepared).max(0)).ok_or_else(io::Error::last_os_error);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        id?
    };
    drop(failures);
    let mut code = [0; size_of::<c_int>()];
    let failed = failure.read_exact(&mut code).is_ok();
    let error = io::Error::from_raw_os_error(c_int::from_ne_bytes(code));
    Ok((id, if failed { Err(error) } else { Ok(()) }))
}

#[cfg(target_os = "linux")]
unsafe fn clone_process(prepared: &Prepared) -> c_int {
    extern "C" fn entry(prepared: *mut libc::c_void) -> c_int {
        // SAFETY: this is the pointer from below, and its thread is suspended.
        unsafe { become_program(&*prepared.cast()) }
    }
    let mut stack = Box::<[u128]>::new_uninit_slice(4096);
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    let argument = ptr::from_ref(prepared).cast_mut().cast();
    // SAFETY: the call returns only once the child has let go of the stack and the argument.
    unsafe { libc::clone(entry, stack.as_mut_ptr_range().end.cast(), flags, argument) }
}

#[cfg(not(target_os = "linux"))]
unsafe fn clone_process(prepared: &Prepared) -> c_int {
    // SAFETY: the child goes straight to `become_program`.
    match unsafe { libc::fork() } {
        0 => unsafe { become_program(prepared) },
        id => id,
    }
}

/// # Safety
/// Only for a new child. It may share omp's memory, so nothing here may allocate, lock or panic.
unsafe fn become_program(prepared: &Prepared) -> ! {
    let error = match set_up(prepared) {
        // SAFETY: the lists end in null, and the set is emptied before it is read.
        Ok(()) => unsafe {
            for signal in 1..32 {
                libc::signal(signal, libc::SIG_DFL);
            }
            let mut none = MaybeUninit::uninit();
            libc::sigemptyset(none.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut());
            let (arguments, variables) = (prepared.arguments.as_ptr(), prepared.variables.as_ptr());
            libc::execve(*arguments, arguments, variables);
            io::Error::last_os_error()
        },
        Err(error) => error,
    };
    let code = error.raw_os_error().unwrap_or(libc::EINVAL);
    let _ = rustix::io::write(prepared.failures, &code.to_ne_bytes());
    // SAFETY: it runs no destructors and no exit handlers.
    unsafe { libc::_exit(127) }
}

/// Runs in the child, under the rules of [`become_program`]. Whatever confines a child belongs at its end.
fn set_up(Prepared { launch, reaper, .. }: &Prepared) -> io::Result<()> {
    let session = rustix::process::setsid()?;
    // The child holds the pipe open until `execve`, so the reaper hears this even if omp is already dead.
    if let Some(reaper) = reaper {
        let mut line = io::Cursor::new([0; 16]);
        writeln!(line, "+ {session}")?;
        rustix::io::write(reaper, &line.get_ref()[..line.position() as usize])?;
    }
    for (number, stream) in (0..).zip(launch.streams) {
        // SAFETY: the child has a table of descriptors of its own.
        if unsafe { libc::dup2(stream.as_raw_fd(), number) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    // macOS makes a pipe and marks it in two steps, and another thread may have been between them at the fork.
    #[cfg(target_os = "macos")]
    for descriptor in 3..libc::FD_SETSIZE as c_int {
        // SAFETY: it takes no pointer, and fails harmlessly for a descriptor that is not open.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    super::open_files::restore_limit()?;
    Ok(rustix::process::chdir(launch.cwd.as_c_str())?)
}

/// From now on, this thread and all that it starts can write only in `folders`.
#[cfg(target_os = "linux")]
pub(crate) fn confine_thread(folders: &[PathBuf]) -> Result<(), landlock::RulesetError> {
    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
        path_beneath_rules,
    };
    /// Writing to these changes no file. Shared memory is how Python's `multiprocessing` makes its locks.
    const DEVICES: &[&str] =
        &["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];
    // The first version that also covers truncating a file.
    let writes = AccessFs::from_write(ABI::V3);
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(writes)?
        .create()?
        .add_rules(path_beneath_rules(folders, writes))?
        .add_rules(path_beneath_rules(DEVICES, writes))?
        .restrict_self()
        .map(drop)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn confine_thread(_: &[PathBuf]) -> Result<(), &'static str> {
    Err("it is not Linux")
}

/// Whether this process ignores a signal, as it does SIGHUP under `nohup`.
pub fn is_ignored(signal: rustix::process::Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only reads the present one, and all zeroes are a valid one.
    unsafe {
        libc::sigaction(signal.as_raw(), ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// The living processes of these sessions, each with its session.
pub(super) fn members(sessions: &[Pid]) -> Vec<(Pid, Pid)> {
    let with_session = |id: c_int| {
        // SAFETY: it takes any number. Kernel threads have session 0, which rustix's wrapper does not expect.
        let session = Pid::from_raw(unsafe { libc::getsid(id) }.max(0))?;
        (sessions.contains(&session) && !is_zombie(id)).then_some((Pid::from_raw(id)?, session))
    };
    all_processes().into_iter().filter_map(with_session).collect()
}

#[cfg(target_os = "linux")]
fn all_processes() -> Vec<c_int> {
    let Ok(listing) = std::fs::read_dir("/proc") else { return Vec::new() };
    listing.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

#[cfg(target_os = "linux")]
fn is_zombie(id: c_int) -> bool {
    let stat = std::fs::read(format!("/proc/{id}/stat")).unwrap_or_default();
    stat.rsplit(|byte| *byte == b')').next().is_none_or(|fields| fields.starts_with(b" Z"))
}

#[cfg(target_os = "macos")]
fn all_processes() -> Vec<c_int> {
    let mut ids: Vec<c_int> = vec![0; 32 * 1024];
    let bytes = size_of_val(ids.as_slice()) as c_int;
    // SAFETY: it writes no more than `bytes`.
    let count = unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), bytes) };
    ids.truncate(count.max(0) as usize);
    ids
}

/// `getsid` has already failed for a zombie.
#[cfg(target_os = "macos")]
fn is_zombie(_: c_int) -> bool {
    false
}
