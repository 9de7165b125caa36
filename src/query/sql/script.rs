//! The scripts of one run to its queries, within the limits on their size and number.

use super::statement::plan_statements;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::query::plan::Query;

/// The most queries in one run.
pub const MAX_QUERIES: usize = 1_000;

/// The longest script. It bounds the time and memory that parsing takes.
const MAX_SCRIPT_MIB: usize = 1;

/// The parser's tree is as deep as the longest chain of operators, and it is walked by recursion.
/// So a script is compiled on a thread of its own, with this much stack.
const STACK_BYTES: usize = 128 << 20;

/// The text of a file or of a flag.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Script {
    /// The name of a bare SELECT in it.
    pub name: String,
    /// What a diagnostic calls it.
    pub origin: String,
    /// One or more statements, separated by semicolons.
    pub text: String,
}

/// Plans every query of the scripts. Their names must differ, since they name files and rows.
pub fn compile_all(scripts: &[Script], catalog: &Catalog) -> Result<Vec<Query>> {
    let mut queries: Vec<Query> = Vec::new();
    // The origin of each of `queries`.
    let mut origins: Vec<&str> = Vec::new();
    for script in scripts {
        for query in compile(script, catalog)? {
            let has_same_name = |earlier: &Query| earlier.name.eq_ignore_ascii_case(&query.name);
            if let Some(index) = queries.iter().position(has_same_name) {
                return Err(Error::usage(format!(
                    "{} and {} both have a query named {}; \
                     rename a file, or write CREATE VIEW name AS SELECT …",
                    origins[index], script.origin, query.name
                )));
            }
            if queries.len() == MAX_QUERIES {
                return Err(Error::usage(format!(
                    "there are more than the limit of {MAX_QUERIES} queries; \
                     split them over several runs"
                )));
            }
            queries.push(query);
            origins.push(&script.origin);
        }
    }
    if queries.is_empty() {
        return Err(Error::usage(
            "there is no query; give -e \"SELECT count(*) FROM packets\" or -q FILE, \
             or see `weirq explain` for ready ones",
        ));
    }
    Ok(queries)
}

/// Plans the queries of one script.
fn compile(script: &Script, catalog: &Catalog) -> Result<Vec<Query>> {
    if script.text.len() > MAX_SCRIPT_MIB << 20 {
        return Err(Error::usage(format!(
            "{}: the SQL is longer than the limit of {MAX_SCRIPT_MIB} MiB",
            script.origin
        )));
    }
    let plan = || {
        plan_statements(&script.text, &script.name, catalog)
            .map_err(|diagnostic| diagnostic.render(&script.origin, &script.text))
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, plan)
            .map_err(|error| Error::failure(format!("can't start a thread: {error}")))?;
        match thread.join() {
            Ok(result) => result,
            Err(panic) => std::panic::resume_unwind(panic),
        }
    })
}
