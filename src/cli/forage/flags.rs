//! The flags of `weirq forage`, which are the same in every build.

use std::path::PathBuf;
use std::time::Duration;

use crate::cli::output::OutputFlags;
use crate::cli::queries::Queries;
use crate::cli::values;
use crate::hive::{Strategy, Variant};

const EXAMPLES: &str = "Examples:
  weirq forage https://example.org/ --terms volcano --budget 100
  weirq forage https://example.org/ --terms volcano -e \"SELECT url, status, error FROM pages WHERE error IS NOT NULL\"
  weirq forage https://example.org/ --terms \"volcano ash\" --watch
  weirq forage --paper --report dances.html";

/// The arguments that `--paper` refuses, by their field names.
const SEARCH_ONLY: [&str; 13] = [
    "urls",
    "terms",
    "budget",
    "strategy",
    "watch",
    "duration",
    "delay",
    "timeout",
    "allow_host",
    "execute",
    "queries",
    "format",
    "output",
];

// The fields' doc comments are the help text.
#[derive(clap::Args)]
#[command(before_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Flags {
    /// Where to start. The search stays on these hosts
    #[arg(value_name = "URL", required_unless_present = "paper")]
    pub urls: Vec<String>,
    /// What to look for, in any case, with spaces or commas between
    #[arg(long, value_name = "WORDS", required_unless_present = "paper")]
    pub terms: Vec<String>,
    /// The most requests, robots.txt aside [default: 100, or no limit with --watch]
    #[arg(long, value_name = "N", value_parser = values::count)]
    pub budget: Option<u64>,
    /// Keep going, and read pages again to follow their changes
    #[arg(long)]
    pub watch: bool,
    /// The pause between requests to a host
    #[arg(long, value_name = "SPAN", default_value = "1s", value_parser = values::span)]
    pub delay: Duration,
    /// How the next page is chosen
    #[arg(
        long,
        value_name = "NAME",
        default_value = "hinted",
        ignore_case = true,
        hide_short_help = true
    )]
    pub strategy: Strategy,
    /// Also follow links and redirects to this host
    #[arg(long, value_name = "HOST[:PORT]", hide_short_help = true)]
    pub allow_host: Vec<String>,
    /// The longest that one request may take
    #[arg(long, value_name = "SPAN", default_value = "10s", value_parser = values::positive_span, hide_short_help = true)]
    pub timeout: Duration,
    /// Stop after this much clock time
    #[arg(long, value_name = "SPAN", value_parser = values::positive_span, hide_short_help = true)]
    pub duration: Option<Duration>,
    /// The variants of the hive [default: inaccuracy,quadratic; each in turn with --paper]
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        ignore_case = true,
        hide_short_help = true
    )]
    pub model: Vec<Variant>,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = 1, hide_short_help = true)]
    pub seed: u64,
    /// Repeat the published experiment, in simulation
    #[arg(long, conflicts_with_all = SEARCH_ONLY)]
    pub paper: bool,
    /// How many seeds for --paper
    #[arg(
        long,
        value_name = "N",
        default_value_t = 100,
        conflicts_with = "urls",
        hide_short_help = true
    )]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1000))]
    pub seeds: u64,
    /// With --paper, write a .json report, or an .html one that draws the dances
    #[arg(long, value_name = "FILE", conflicts_with = "urls", value_parser = values::report_path)]
    pub report: Vec<PathBuf>,
    #[command(flatten)]
    pub queries: Queries,
    #[command(flatten)]
    pub output: OutputFlags,
}
