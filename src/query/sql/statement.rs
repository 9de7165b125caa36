//! A script's statements to named queries.

use sqlparser::ast::{self, CreateTableOptions, CreateView, Spanned, SqlOption, Statement};

use crate::catalog::Catalog;
use crate::column::Type;
use crate::error::{Error, Result};
use crate::query::plan::{Output, Query, prune};
use crate::query::sql::diagnostic::{Bound, problem};
use crate::query::sql::names::{single, unique_name};
use crate::query::sql::planner::query::Planner;
use crate::query::sql::relation::Relation;
use crate::query::sql::syntax::tokens::Tokens;

const MAX_BYTES: usize = 1 << 20;

/// The parser's tree is as deep as the longest chain of operators, and it is walked by recursion.
const STACK_BYTES: usize = 128 << 20;

/// The text of a file or of a flag.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Script {
    /// The name of a bare SELECT in it.
    pub name: String,
    /// What a diagnostic calls it.
    pub origin: String,
    pub text: String,
}

pub fn compile(script: &Script, catalog: &Catalog) -> Result<Vec<Query>> {
    if script.text.len() > MAX_BYTES {
        return Err(Error::usage(format!(
            "{}: the SQL is longer than the limit of 1 MiB",
            script.origin
        )));
    }
    let work = || {
        queries(script, catalog)
            .map_err(|diagnostic| diagnostic.render(&script.origin, &script.text))
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| Error::failure(format!("can't start a thread: {error}")))?;
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn queries(script: &Script, catalog: &Catalog) -> Bound<Vec<Query>> {
    let tokens = Tokens::new(&script.text)?;
    let mut planner = Planner::new(&tokens, catalog);
    let mut queries: Vec<Query> = Vec::new();
    for statement in &tokens.parse()? {
        let place = |diagnostic: Box<crate::query::sql::diagnostic::Diagnostic>| {
            diagnostic.at(statement.span())
        };
        let (name, priority, relation) = match statement {
            Statement::Query(query) => {
                (script.name.clone(), 1, planner.query(query).map_err(place)?)
            }
            Statement::CreateView(view) => self::view(&mut planner, view).map_err(place)?,
            _ => {
                return Err(place(problem("this is not a query"))
                    .hint("write SELECT …, or CREATE VIEW name AS SELECT …"));
            }
        };
        if queries
            .iter()
            .any(|query| query.name.eq_ignore_ascii_case(&name))
        {
            return Err(place(problem(format!("two queries are named {name}")))
                .hint("name each one: CREATE VIEW name AS SELECT …"));
        }
        queries.push(finish(name, priority, relation).map_err(place)?);
    }
    if queries.is_empty() {
        return Err(problem("there is no query here").hint("try: SELECT count(*) FROM packets"));
    }
    Ok(queries)
}

fn view(planner: &mut Planner<'_>, view: &CreateView) -> Bound<(String, i64, Relation)> {
    let CreateView {
        name,
        columns,
        query,
        options,
        or_alter,
        or_replace,
        materialized,
        secure,
        cluster_by,
        comment,
        with_no_schema_binding,
        if_not_exists,
        temporary,
        copy_grants,
        to,
        params,
        name_before_not_exists: _,
    } = view;
    let (start, name) = (
        sqlparser::tokenizer::Location {
            line: name.span().start.line,
            column: 1,
        },
        single(name)?,
    );
    let is_other = *secure
        || *copy_grants
        || *with_no_schema_binding
        || to.is_some()
        || params.is_some()
        || !cluster_by.is_empty();
    let clauses = [
        (*or_alter || *or_replace, "OR REPLACE"),
        (*materialized, "MATERIALIZED"),
        (*temporary, "TEMPORARY"),
        (*if_not_exists, "IF NOT EXISTS"),
        (comment.is_some(), "COMMENT"),
        (
            is_other
                || !columns.is_empty()
                || !matches!(
                    options,
                    CreateTableOptions::None | CreateTableOptions::With(_)
                ),
            "CREATE VIEW in this form",
        ),
    ];
    planner.tokens.refuse(start, &clauses)?;
    if name.value.is_empty()
        || name.value.starts_with('.')
        || name
            .value
            .contains(|c: char| c.is_control() || "/\\".contains(c))
    {
        return Err(problem("a query's name must do as a file's name")
            .at(name.span)
            .hint("use letters, digits and underscores"));
    }
    let options = if let CreateTableOptions::With(options) = options {
        &options[..]
    } else {
        &[]
    };
    let priority = match options {
        [] => Some(1),
        [
            SqlOption::KeyValue {
                key,
                value: value @ (ast::Expr::Value(_) | ast::Expr::UnaryOp { .. }),
            },
        ] if single(key)?.value.eq_ignore_ascii_case("priority") => value.to_string().parse().ok(),
        _ => None,
    };
    let wrong = || {
        problem("the only option is a whole-number priority")
            .at(planner.tokens.find("with", start))
            .hint("write WITH (priority = 2)")
    };
    let priority = priority.ok_or_else(wrong)?;
    let relation = planner.query(query)?;
    planner.define(&name.value, relation.clone());
    Ok((name.value.clone(), priority, relation))
}

fn finish(name: String, priority: i64, relation: Relation) -> Bound<Query> {
    let mut outputs: Vec<Output> = Vec::new();
    for column in &relation.scope.columns {
        if column.name.eq_ignore_ascii_case("_query") {
            return Err(problem("the name _query is reserved").hint("choose another alias"));
        }
        let name = unique_name(&column.name, |name| {
            outputs
                .iter()
                .any(|output| output.name.eq_ignore_ascii_case(name))
        });
        outputs.push(Output {
            name,
            kind: column.kind.unwrap_or(Type::Text),
        });
    }
    let columns: Vec<usize> = relation
        .scope
        .columns
        .iter()
        .map(|column| column.at)
        .collect();
    Ok(Query {
        name,
        priority,
        plan: prune(relation.plan, &columns),
        outputs,
    })
}
