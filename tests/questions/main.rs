//! Each ready question, run by name on a trace with a planted event and on one without.

mod alerts;
mod apps;
#[path = "../common/mod.rs"]
mod common;
mod dns;
mod tcp;
mod trace;
mod traffic;

use std::collections::BTreeSet;
use std::path::Path;

const GROUPS: [&str; 5] = ["traffic", "tcp", "dns", "alerts", "apps"];

#[test]
fn every_question_is_listed_under_a_name_of_its_own_and_can_be_copied() {
    let listing = common::weirq(&["explain"], b"").stdout;
    let mut names = BTreeSet::new();
    for group in GROUPS {
        for entry in Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("queries")
            .join(group)
            .read_dir()
            .unwrap()
        {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            let text = std::fs::read_to_string(&path).unwrap();
            let description = text.lines().next().unwrap().strip_prefix("-- ").unwrap();
            assert!(
                listing
                    .lines()
                    .any(|line| line.contains(name) && line.contains(description)),
                "{name}"
            );
            assert_eq!(
                common::weirq(&["explain", "-q", name, "--sql"], b"")
                    .stdout
                    .trim(),
                text.trim()
            );
            assert!(names.insert(name.to_owned()), "{name} is used twice");
        }
    }
    assert_eq!(names.len(), 24);
}

#[test]
fn the_groups_run_together_on_an_empty_trace() {
    let ran = common::weirq(
        &[&["run", "-r", "-", "-q"], &GROUPS[..]].concat(),
        &common::pcap(&[]),
    );
    assert_eq!((ran.status, ran.stdout.as_str()), (0, ""), "{}", ran.stderr);
}
