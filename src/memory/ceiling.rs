//! The ceiling of a run that has no `--max-memory`.

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// For a system that tells nothing of its memory.
const FALLBACK_BYTES: u64 = 2 << 30;

/// Half of the least that the machine, the process's control group and its limit on address space allow. The other
/// half is left for the allocator, the page cache and other programs.
pub fn default_ceiling() -> u64 {
    let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let mut limits = vec![address_space_bytes()];
    if let Ok(mut system) = System::new_with_specifics(ram) {
        limits.push(Some(system.total_memory()));
        limits.push(own_control_group_bytes(&mut system));
        // In some containers only the root of the hierarchy can be found.
        limits.push(system.cgroup_limits().map(|limits| limits.total_memory));
    }
    let known_limits = limits.into_iter().flatten().filter(|&bytes| bytes > 0);
    known_limits.min().map_or(FALLBACK_BYTES, |bytes| bytes / 2)
}

/// The least limit on this process's control group and on those above it, such as systemd's `MemoryMax=` sets.
fn own_control_group_bytes(system: &mut System) -> Option<u64> {
    let pid = sysinfo::get_current_pid().ok()?;
    let nothing_else = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing_else);
    Some(system.process(pid)?.cgroup_limits()?.total_memory)
}

/// Threads and the allocator reserve much address space that they never touch, so only half of the limit counts.
#[cfg(unix)]
fn address_space_bytes() -> Option<u64> {
    rlimit::Resource::AS.get_soft().ok().map(|bytes| bytes / 2)
}

#[cfg(not(unix))]
fn address_space_bytes() -> Option<u64> {
    None
}
