//! Keeps a server's memory near the cost of one scan.
//!
//! glibc gives each thread a heap that keeps what it frees. Scans run on whichever thread took the
//! call, so every thread would come to hold a scan's worth.

/// Call it before threads start.
#[expect(unsafe_code, reason = "declares a C function that takes two numbers")]
pub fn share_between_threads() {
    use std::ffi::c_int;

    const M_ARENA_MAX: c_int = -8;
    unsafe extern "C" {
        safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
    }
    mallopt(M_ARENA_MAX, 1);
}
