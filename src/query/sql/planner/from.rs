//! Plans the items of FROM: streams, named queries, subqueries and windows.

use std::sync::Arc;

use sqlparser::ast::{self, Spanned, TableAlias, TableFactor};

use crate::catalog::{NUMBER, ON_TIME, Stream, TS};
use crate::column::{Type, Value};
use crate::query::plan::{Expr, Function, Plan, Shape};
use crate::query::sql::bind::call::{arguments, plain};
use crate::query::sql::bind::expr::Binder;
use crate::query::sql::diagnostic::{Bound, problem};
use crate::query::sql::names::{single, unknown};
use crate::query::sql::planner::query::Planner;
use crate::query::sql::relation::{Column, Edge, MARK, Relation, Role, Scope, Timing, Window};

/// The most panes in a hopping window.
const MAX_PANES: i64 = 10_000;

/// About a century. It keeps sums of times and spans far from overflow.
const MAX_SPAN_NS: i64 = 1 << 62;

pub struct Source {
    pub relation: Relation,
    /// It is a window function whose rows have not been given to their windows, which an aggregate can often do
    /// without. The mark's place holds each row's time, and the last two columns, the window's edges, are NULL.
    pub is_unassigned: bool,
}

impl From<Relation> for Source {
    fn from(relation: Relation) -> Self {
        Self {
            relation,
            is_unassigned: false,
        }
    }
}

impl Source {
    /// One row for each row and window.
    pub fn assign(self) -> Bound<Relation> {
        let Self {
            relation,
            is_unassigned: true,
        } = self
        else {
            return Ok(self.relation);
        };
        let Some(Window::Fixed(shape)) = relation.timing.window else {
            let hint = "GROUP BY window_start and the keys that sessions are kept for; use window_start and window_end only outside WHERE and aggregates";
            return Err(problem("a session's edges are known only once it is grouped").hint(hint));
        };
        let width = relation.plan.width();
        let (plan, start) = if shape.slide_ns == shape.size_ns {
            (
                relation.plan,
                Expr::apply(Function::Align(shape.size_ns), [Expr::Column(MARK)]),
            )
        } else {
            (
                Plan::Windows {
                    input: relation.plan.into(),
                    time: MARK,
                    shape,
                },
                Expr::Column(width),
            )
        };
        let mut exprs = Vec::from_iter(
            (0..width - 2)
                .map(Expr::Column)
                .chain([start.clone(), start.clone().plus(shape.size_ns)]),
        );
        exprs[MARK] = start.plus(shape.size_ns - 1);
        Ok(Relation {
            plan: plan.project(exprs),
            ..relation
        })
    }
}

/// All the rows of a stream. The scan gives each row's number, its time unless it is late, and then what SQL can name.
fn scan(stream: &Arc<Stream>) -> Relation {
    let mut columns = vec![NUMBER, ON_TIME];
    let mut items = Vec::new();
    for (position, field) in stream.fields().iter().enumerate().skip(TS) {
        let role = if position == TS {
            Role::Clock { lead_ns: 0 }
        } else {
            Role::Plain
        };
        items.push((
            Column::new(&field.name, Some(field.kind), role, 0),
            Expr::Column(columns.len()),
        ));
        columns.push(position);
    }
    let timing = Timing {
        has_late: true,
        ..Timing::default()
    };
    let plan = Plan::Scan {
        stream: stream.clone(),
        columns,
    };
    Relation {
        plan,
        scope: Scope::default(),
        timing,
    }
    .project(items)
}

fn named(mut relation: Relation, table: &str) -> Relation {
    relation
        .scope
        .columns
        .iter_mut()
        .for_each(|column| column.table = Some(table.into()));
    relation
}

pub fn aliased(mut relation: Relation, alias: &TableAlias) -> Bound<Relation> {
    let TableAlias {
        name,
        columns,
        at,
        explicit: _,
    } = alias;
    if at.is_some()
        || columns.len() > relation.scope.columns.len()
        || columns.iter().any(|column| column.data_type.is_some())
    {
        return Err(problem("an alias takes at most one plain name for each column").at(name.span));
    }
    relation
        .scope
        .columns
        .iter_mut()
        .zip(columns)
        .for_each(|(column, new)| column.name.clone_from(&new.name.value));
    Ok(named(relation, &name.value))
}

impl Planner<'_> {
    pub fn source(&mut self, factor: &TableFactor) -> Bound<Source> {
        let (mut source, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                let is_other = version.is_some()
                    || json_path.is_some()
                    || inheritance.is_some()
                    || !index_directives.is_empty();
                let clauses = [
                    (
                        !with_hints.is_empty() || *with_ordinality,
                        "WITH after a stream",
                    ),
                    (!partitions.is_empty(), "PARTITION"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (
                        is_other || args.as_ref().is_some_and(|args| args.settings.is_some()),
                        "this form of FROM",
                    ),
                ];
                self.tokens.refuse(name.span().start, &clauses)?;
                let source = match args {
                    None => Source::from(self.look_up(single(name)?)?),
                    Some(args) => {
                        self.windows(single(name)?, &plain(&args.args).unwrap_or_default())?
                    }
                };
                (source, alias)
            }
            TableFactor::TableFunction {
                expr:
                    ast::Expr::Function(
                        function @ ast::Function {
                            filter: None,
                            over: None,
                            ..
                        },
                    ),
                alias,
            } => {
                let name = single(&function.name)?;
                (
                    self.windows(
                        name,
                        &arguments(function, &name.value).map_or(Vec::new(), |(all, _)| all),
                    )?,
                    alias,
                )
            }
            TableFactor::Derived {
                lateral: false,
                subquery,
                alias,
                sample: None,
            } => (Source::from(self.query(subquery)?), alias),
            _ => {
                return Err(
                    problem("FROM takes a stream, a window over one, or a subquery")
                        .at(factor.span()),
                );
            }
        };
        if let Some(alias) = alias {
            source.relation = aliased(source.relation, alias)?;
        }
        Ok(source)
    }

    /// What a name in FROM stands for. A WITH name or a view wins over a stream.
    fn look_up(&self, name: &ast::Ident) -> Bound<Relation> {
        let own = self
            .named
            .iter()
            .rev()
            .find(|(known, _)| known.eq_ignore_ascii_case(&name.value));
        if let Some((_, relation)) = own {
            return Ok(named(relation.clone(), &name.value));
        }
        if let Some(stream) = self.catalog.find(&name.value) {
            return Ok(named(scan(stream), &name.value));
        }
        if let Some(hint) = self.catalog.hint_for(&name.value) {
            return Err(problem(format!("this command can't read {}", name.value))
                .at(name.span)
                .hint(hint));
        }
        let own_names = self.named.iter().map(|(name, _)| name.as_str());
        let stream_names = self.catalog.streams().iter().map(|stream| stream.name());
        Err(unknown("stream", &name.value, own_names.chain(stream_names)).at(name.span))
    }

    fn windows(&mut self, function: &ast::Ident, arguments: &[&ast::Expr]) -> Bound<Source> {
        let forms = "write TUMBLE(tcp, ts, size), HOP(tcp, ts, slide, size) or SESSION(tcp, ts, gap), with spans such as INTERVAL '10' SECOND";
        let misuse = || {
            problem(format!("{function} doesn't take these arguments"))
                .at(function.span)
                .hint(forms)
        };
        let (window, input, time) = match (function.value.to_lowercase().as_str(), arguments) {
            ("tumble", [input, time, size]) => (Window::Fixed(shape(size, size)?), input, time),
            ("hop", [input, time, slide, size]) => {
                (Window::Fixed(shape(slide, size)?), input, time)
            }
            ("session", [input, time, gap]) => {
                (Window::Session { gap_ns: span(gap)? }, input, time)
            }
            ("tumble" | "hop" | "session", _) => return Err(misuse()),
            (other, _) => {
                return Err(
                    unknown("window", other, ["TUMBLE", "HOP", "SESSION"]).at(function.span)
                );
            }
        };
        let input = match input {
            ast::Expr::Identifier(name) => self.look_up(name)?,
            ast::Expr::Subquery(query) => self.query(query)?,
            _ => return Err(misuse()),
        };
        let time = match time {
            ast::Expr::Function(call)
                if call.name.to_string().eq_ignore_ascii_case("descriptor") =>
            {
                crate::query::sql::bind::call::arguments(call, "")
                    .ok()
                    .filter(|(all, _)| all.len() == 1)
                    .ok_or_else(misuse)?
                    .0[0]
            }
            time => time,
        };
        let bound = Binder::new(&input.scope).bind_as(time, Type::Time)?;
        let role = input.scope.role(&bound);
        let (&Expr::Column(at), Some(lag_ns)) = (&bound, input.timing.lag_of(role)) else {
            let hint = "use ts, or the window_start or window_end of a smaller window; over sessions, use window_end";
            return Err(problem("windows need a time that moves on with the input")
                .at(time.span())
                .hint(hint));
        };
        // Starts come in steps, so the last one inside a larger window lies a whole step before its end.
        let slack_ns = match (role, input.timing.window, window) {
            (Role::Window(Edge::Start), Some(Window::Fixed(inner)), Window::Fixed(outer))
                if outer.pane_ns() % inner.slide_ns == 0 =>
            {
                inner.slide_ns - 1
            }
            _ => 0,
        };
        let input = if input.timing.is_final {
            input.filter(bound.present())
        } else {
            input.on_time()
        };
        Ok(unassigned(input, at, window, (lag_ns - slack_ns).max(0)))
    }
}

fn unassigned(input: Relation, time: usize, window: Window, lag_ns: i64) -> Source {
    let edges = [("window_start", Edge::Start), ("window_end", Edge::End)];
    let table = input.scope.columns[0].table.clone();
    let item = |column: &Column| {
        let role = match window {
            Window::Fixed(shape) if column.at == time => Role::Clock {
                lead_ns: shape.size_ns - 1,
            },
            _ => Role::Plain,
        };
        (
            Column {
                role,
                ..column.clone()
            },
            Expr::Column(column.at),
        )
    };
    let is_shadowed = |column: &Column| {
        edges
            .iter()
            .any(|(name, _)| column.name.eq_ignore_ascii_case(name))
    };
    let mut items = Vec::from_iter(
        input
            .scope
            .columns
            .iter()
            .filter(|column| !is_shadowed(column))
            .map(item),
    );
    items.extend(edges.map(|(name, edge)| {
        (
            Column {
                table: table.clone(),
                ..Column::new(name, Some(Type::Time), Role::Window(edge), 0)
            },
            Expr::NULL,
        )
    }));
    let timing = Timing {
        window: Some(window),
        lag_ns,
        is_final: input.timing.is_final,
        ..Timing::default()
    };
    Source {
        relation: Relation {
            timing,
            ..input.with_mark(Expr::Column(time)).project(items)
        },
        is_unassigned: true,
    }
}

fn span(expr: &ast::Expr) -> Bound<i64> {
    match Binder::new(&Scope::default()).bind_as(expr, Type::Interval)? {
        Expr::Literal(Value::Word(ns @ 1..MAX_SPAN_NS)) => Ok(ns),
        _ => Err(
            problem("a window's span must be above zero and below a century")
                .at(expr.span())
                .hint("write INTERVAL '10' SECOND"),
        ),
    }
}

fn shape(slide: &ast::Expr, size: &ast::Expr) -> Bound<Shape> {
    let shape = Shape {
        slide_ns: span(slide)?,
        size_ns: span(size)?,
    };
    let panes = shape.size_ns / shape.pane_ns();
    if panes > MAX_PANES {
        let message = format!("each window would have {panes} panes, and the limit is {MAX_PANES}");
        return Err(problem(message)
            .at(slide.span())
            .hint("use a longer slide that divides the size"));
    }
    Ok(shape)
}
