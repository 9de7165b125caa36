//! The default memory ceiling under a control group.
//!
//! The groups are mocks: folders of plain files, which a private mount namespace presents as the process's own.

use std::io::Write;
use std::process::Command;

use super::{COUNT, Scratch, assert_has, trace};

const MIB: u64 = 1 << 20;

/// Shows the files `$1` and `$2` as this process's groups and mounts, then becomes the command that follows them.
const RUN_IN_MOCK_GROUP: &str = r#"mount --bind "$1" /proc/$$/cgroup &&
    mount --bind "$2" /proc/$$/mountinfo && shift 2 && exec "$@""#;

fn can_make_namespace() -> bool {
    let output = Command::new("unshare").args(["--mount", "true"]).output();
    if output.is_ok_and(|output| output.status.success()) {
        return true;
    }
    let needs = "control group tests need root and unshare";
    assert!(std::env::var_os("CI").is_none(), "{needs}");
    // The test harness would hide `eprintln!`.
    let message = format!("skipped: {needs}\n");
    std::io::stderr().write_all(message.as_bytes()).unwrap();
    false
}

/// Asks for more workers than fit, and returns the warning, which names the ceiling.
fn warning_in_group(scratch: &Scratch, membership: &str, filesystem: &str) -> String {
    let mount = format!(
        "30 20 0:26 / {} rw - {filesystem}\n",
        scratch.path("groups")
    );
    let output = Command::new("unshare")
        .args(["--mount", "sh", "-c", RUN_IN_MOCK_GROUP, "sh"])
        .arg(scratch.write("cgroup", membership))
        .arg(scratch.write("mountinfo", mount))
        .args([env!("CARGO_BIN_EXE_weirq"), "run", "-e", COUNT])
        .args(["--workers", "64", "-r", &scratch.write("t.tcp", trace(10))])
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{stderr}");
    stderr
}

fn write_version_2_group(scratch: &Scratch, path: &str, limit: &str) {
    scratch.write(&format!("groups/{path}/memory.max"), limit);
    scratch.write(&format!("groups/{path}/memory.current"), "0\n");
    scratch.write(&format!("groups/{path}/memory.stat"), "anon 0\n");
}

#[test]
fn the_ceiling_is_half_of_the_least_limit_on_the_own_group_and_those_above_it() {
    if !can_make_namespace() {
        return;
    }
    let [low, high] = [200, 400].map(|mib| format!("{}\n", mib * MIB));
    for (slice, service) in [("max\n", &*low), (&low, "max\n"), (&low, &high)] {
        let scratch = Scratch::new();
        // The root of a version 2 hierarchy has no limit file.
        scratch.write("groups/cgroup.controllers", "memory\n");
        write_version_2_group(&scratch, "system.slice", slice);
        write_version_2_group(&scratch, "system.slice/weirq.service", service);
        let warning = warning_in_group(
            &scratch,
            "0::/system.slice/weirq.service\n",
            "cgroup2 cgroup2 rw",
        );
        assert_has(&warning, "the ceiling of 100.0 MiB");
    }
}

#[test]
fn a_version_1_group_sets_the_ceiling_too() {
    if !can_make_namespace() {
        return;
    }
    let scratch = Scratch::new();
    let limit = format!("{}\n", 300 * MIB);
    scratch.write("groups/memory.limit_in_bytes", "9223372036854771712\n");
    scratch.write("groups/weirq/memory.limit_in_bytes", limit);
    scratch.write("groups/weirq/memory.usage_in_bytes", "0\n");
    scratch.write("groups/weirq/memory.stat", "total_rss 0\n");
    let warning = warning_in_group(&scratch, "4:memory:/weirq\n", "cgroup cgroup rw,memory");
    assert_has(&warning, "the ceiling of 150.0 MiB");
}
