//! The scripts of one run to its queries, within the limits on their size and number.

use rayon::iter::{IntoParallelRefIterator, ParallelIterator};

use super::statement::plan_statements;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::query::plan::Query;

/// The most queries in one run.
pub const MAX_QUERIES: usize = 1_000;

/// The longest script. It bounds the time and memory that parsing takes.
const MAX_SCRIPT_MIB: usize = 1;

/// The parser's tree is as deep as the longest chain of operators, and it is walked by recursion.
/// So scripts are compiled on threads of their own, with this much stack.
const STACK_BYTES: usize = 128 << 20;
const MAX_THREADS: usize = 4;

/// Errors and the limit on queries are looked for after this many scripts.
const SCRIPTS_AT_ONCE: usize = 32;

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
    for (script, planned) in scripts.iter().zip(compile_each(scripts, catalog)?) {
        for query in planned? {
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

/// What comes of each script, as far as the first that fails or has too many queries before it.
fn compile_each(scripts: &[Script], catalog: &Catalog) -> Result<Vec<Result<Vec<Query>>>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = rayon::ThreadPoolBuilder::new()
        .num_threads(scripts.len().clamp(1, cores.min(MAX_THREADS)))
        .stack_size(STACK_BYTES)
        .build()
        .map_err(Error::from_spawn)?;
    let mut planned = Vec::new();
    let mut query_count = 0;
    for scripts in scripts.chunks(SCRIPTS_AT_ONCE) {
        let results = scripts.par_iter().map(|script| compile(script, catalog));
        for result in threads.install(|| results.collect::<Vec<_>>()) {
            query_count += result.as_ref().map_or(0, Vec::len);
            let is_last = result.is_err() || query_count > MAX_QUERIES;
            planned.push(result);
            if is_last {
                return Ok(planned);
            }
        }
    }
    Ok(planned)
}

/// Plans the queries of one script.
fn compile(script: &Script, catalog: &Catalog) -> Result<Vec<Query>> {
    if script.text.len() > MAX_SCRIPT_MIB << 20 {
        return Err(Error::usage(format!(
            "{}: the SQL is longer than the limit of {MAX_SCRIPT_MIB} MiB",
            script.origin
        )));
    }
    plan_statements(&script.text, &script.name, catalog)
        .map_err(|diagnostic| diagnostic.render(&script.origin, &script.text))
}
