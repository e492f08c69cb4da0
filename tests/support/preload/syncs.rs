//! A library for `LD_PRELOAD` that makes omp's syncs on Linux stand for those on other systems.
//!
//! On macOS, omp's `fsync` and both of sled's calls would empty the drive's cache, and omp's `fdatasync` is a barrier.
//!
//! - `SYNC_TALLY` names a file that gets a byte for each full sync.
//! - `SYNC_MILLIS` is how much longer each of those takes.
//! - `SYNC_ERRNO` makes every kind of sync fail with that number.
//! - `SYNC_RECORDER` names a socket that is told of each sync. omp waits until it hangs up, and dies if it answers.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::{env, fs, mem, process, thread, time};

const RTLD_NEXT: isize = -1;
const SIGKILL: c_int = 9;

unsafe extern "C" {
    fn dlsym(handle: isize, name: *const c_char) -> *const c_void;
    fn __errno_location() -> *mut c_int;
    safe fn raise(signal: c_int) -> c_int;
}

fn number(name: &str) -> Option<u16> {
    env::var(name).ok()?.parse().ok()
}

fn intercept(name: &CStr, file: c_int, is_full: bool, real: impl FnOnce(*const c_void) -> c_int) -> c_int {
    // The programs that omp starts inherit the variables.
    if env::current_exe().is_ok_and(|program| program.ends_with("omp")) {
        if is_full {
            let tally = env::var("SYNC_TALLY").unwrap();
            fs::File::options().create(true).append(true).open(tally).unwrap().write_all(b".").unwrap();
            thread::sleep(time::Duration::from_millis(number("SYNC_MILLIS").unwrap_or(0).into()));
        }
        if let Ok(socket) = env::var("SYNC_RECORDER") {
            let (mut recorder, kind) = (UnixStream::connect(socket).unwrap(), if is_full { "full" } else { "barrier" });
            recorder.write_all(format!("{kind} /proc/{}/fd/{file}\n", process::id()).as_bytes()).unwrap();
            if recorder.read(&mut [0]).is_ok_and(|count| count > 0) {
                raise(SIGKILL);
            }
        }
        if let Some(errno) = number("SYNC_ERRNO") {
            unsafe { *__errno_location() = errno.into() };
            return -1;
        }
    }
    real(unsafe { dlsym(RTLD_NEXT, name.as_ptr()) })
}

type Sync = extern "C" fn(c_int) -> c_int;
type SyncRange = extern "C" fn(c_int, i64, i64, c_uint) -> c_int;

#[unsafe(no_mangle)]
extern "C" fn fsync(file: c_int) -> c_int {
    intercept(c"fsync", file, true, |real| unsafe { mem::transmute::<_, Sync>(real)(file) })
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(file: c_int) -> c_int {
    intercept(c"fdatasync", file, false, |real| unsafe { mem::transmute::<_, Sync>(real)(file) })
}

#[unsafe(no_mangle)]
extern "C" fn sync_file_range(file: c_int, start: i64, bytes: i64, flags: c_uint) -> c_int {
    intercept(c"sync_file_range", file, true, |real| unsafe {
        mem::transmute::<_, SyncRange>(real)(file, start, bytes, flags)
    })
}
