//! `weirq compare`: sets the response times of earlier runs side by side, and can fail if a later one is slower.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::console;
use super::ending::Ending;
use super::files::{OutputFile, print, read_text};
use super::output::refuse_overwrites;
use crate::column::text::printable;
use crate::error::{Error, ErrorKind, Result};
use crate::output::view::compare::{self, Limit, Percentile, RecordedFile};
use crate::output::view::summary::aligned;

/// A file is read whole, so its size is limited. This allows a log of over 100,000 periods.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// The table's first column holds the names of the files.
const LABEL_COLUMNS: usize = 1;

const EXAMPLES: &str = "Examples:
  weirq compare before.hlog after.hlog
  weirq compare before.json after.json --fail-above p99=10%
  weirq compare *.hlog --report compare.html";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Flags {
    /// Files from `weirq run --hlog` or `--report FILE.json`, of up to 256 MiB each; the first is the baseline
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// How to print the figures; json is in nanoseconds
    #[arg(long, value_name = "NAME", default_value = "table", ignore_case = true)]
    format: Format,
    /// Write an .html page with the curves on one chart
    #[arg(long, value_name = "FILE", value_parser = page_path)]
    report: Option<PathBuf>,
    /// Exit with 1 if a later file is slower than the first by more than this, as in p99=10%,max=50%
    #[arg(long, value_name = "LIMIT", value_delimiter = ',', value_parser = limit)]
    fail_above: Vec<Limit>,
}

pub fn run(flags: &Flags) -> Result<Ending> {
    // Messages quote the names and tags of files, which may hold control characters.
    compare_files(flags).map_err(|error| {
        let message = printable(&error.to_string()).into_owned();
        match error.kind() {
            ErrorKind::Usage => Error::usage(message),
            ErrorKind::Failure => Error::failure(message),
        }
    })
}

fn compare_files(flags: &Flags) -> Result<Ending> {
    if !flags.fail_above.is_empty() && flags.files.len() == 1 {
        return Err(Error::usage(
            "--fail-above needs two files or more: the baseline, and then those to check",
        ));
    }
    refuse_overwrites(flags.files.iter(), flags.report.iter())?;

    let mut files = Vec::new();
    for path in &flags.files {
        files.push(read(path)?);
    }
    let violations = compare::violations(&files, &flags.fail_above);

    // The page is made only now, so that a bad input leaves an earlier page as it was.
    if let Some(path) = &flags.report {
        let page = compare::page(&files, &violations);
        OutputFile::create(path)?.write(|file| file.write_all(page.as_bytes()))?;
    }
    let text = match flags.format {
        Format::Table => aligned(&compare::table(&files), LABEL_COLUMNS),
        Format::Json => compare::json_lines(&files),
    };
    print(text.trim_end())?;

    if let Some(warning) = compare::mixed_kinds(&files) {
        tracing::warn!("{warning}");
    }
    for sentence in &violations {
        console::say(&format!("error: {sentence}"));
    }
    if violations.is_empty() {
        Ok(Ending::Done)
    } else {
        Ok(Ending::Failed)
    }
}

fn read(path: &Path) -> Result<RecordedFile> {
    let name = path.display().to_string();
    if path.is_dir() {
        return Err(Error::failure(format!(
            "{name} is a folder; name the logs or reports in it"
        )));
    }
    compare::parse(&name, &read_text(path, MAX_FILE_BYTES)?)
}

/// The value of `--report`.
fn page_path(text: &str) -> Result<PathBuf, &'static str> {
    let lower_case = text.to_lowercase();
    if lower_case.ends_with(".html") || lower_case.ends_with(".htm") {
        Ok(text.into())
    } else {
        Err("the page's name must end in .html; for JSON, use --format json")
    }
}

/// One value of `--fail-above`, such as `p99=10%`.
fn limit(text: &str) -> Result<Limit, &'static str> {
    let Some((name, amount)) = text.split_once('=') else {
        return Err("write a percentile and how much slower it may be, such as p99=10%");
    };
    let percentile = match name.trim().to_lowercase().as_str() {
        "p50" => Percentile::P50,
        "p90" => Percentile::P90,
        "p99" => Percentile::P99,
        "p99.9" | "p999" => Percentile::P999,
        "max" => Percentile::Max,
        _ => return Err("the percentiles are p50, p90, p99, p99.9 and max"),
    };
    // The sign is required, since 0.1 could mean 10% or 0.1%.
    if let Some(number) = amount.trim().strip_suffix('%')
        && let Ok(percent) = number.trim().parse::<f64>()
        && percent.is_finite()
        && percent >= 0.0
    {
        return Ok(Limit {
            percentile,
            percent,
        });
    }
    Err("write a percentage of 0 or more with its % sign, such as p99=10%")
}
