//! A script's statements to named queries.
//!
//! Each statement is a bare SELECT or a CREATE VIEW, and gives one query. Later statements of the
//! same script can read a view by its name.

use sqlparser::ast::{self, CreateTableOptions, CreateView, Spanned, SqlOption, Statement};
use sqlparser::tokenizer::Location;

use super::bind::Losses;
use super::diagnostic::{Diagnostic, SqlResult};
use super::names::plain_name;
use super::planner::Planner;
use super::relation::{ROWTIME, Relation, WindowKind};
use super::syntax::{Tokens, parse, unsupported};
use crate::catalog::Catalog;
use crate::column::Type;
use crate::query::plan::{Output, Plan, Query, ServedWindows, ViewMetrics, prune};

/// The priority of a query that states none.
const DEFAULT_PRIORITY: i64 = 1;

/// Where the rows of several queries share an output, a column of this name tells them apart.
const RESERVED_COLUMN: &str = "_query";

/// A query whose plan still has the hidden columns, and any that it never reads.
struct PlannedStatement {
    name: String,
    options: ViewOptions,
    relation: Relation,
}

/// What follows WITH in CREATE VIEW.
struct ViewOptions {
    priority: i64,
    has_metrics: bool,
}

impl Default for ViewOptions {
    fn default() -> Self {
        Self {
            priority: DEFAULT_PRIORITY,
            has_metrics: false,
        }
    }
}

/// Plans each statement of `text`. A bare SELECT is called `default_name`.
pub fn plan_statements(text: &str, default_name: &str, catalog: &Catalog) -> SqlResult<Vec<Query>> {
    let tokens = Tokens::new(text)?;
    let statements = parse(&tokens)?;
    let plan_all = |losses| {
        let planner = Planner::new(&tokens, catalog, losses);
        plan_each(planner, &tokens, &statements, default_name)
    };
    let mut queries = plan_all(Losses::Impossible)?;
    for (query, lossy) in queries.iter_mut().zip(plan_all(Losses::Possible)?) {
        query.plan_with_estimates = lossy.plan;
    }
    Ok(queries)
}

fn plan_each(
    mut planner: Planner<'_>,
    tokens: &Tokens<'_>,
    statements: &[Statement],
    default_name: &str,
) -> SqlResult<Vec<Query>> {
    let mut queries: Vec<Query> = Vec::new();
    for statement in statements {
        let place = |diagnostic: Diagnostic| diagnostic.at(statement.span());
        let planned = match statement {
            Statement::Query(query) => PlannedStatement {
                name: default_name.into(),
                options: ViewOptions::default(),
                relation: planner.plan_query(query).map_err(place)?,
            },
            Statement::CreateView(view) => plan_view(&mut planner, tokens, view).map_err(place)?,
            _ => {
                return Err(Diagnostic::new("this is not a query")
                    .at(statement.span())
                    .hint("write SELECT …, or CREATE VIEW name AS SELECT …"));
            }
        };
        let name = &planned.name;
        if queries
            .iter()
            .any(|query| query.name.eq_ignore_ascii_case(name))
        {
            return Err(Diagnostic::new(format!("two queries are named {name}"))
                .at(statement.span())
                .hint("name each one: CREATE VIEW name AS SELECT …"));
        }
        queries.push(planned.into_query().map_err(place)?);
    }
    if queries.is_empty() {
        return Err(
            Diagnostic::new("there is no query here").hint("try: SELECT count(*) FROM packets")
        );
    }
    Ok(queries)
}

/// Plans a view, and defines its name for the statements that follow.
fn plan_view(
    planner: &mut Planner<'_>,
    tokens: &Tokens<'_>,
    view: &CreateView,
) -> SqlResult<PlannedStatement> {
    let name = plain_name(&view.name)?;
    // The tree doesn't say where CREATE is, so keywords are looked for from the start of the line.
    let start = Location {
        line: name.span.start.line,
        column: 1,
    };
    unsupported::check_view(tokens, start, view)?;
    if !is_file_name(&name.value) {
        return Err(Diagnostic::new("a query's name must do as a file's name")
            .at(name.span)
            .hint("use letters, digits and underscores"));
    }
    let Some(options) = view_options(&view.options)? else {
        return Err(Diagnostic::new(
            "the only options are a whole-number priority, and metrics = true or false",
        )
        .at(tokens.find_keyword("with", start))
        .hint("write WITH (priority = 2, metrics = true)"));
    };
    let relation = planner.plan_query(&view.query)?;
    planner.define(&name.value, relation.clone());
    Ok(PlannedStatement {
        name: name.value.clone(),
        options,
        relation,
    })
}

/// Whether a file of this name would be visible, and inside the output folder.
fn is_file_name(name: &str) -> bool {
    let is_forbidden = |c: char| c.is_control() || c == '/' || c == '\\';
    !name.is_empty() && !name.starts_with('.') && !name.contains(is_forbidden)
}

/// `None` if an option is unknown, is repeated, or has a wrong value.
fn view_options(options: &CreateTableOptions) -> SqlResult<Option<ViewOptions>> {
    let mut found = ViewOptions::default();
    let CreateTableOptions::With(options) = options else {
        return Ok(Some(found));
    };
    let mut names = Vec::new();
    for option in options {
        // A negative number is parsed as a unary minus.
        let SqlOption::KeyValue {
            key,
            value: value @ (ast::Expr::Value(_) | ast::Expr::UnaryOp { .. }),
        } = option
        else {
            return Ok(None);
        };
        let name = plain_name(key)?.value.to_lowercase();
        let value = value.to_string();
        match name.as_str() {
            _ if names.contains(&name) => return Ok(None),
            "priority" if let Ok(priority) = value.parse() => found.priority = priority,
            "metrics" if let Ok(has_metrics) = value.parse() => found.has_metrics = has_metrics,
            _ => return Ok(None),
        }
        names.push(name);
    }
    Ok(Some(found))
}

/// When the windows of a view with metrics close.
fn served_windows(relation: &Relation) -> SqlResult<ServedWindows> {
    let is_aggregate = |plan: &Plan| matches!(plan, Plan::Aggregate { .. });
    let timing = relation.timing;
    if let Some(WindowKind::Fixed(shape)) = timing.window
        && !timing.waits_for_end
        && relation.plan.walk().into_iter().any(is_aggregate)
    {
        return Ok(ServedWindows {
            slide_ns: shape.slide_ns,
            lag_ns: timing.lag_ns,
        });
    }
    Err(
        Diagnostic::new("a view with metrics must be grouped by tumbling or hopping windows")
            .hint("write FROM TUMBLE(packets, ts, INTERVAL '10' SECOND) GROUP BY window_start"),
    )
}

impl PlannedStatement {
    /// Names the outputs, and drops from the plan every column that they don't need.
    fn into_query(self) -> SqlResult<Query> {
        let mut outputs = Vec::new();
        let mut positions = Vec::new();
        for column in &self.relation.scope.columns {
            if column.name.eq_ignore_ascii_case(RESERVED_COLUMN) {
                let message = format!("the name {RESERVED_COLUMN} is reserved");
                return Err(Diagnostic::new(message).hint("choose another alias"));
            }
            outputs.push(Output {
                name: unique_name(&column.name, &outputs),
                kind: column.kind.unwrap_or(Type::Text),
            });
            positions.push(column.position);
        }
        let mut relation = self.relation;
        let mut metrics = None;
        if self.options.has_metrics {
            let windows = served_windows(&relation)?;
            let roles = relation.plan.column_roles();
            let roles = positions.iter().map(|&position| roles[position]).collect();
            metrics = Some(ViewMetrics { roles, windows });
            relation = relation.ordered_by_rowtime();
            positions.push(ROWTIME);
        }
        let plan = prune(relation.plan, &positions);
        Ok(Query {
            name: self.name,
            priority: self.options.priority,
            metrics,
            plan_with_estimates: plan.clone(),
            plan,
            outputs,
        })
    }
}

/// The first of `name`, `name_2`, `name_3` and so on that no earlier output has.
fn unique_name(name: &str, earlier: &[Output]) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while earlier
        .iter()
        .any(|output| output.name.eq_ignore_ascii_case(&candidate))
    {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}
