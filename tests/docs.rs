//! Runs every `console` block of README.md and docs/*.md. A line that starts with `$ ` is a command, which goes on
//! while a quote is open or a line ends in `\` or `|`. What follows it is its exact standard output.

#![cfg(unix)]

use std::path::Path;
use std::process::{Command, Stdio};

#[derive(Default)]
struct Example {
    line: usize,
    command: String,
    output: String,
}

fn is_unfinished(command: &str) -> bool {
    let (mut quote, mut characters) = (None, command.chars());
    while let Some(c) = characters.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => drop(characters.next()),
            (None, '"' | '\'') => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ => {}
        }
    }
    quote.is_some() || command.trim_end().ends_with(['\\', '|'])
}

fn examples(page: &str) -> Vec<Example> {
    let (mut examples, mut is_inside) = (Vec::<Example>::new(), false);
    for (text, line) in page.lines().zip(1..) {
        if text.starts_with("```") {
            is_inside = text == "```console";
        } else if let Some(command) = text.strip_prefix("$ ").filter(|_| is_inside) {
            examples.push(Example {
                line,
                command: format!("{command}\n"),
                ..Example::default()
            });
        } else if is_inside {
            let Example {
                command, output, ..
            } = examples
                .last_mut()
                .expect("a console block opens with a command");
            *(if is_unfinished(command) {
                command
            } else {
                output
            }) += &format!("{text}\n");
        }
    }
    examples
}

#[test]
fn the_examples_print_what_the_pages_show() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let binaries = Path::new(env!("CARGO_BIN_EXE_weirq")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let pages = root
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root.join("README.md")]);
    let (mut count, mut faults) = (0, String::new());
    for page in
        pages.filter(|page| page.is_file() && page.extension().is_some_and(|ending| ending == "md"))
    {
        for Example {
            line,
            command,
            output,
        } in examples(&std::fs::read_to_string(&page).unwrap())
        {
            let mut shell = Command::new("sh");
            let ran = shell
                .args(["-c", &command])
                .current_dir(root)
                .env("PATH", &path)
                .stdin(Stdio::null())
                .output();
            let ran = ran.unwrap();
            let [stdout, stderr] =
                [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes));
            if !ran.status.success() || stdout != output {
                let (page, status) = (page.display(), ran.status);
                faults += &format!(
                    "\n{page}:{line}: {status}\n$ {command}shown:\n{output}printed:\n{stdout}{stderr}"
                );
            }
            count += 1;
        }
    }
    assert!(
        count > 0 && faults.is_empty(),
        "{count} examples ran{faults}"
    );
}
