//! `weirq explain`.

use super::Ending;
use super::files::print;
use super::queries::{BUILT_IN, Queries};
use crate::catalog::{Field, Stream};
use crate::column::text::printable;
use crate::error::Result;
use crate::forage::pages_stream;
use crate::input::source::PacketStream;
use crate::output::view::summary::aligned;
use crate::query::plan::Query;
use crate::query::sql::{FUNCTIONS, compile_all};
use crate::streams;

#[derive(clap::Args)]
#[command(
    before_help = "Examples:\n  weirq explain\n  weirq explain -q syn_flood\n  weirq explain -q syn_flood --sql > my_flood.sql"
)]
pub struct Flags {
    #[command(flatten)]
    queries: Queries,
    /// Print the SQL itself, to copy and change
    #[arg(long)]
    sql: bool,
}

const CLAUSES: &str = "Windows and clauses:
 FROM TUMBLE(tcp, ts, size), HOP(tcp, ts, slide, size) or SESSION(tcp, ts, gap) adds window_start and window_end.
 A span looks like INTERVAL '10' SECOND or INTERVAL '500 microseconds'. ORDER BY and LIMIT apply to each window.
 WITH, WHERE, GROUP BY, HAVING, FILTER, DISTINCT, UNION ALL, OVER, QUALIFY, CASE, IN, BETWEEN, LIKE, CAST,
 src <<= '10.0.0.0/8', and joins on equal window_start or on b.ts BETWEEN a.ts AND a.ts + span.";

pub fn run(flags: &Flags) -> Result<Ending> {
    if flags.queries.is_empty() {
        return print(&catalogue());
    }
    let scripts = flags.queries.scripts()?;
    let plans = Vec::from_iter(compile_all(&scripts, &streams::all())?.iter().map(plan));
    let texts = Vec::from_iter(scripts.into_iter().map(|script| script.text));
    print(if flags.sql { texts } else { plans }.join("\n").trim_end())
}

fn plan(query: &Query) -> String {
    let columns = Vec::from_iter(
        query
            .outputs
            .iter()
            .map(|output| format!("{} {}", printable(&output.name), output.kind)),
    );
    format!(
        "{} (priority {}) gives {}\n{}",
        query.name,
        query.priority,
        columns.join(", "),
        query.plan
    )
}

fn catalogue() -> String {
    let table = |rows: Vec<Vec<String>>| aligned(&rows, usize::MAX);
    let columns = |stream: &Stream| {
        let row = |field: &Field| {
            vec![
                field.name.clone(),
                field.kind.to_string(),
                field.meaning.clone(),
            ]
        };
        table(stream.visible_fields().iter().map(row).collect())
    };
    let functions = FUNCTIONS
        .iter()
        .map(|&(form, meaning)| vec![form.into(), meaning.into()]);
    let mut questions =
        Vec::from_iter(BUILT_IN.dirs().flat_map(|group| group.files()).map(|file| {
            let about = file
                .contents_utf8()
                .and_then(|text| text.lines().next())
                .unwrap_or_default()
                .trim_start_matches("-- ");
            vec![
                file.path().with_extension("").display().to_string(),
                about.into(),
            ]
        }));
    questions.sort_by_key(|row| (row[0].starts_with("standard"), row[0].clone()));
    format!(
        "The streams packets, tcp and udp have these columns. What an input doesn't carry is NULL.\n{}\n\n\
         The stream pages has a row for each request of `weirq forage`.\n{}\n\n{CLAUSES}\n\n\
         Functions:\n{}\n\nBuilt-in questions. Run one with `-q syn_flood`, or a group with `-q alerts`.\n{}",
        columns(&PacketStream::Packets.schema()),
        columns(&pages_stream()),
        table(functions.collect()),
        table(questions)
    )
}
