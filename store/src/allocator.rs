//! Keeps the memory of a process that writes many logs close to what it uses.

/// Has glibc give each large buffer back as it is freed. By itself it stops doing so after the first, and then the
/// buffers that sled makes for every log leave holes in the heap, which double the memory of a long import.
pub fn return_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    // SAFETY: this only sets a number, to its initial value, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}
