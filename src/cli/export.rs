//! `weirq export`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use super::Ending;
use super::console::say;
use super::files::Out;
use super::flags::Traces;
use super::queries::Queries;
use crate::distributed::export::{
    ONE_ROW, ONE_ROW_FILE, PACKETS_FILE, RUNNER, Script, write_packets,
};
use crate::engine::Config;
use crate::error::{Error, Result};
use crate::input::source::{Counts, Feed, InputStatus};
use crate::memory::Pool;

const EXAMPLE: &str = "Example:
  weirq export --to flink -r trace.pcap -q standard -o job
  pip install apache-flink && python job/run.py";

#[derive(clap::Args)]
#[command(before_help = EXAMPLE)]
pub struct Flags {
    /// The engine that is to run the queries
    #[arg(long, value_name = "ENGINE", ignore_case = true)]
    to: Engine,
    /// A new or empty folder for the script, the packets and later the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    traces: Traces,
    #[command(flatten)]
    queries: Queries,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Engine {
    Flink,
}

pub fn run(
    Flags {
        to: Engine::Flink,
        output,
        traces,
        queries,
    }: &Flags,
) -> Result<Ending> {
    let folder = std::path::absolute(output)
        .ok()
        .and_then(|path| path.into_os_string().into_string().ok());
    let Some(folder) = folder.filter(|folder| !folder.contains(char::is_control)) else {
        return Err(Error::usage(
            "the script must name its folder, so give -o a path of printable UTF-8",
        ));
    };
    let script = Script::flink(&queries.compile()?, folder.trim_end_matches('/'))?;
    if traces.read.is_empty() {
        return Err(Error::usage(
            "there is no input; give -r FILE, or -r - for standard input",
        ));
    } else if output.exists()
        && !output
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
    {
        // Flink adds its results to those that it finds.
        return Err(Error::usage(format!(
            "{} is not an empty folder; remove it, or choose another with -o",
            output.display()
        )));
    }
    let config = traces.apply(Config::default()).checked()?;
    let status = Arc::new(InputStatus::new(Pool::new(config.memory_bytes())));
    let feed = Feed::open(&config.inputs, config.lateness_ns(), status.clone())?;
    let (path, mut packets) = (output.join(PACKETS_FILE), Ok(()));
    let written = Out::create(&path)?.write(|file| {
        packets = write_packets(&feed, config.lateness_ns(), &script.fields, file);
        Ok(())
    });
    packets
        .and(written)
        .inspect_err(|_| drop(std::fs::remove_file(&path)))?;
    for (name, text) in [
        (ONE_ROW_FILE, ONE_ROW),
        ("queries.sql", &script.text),
        ("run.py", RUNNER),
    ] {
        Out::create(&output.join(name))?.write(|file| file.write_all(text.as_bytes()))?;
    }
    let Counts {
        read,
        late,
        untimed,
        damaged,
        ..
    } = *status.counts();
    let [script, runner] =
        ["queries.sql", "run.py"].map(|name| output.join(name).display().to_string());
    say(&format!(
        "wrote {read} packets and {script}; run it with `python {runner}` or Flink's SQL client"
    ));
    if late + untimed > 0 {
        say(&format!(
            "packets that are in no window: {late} late, {untimed} untimed"
        ));
    }
    Ok(if damaged {
        Ending::Damaged
    } else {
        Ending::Done
    })
}
