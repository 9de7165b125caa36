//! Several scripts to the queries of one run.

use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::query::plan::Query;
use crate::query::sql::statement::{Script, compile};

pub const MAX_QUERIES: usize = 1_000;

/// Plans every query of the scripts. Their names must differ, since they name files and rows.
pub fn compile_all(scripts: &[Script], catalog: &Catalog) -> Result<Vec<Query>> {
    let mut all: Vec<(Query, &str)> = Vec::new();
    for script in scripts {
        for query in compile(script, catalog)? {
            if let Some((_, origin)) = all
                .iter()
                .find(|(known, _)| known.name.eq_ignore_ascii_case(&query.name))
            {
                let hint = "rename a file, or write CREATE VIEW name AS SELECT …";
                return Err(Error::usage(format!(
                    "{origin} and {} both have a query named {}; {hint}",
                    script.origin, query.name
                )));
            } else if all.len() == MAX_QUERIES {
                return Err(Error::usage(format!(
                    "there are more than the limit of {MAX_QUERIES} queries; split them over several runs"
                )));
            }
            all.push((query, &script.origin));
        }
    }
    if all.is_empty() {
        return Err(Error::usage(
            "there is no query; give -e \"SELECT count(*) FROM packets\" or -q FILE, or see `weirq explain` for ready ones",
        ));
    }
    Ok(all.into_iter().map(|(query, _)| query).collect())
}
