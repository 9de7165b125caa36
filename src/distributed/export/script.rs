//! The whole script: settings, tables, each query's views, and one job that fills every result.
//!
//! An empty line follows each statement and stands nowhere else, which is how the runner tells them apart.

use super::form::Form;
use super::packets::{STREAM, column};
use super::relation::{ROW_TIME, Translator};
use super::text::{shown, shown_form};
use crate::catalog::{NUMBER, ON_TIME, TS};
use crate::column::text::printable;
use crate::error::{Error, Result};
use crate::input::source::PacketStream;
use crate::query::plan::Query;

pub const PACKETS_FILE: &str = "packets.json.gz";
pub const ONE_ROW_FILE: &str = "one_row.json";
pub const ONE_ROW: &str = "{\"time_ms\":0,\"watermark_ms\":-1}\n";

const HEAD: &str = "\
-- Written by weirq export. Times and intervals are integers of nanoseconds. An address is a key that sorts, a space,
-- and its text. A payload is its bytes in hex, with a space after each.
SET 'execution.runtime-mode' = 'streaming';

SET 'table.local-time-zone' = 'UTC'";

pub struct Script {
    pub text: String,
    /// The columns that it reads.
    pub fields: Vec<usize>,
}

fn name(text: &str) -> String {
    format!("`{}`", printable(text).replace('`', "``"))
}

fn table(name: &str, columns: &[String], path: &str) -> String {
    format!(
        "CREATE TEMPORARY TABLE {name} (\n  {}\n) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = 'file://{}')",
        columns.join(",\n  "),
        path.replace('\'', "''")
    )
}

impl Script {
    /// For files in `folder`, which is an absolute path. The error names every query that is refused.
    pub fn flink(queries: &[Query], folder: &str) -> Result<Self> {
        let (mut statements, mut inserts, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
        let mut read = vec![ON_TIME, NUMBER, TS];
        for (query, number) in queries.iter().zip(1..) {
            let mut translator = Translator::default();
            let first = translator.query(query);
            translator = Translator {
                forms: translator.forms.rewound(),
                prefix: format!("step{number}"),
                ..Translator::default()
            };
            match first.and_then(|_| translator.query(query)) {
                Ok(select) => {
                    let sink = name(&format!("{}_result", query.name));
                    let columns = query.outputs.iter().map(|output| {
                        format!("{} {}", name(&output.name), shown_form(output.kind).sql())
                    });
                    let definition = table(
                        &sink,
                        &Vec::from_iter(columns),
                        &format!("{folder}/results/{}", query.name),
                    );
                    statements.push(format!("-- {}\n{definition}", printable(&query.name)));
                    statements.extend(translator.views);
                    inserts.push(format!("INSERT INTO {sink}\n{select};\n"));
                    read.extend(translator.fields);
                }
                Err(error) => refusals.push(error.within(&query.name).to_string()),
            }
        }
        if !refusals.is_empty() {
            return Err(Error::usage(refusals.join("\nerror: ")));
        }
        let packets = PacketStream::Packets.schema();
        let fields =
            Vec::from_iter((0..packets.fields().len()).filter(|field| read.contains(field)));
        let clock = [
            "time_ms BIGINT".into(),
            "watermark_ms BIGINT".into(),
            format!("{ROW_TIME} AS TO_TIMESTAMP_LTZ(time_ms, 3)"),
            format!("WATERMARK FOR {ROW_TIME} AS TO_TIMESTAMP_LTZ(watermark_ms, 3)"),
        ];
        let columns = fields.iter().map(|&field| {
            format!(
                "`{}` {}",
                column(&packets, field),
                Form::of(packets.fields()[field].kind).sql()
            )
        });
        let columns = Vec::from_iter(
            columns
                .chain([format!("`{STREAM}` STRING")])
                .chain(clock.clone()),
        );
        let head = [
            HEAD.into(),
            table("packets", &columns, &format!("{folder}/{PACKETS_FILE}")),
            table("one_row", &clock, &format!("{folder}/{ONE_ROW_FILE}")),
        ];
        statements.splice(..0, head);
        statements.push(format!(
            "EXECUTE STATEMENT SET BEGIN\n{}END;\n",
            inserts.concat()
        ));
        Ok(Self {
            text: statements.join(";\n\n"),
            fields,
        })
    }
}

impl Translator {
    fn query(&mut self, query: &Query) -> Result<String> {
        let relation = self.relation(&query.plan)?;
        let relation = self.named(relation);
        let mut items = Vec::new();
        for (term, output) in relation.columns.iter().zip(&query.outputs) {
            self.forms.require(term.form, Form::of(output.kind))?;
            items.push(shown(&term.sql, output.kind));
        }
        Ok(relation.select(&items))
    }
}
