//! Flags to calls, and outcomes to exit statuses.

mod agent;
mod bench;
mod console;
mod demo;
mod explain;
mod export;
mod files;
mod flags;
mod forage;
mod generate;
mod peers;
mod place;
mod queries;
mod run;
mod session;
mod signals;
mod values;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::error::{ErrorKind, Result};

#[derive(Parser)]
#[command(name = "weirq", version, max_term_width = 110)]
#[command(
    before_help = "Examples:\n  weirq demo\n  weirq run -r trace.pcap -e \"SELECT src, count(*) FROM packets GROUP BY src\""
)]
/// Continuous SQL over network packets, in one binary that tunes itself
enum Command {
    /// Run queries over trace files or live traffic
    Run(Box<run::Flags>),
    /// Show the tuner at work on a synthetic load that shifts
    Demo(Box<demo::Flags>),
    /// Compare the tuners' response times and losses
    Bench(Box<bench::Flags>),
    /// Write a synthetic trace
    Gen(generate::Flags),
    /// Show a query's plan, or list the columns, functions and ready questions
    Explain(explain::Flags),
    /// Choose the hosts for a plan's operators, given the latencies between them
    Place(Box<place::Flags>),
    /// Write queries and packets for another engine to run
    Export(Box<export::Flags>),
    /// Search a web site as it is now, with the bee hive
    Forage(Box<forage::Flags>),
    /// Offer a tap to runs on other machines, or host their operators
    Agent(Box<agent::Flags>),
    /// Print a shell's completions
    #[command(
        before_help = "Example:\n  weirq completions bash > ~/.local/share/bash-completion/completions/weirq"
    )]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(before_help = "Example:\n  weirq man > weirq.1 && man ./weirq.1")]
    Man,
}

/// How a command ended, when it has no error left to print.
pub enum Ending {
    Done,
    /// An input was cut short or damaged. The results of the readable part were written.
    Damaged,
    /// Part of the work failed, and the error was printed when it happened.
    Failed,
}

/// Runs the command line.
pub fn main() -> ExitCode {
    console::start();
    let result = match parse() {
        Command::Run(flags) => run::run(*flags),
        Command::Demo(flags) => demo::run(*flags),
        Command::Bench(flags) => bench::run(*flags),
        Command::Gen(flags) => generate::run(&flags),
        Command::Explain(flags) => explain::run(&flags),
        Command::Place(flags) => place::run(&flags),
        Command::Export(flags) => export::run(&flags),
        Command::Forage(flags) => forage::run(&flags),
        Command::Agent(flags) => agent::run(&flags),
        Command::Completions { shell } => {
            print_bytes(|out| clap_complete::generate(shell, &mut Command::command(), "weirq", out))
        }
        Command::Man => print_bytes(manual),
    };
    match result {
        Ok(Ending::Done) => ExitCode::SUCCESS,
        Ok(Ending::Damaged) => ExitCode::from(3),
        Ok(Ending::Failed) => ExitCode::from(1),
        Err(error) => {
            console::say(&format!("error: {error}"));
            ExitCode::from(if error.kind() == ErrorKind::Usage {
                2
            } else {
                1
            })
        }
    }
}

/// A negative value with a unit, such as `-1s`, is its flag's to refuse, and is not taken for more flags.
fn parse() -> Command {
    let widen = |flag: clap::Arg| match flag.get_value_names() {
        Some([name]) if ["SPAN", "RATE", "SIZE"].contains(&name.as_str()) => {
            flag.allow_hyphen_values(true)
        }
        _ => flag,
    };
    let matches = Command::command()
        .mut_subcommands(|command| command.mut_args(widen))
        .get_matches();
    Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

fn print_bytes(write: impl FnOnce(&mut Vec<u8>)) -> Result<Ending> {
    let mut bytes = Vec::new();
    write(&mut bytes);
    files::print(String::from_utf8_lossy(&bytes).trim_end())
}

/// One page, with a part for each command.
fn manual(out: &mut Vec<u8>) {
    let whole = Command::command().disable_help_subcommand(true);
    clap_mangen::Man::new(whole.clone())
        .render(out)
        .expect("a vector takes any write");
    for command in whole.get_subcommands() {
        let mut options = Vec::new();
        clap_mangen::Man::new(command.clone())
            .render_options_section(&mut options)
            .expect("a vector takes any write");
        let title = format!(".SH \"WEIRQ {}\"", command.get_name().to_uppercase());
        out.extend(
            String::from_utf8_lossy(&options)
                .replace(".SH ", ".SS ")
                .replacen(".SS OPTIONS", &title, 1)
                .bytes(),
        );
    }
}

/// Reads the text as the value of each kind of flag.
#[cfg(any(test, fuzzing))]
pub fn fuzz(bytes: &[u8]) {
    let text = &String::from_utf8_lossy(bytes);
    drop((
        values::rates(text),
        values::start(text),
        values::learning(text),
        values::count(text),
        values::bytes(text),
    ));
}
