//! The ceiling of a run that has no `--max-memory`.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// For a system that tells nothing of its memory.
const FALLBACK_BYTES: u64 = 2 << 30;

/// Half of what the machine, the control group and the limit on address space allow.
pub fn default_ceiling() -> u64 {
    let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(ram).ok();
    let group = system
        .as_ref()
        .and_then(System::cgroup_limits)
        .map(|limits| limits.total_memory);
    let limits = [
        system.as_ref().map(System::total_memory),
        group,
        address_space(),
    ];
    limits
        .into_iter()
        .flatten()
        .filter(|&bytes| bytes > 0)
        .min()
        .map_or(FALLBACK_BYTES, |bytes| bytes / 2)
}

/// Threads and the allocator reserve much that they never touch, so only half of it counts.
fn address_space() -> Option<u64> {
    #[cfg(unix)]
    return rlimit::Resource::AS.get_soft().ok().map(|bytes| bytes / 2);
    #[cfg(not(unix))]
    None
}
