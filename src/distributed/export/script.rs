//! The whole script: settings, tables, each query's views, and one job that fills every result.
//!
//! An empty line follows each statement and stands nowhere else, which is how the runner tells them apart.

use super::aggregate::ONE_ROW_TABLE;
use super::form::Form;
use super::operators::PACKETS_TABLE;
use super::packets::{REQUIRED_COLUMNS, STREAM_COLUMN, column_name};
use super::relation::ROW_TIME;
use super::results::{result_form, result_sql};
use super::translator::Translator;
use crate::column::text::printable;
use crate::error::{Error, Result};
use crate::input::source::PacketStream;
use crate::query::plan::Query;

/// The script's file. The runner looks for it beside itself.
pub const SCRIPT_FILE: &str = "queries.sql";
/// The file behind the table of packets.
pub const PACKETS_FILE: &str = "packets.json.gz";

/// The file behind the table of one row, with which an aggregate of no packets still gives a row.
pub const ONE_ROW_FILE: &str = "one_row.json";
/// That file's text.
pub const ONE_ROW: &str = "{\"time_ms\":0,\"watermark_ms\":-1}\n";

/// The file of a program that runs the script on the Flink that pip installs, which has no SQL client.
pub const RUNNER_FILE: &str = "run.py";
/// That file's text.
pub const RUNNER: &str = include_str!("run.py");

/// The script's first statements.
const SETTINGS: &str = "\
-- Written by weirq export. Times and intervals are integers of nanoseconds. An address is a key that sorts, a space,
-- and its text. A payload is its bytes in hex, with a space after each.
SET 'execution.runtime-mode' = 'streaming';

SET 'table.local-time-zone' = 'UTC'";

/// Queries in Flink SQL.
pub struct Script {
    pub text: String,
    /// The columns that the packets' file must have, by their positions in the packets' schema, in rising order.
    pub column_positions: Vec<usize>,
}

/// One query in Flink SQL.
struct TranslatedQuery {
    /// The statements that make its views.
    views: Vec<String>,
    /// The statement that gives its results, from those views.
    select: String,
    /// The columns that it reads, by their positions in the packets' schema.
    scanned_positions: Vec<usize>,
}

impl Script {
    /// A script whose files are in `folder`, which is an absolute path. The error names every query that is refused.
    pub fn flink(queries: &[Query], folder: &str) -> Result<Self> {
        let mut query_statements = Vec::new();
        let mut inserts = String::new();
        let mut column_positions = REQUIRED_COLUMNS.to_vec();
        let mut refusals = Vec::new();
        for (query, number) in queries.iter().zip(1..) {
            match translate(query, format!("step{number}")) {
                Ok(translated) => {
                    let table = identifier(&format!("{}_result", query.name));
                    query_statements.push(result_table(query, &table, folder));
                    query_statements.extend(translated.views);
                    inserts += &format!("INSERT INTO {table}\n{};\n", translated.select);
                    column_positions.extend(translated.scanned_positions);
                }
                Err(error) => refusals.push(error.within(&query.name).to_string()),
            }
        }
        if !refusals.is_empty() {
            return Err(Error::usage(refusals.join("\nerror: ")));
        }
        column_positions.sort_unstable();
        column_positions.dedup();

        let one_row_path = format!("{folder}/{ONE_ROW_FILE}");
        let mut statements = vec![
            SETTINGS.into(),
            packets_table(&column_positions, folder),
            json_table(ONE_ROW_TABLE, &time_columns(), &one_row_path),
        ];
        statements.extend(query_statements);
        statements.push(format!("EXECUTE STATEMENT SET BEGIN\n{inserts}END;\n"));
        Ok(Self {
            text: statements.join(";\n\n"),
            column_positions,
        })
    }
}

/// Translates a query twice: first to learn the forms of its constants, and then to write them.
fn translate(query: &Query, view_prefix: String) -> Result<TranslatedQuery> {
    let mut first_pass = Translator::default();
    first_pass.select_results(query)?;
    let mut second_pass = Translator {
        forms: first_pass.forms.for_second_pass(),
        view_prefix,
        ..Translator::default()
    };
    let select = second_pass.select_results(query)?;
    Ok(TranslatedQuery {
        views: second_pass.views,
        select,
        scanned_positions: second_pass.scanned_positions,
    })
}

impl Translator {
    /// The statement that gives a query's results.
    fn select_results(&mut self, query: &Query) -> Result<String> {
        let rows = self.relation(&query.plan)?;
        let rows = self.with_named_columns(rows);
        let mut items = Vec::new();
        for (term, output) in rows.columns.iter().zip(&query.outputs) {
            self.forms.require(term.form, Form::of(output.kind))?;
            items.push(result_sql(&term.sql, output.kind));
        }
        Ok(rows.select(&items))
    }
}

/// The definition of the table for a query's results, under a comment with the query's name.
fn result_table(query: &Query, table: &str, folder: &str) -> String {
    let mut columns = Vec::new();
    for output in &query.outputs {
        let sql_type = result_form(output.kind).sql_type();
        columns.push(format!("{} {sql_type}", identifier(&output.name)));
    }
    let path = format!("{folder}/results/{}", query.name);
    let definition = json_table(table, &columns, &path);
    format!("-- {}\n{definition}", printable(&query.name))
}

/// The definition of the table of packets, with the columns at `positions` of their schema.
fn packets_table(positions: &[usize], folder: &str) -> String {
    let packets = PacketStream::Packets.schema();
    let mut columns = Vec::new();
    for &position in positions {
        let sql_type = Form::of(packets.fields()[position].kind).sql_type();
        columns.push(format!("`{}` {sql_type}", column_name(&packets, position)));
    }
    columns.push(format!("`{STREAM_COLUMN}` STRING"));
    columns.extend(time_columns());
    json_table(PACKETS_TABLE, &columns, &format!("{folder}/{PACKETS_FILE}"))
}

/// The definitions that give an input table its time attribute and its watermark, from two keys of each line.
fn time_columns() -> Vec<String> {
    vec![
        "time_ms BIGINT".into(),
        "watermark_ms BIGINT".into(),
        format!("{ROW_TIME} AS TO_TIMESTAMP_LTZ(time_ms, 3)"),
        format!("WATERMARK FOR {ROW_TIME} AS TO_TIMESTAMP_LTZ(watermark_ms, 3)"),
    ]
}

/// The definition of a table that is held as JSON lines at `path`.
fn json_table(name: &str, columns: &[String], path: &str) -> String {
    format!(
        "CREATE TEMPORARY TABLE {name} (\n  {}\n) \
         WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = 'file://{}')",
        columns.join(",\n  "),
        path.replace('\'', "''")
    )
}

/// Any name as an identifier, in backticks and on one line.
fn identifier(name: &str) -> String {
    format!("`{}`", printable(name).replace('`', "``"))
}
