//! Whether the process uses Linux's transparent huge pages.
//!
//! They make lookups in large tables quicker, and a run a twentieth faster. They also add tens of megabytes, and a fault
//! can wait while the kernel compacts memory. So they suit only a run at top speed that has memory to spare.

/// mimalloc's setting that allows them, and still lets it return part of one.
const ALLOW_AND_SPLIT: std::ffi::c_long = 1;

/// It holds for the whole process, so only the command calls it, and the library never does.
pub fn use_huge_pages(is_wanted: bool) {
    mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, ALLOW_AND_SPLIT);
    set_for_process(is_wanted);
}

#[cfg(target_os = "linux")]
fn set_for_process(is_wanted: bool) {
    // A kernel that refuses leaves the pages as they were, which changes no result.
    rustix::thread::disable_transparent_huge_pages(!is_wanted).ok();
}

#[cfg(not(target_os = "linux"))]
fn set_for_process(_: bool) {}
