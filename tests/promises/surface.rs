//! The flags, their choices, the columns, the functions and the built-in questions, as the binary itself lists them.

use std::collections::BTreeSet;

use crate::common::weirq;

fn assert_matches(snapshot: &str, now: &BTreeSet<String>) {
    let promised = BTreeSet::from_iter(snapshot.lines().map(String::from));
    let lines = |these: &BTreeSet<String>, those| {
        Vec::from_iter(these.difference(those).cloned()).join("\n")
    };
    let (gone, new) = (lines(&promised, now), lines(now, &promised));
    assert!(
        gone.is_empty(),
        "these were promised, and are gone:\n{gone}\n"
    );
    assert!(
        new.is_empty(),
        "these will be promised for good; if that is meant, add them to the snapshot:\n{new}\n"
    );
}

fn flags(command: &str) -> Vec<String> {
    let (help, mut all, mut flag) = (
        weirq(&[command, "--help"], b"").stdout,
        vec![command.to_owned()],
        String::new(),
    );
    for line in help
        .lines()
        .skip_while(|line| !line.starts_with("Usage:"))
        .map(str::trim)
    {
        let head = line.split("  ").next().unwrap();
        if let Some((choice, _)) = line
            .strip_prefix("- ")
            .map(|rest| rest.split_once(':').unwrap_or((rest, "")))
        {
            all.push(format!("{command} {flag} = {choice}"));
        } else if line.starts_with('-') && head.split(' ').all(|word| word.starts_with(['-', '<']))
        {
            flag = head.into();
            all.push(format!("{command} {flag}"));
        }
        if let Some((_, choices)) = line.split_once("[possible values: ") {
            let choices = choices.trim_end_matches(']').split(", ");
            all.extend(choices.map(|choice| format!("{command} {flag} = {choice}")));
        }
    }
    all
}

#[test]
fn the_flags_are_those_promised() {
    let help = weirq(&["--help"], b"").stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands = listed
        .filter_map(|line| line.split_whitespace().next())
        .filter(|command| *command != "help");
    assert_matches(
        include_str!("flags.txt"),
        &commands.flat_map(flags).collect(),
    );
}

#[test]
fn the_columns_functions_and_questions_are_those_promised() {
    let (catalogue, mut now, mut part) =
        (weirq(&["explain"], b"").stdout, BTreeSet::new(), ("", 0));
    for line in catalogue.lines() {
        let parts = [
            ("The streams", "packets", 2),
            ("The stream p", "pages", 2),
            ("Func", "function", 1),
            ("Connections make", "flow", 2),
            ("connections has", "connections", 2),
            ("handshakes has", "handshakes", 2),
            ("dns has", "dns", 2),
            ("tls has", "tls", 2),
            ("http has", "http", 2),
        ];
        let mut parts = parts
            .into_iter()
            .chain([("Built-in", "question", 1), ("Windows", "", 0)]);
        if let Some((_, name, cells)) = parts.find(|(start, ..)| line.starts_with(start)) {
            part = (name, cells);
        } else if part.1 > 0 && !line.is_empty() {
            let cells = line
                .split("  ")
                .map(str::trim)
                .filter(|cell| !cell.is_empty())
                .take(part.1);
            now.insert(format!("{} {}", part.0, Vec::from_iter(cells).join(" ")));
        }
    }
    assert_matches(include_str!("sql.txt"), &now);
}
