//! Binds function calls. An aggregate or OVER call is set aside, and stands in its expression as a column beyond any
//! real one until its operator is planned.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArguments,
    NamedWindowDefinition, NamedWindowExpr, OrderBySort, WindowFrameBound, WindowFrameUnits,
    WindowType,
};

use crate::column::{Direction, Type};
use crate::query::plan::{Call, Expr, Function, Kind, SortKey};
use crate::query::sql::bind::expr::Binder;
use crate::query::sql::bind::functions::{accumulating, misuse, scalar};
use crate::query::sql::diagnostic::{Bound, problem};
use crate::query::sql::names::single;
use crate::query::sql::types::Typed;

pub const FIRST_AGGREGATE: usize = 1 << 30;
pub const FIRST_OVER: usize = 1 << 31;

/// What the clause being bound may hold. Each allows what those before it do.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Allowed {
    #[default]
    Scalars,
    Aggregates,
    Overs,
}

#[derive(Clone, PartialEq)]
pub struct OverCall {
    pub call: Call,
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub frame: Frame,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Frame {
    /// Up to this row.
    Rows,
    /// Up to this row's last peer.
    Range,
    Whole,
}

#[derive(Default)]
pub struct Calls<'a> {
    pub allowed: Allowed,
    pub windows: &'a [NamedWindowDefinition],
    pub aggregates: Vec<Call>,
    pub overs: Vec<OverCall>,
}

pub fn is_kept(expr: &Expr) -> bool {
    matches!(expr, Expr::Apply(Function::Kept, _))
}

impl Calls<'_> {
    /// Passes the value if the clause allows all that it holds.
    pub fn permit(&self, value: Typed) -> Bound<Typed> {
        if self.allowed < Allowed::Overs && value.expr.reads(|column| column >= FIRST_OVER) {
            return Err(problem("an OVER call can't stand here")
                .hint("filter on it with QUALIFY, or compute it in a subquery"));
        }
        if self.allowed < Allowed::Aggregates
            && (value.expr.reads(|column| column >= FIRST_AGGREGATE)
                || value.expr.any(&mut is_kept))
        {
            return Err(problem("an aggregate can't stand here")
                .hint("filter on it with HAVING, or compute it in a subquery"));
        }
        Ok(value)
    }
}

fn place_of<T: PartialEq>(all: &mut Vec<T>, item: T) -> usize {
    all.iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            all.push(item);
            all.len() - 1
        })
}

pub fn direction(key: &ast::OrderByExpr) -> Bound<Direction> {
    if key.with_fill.is_some() || matches!(key.options.sort, Some(OrderBySort::Using(_))) {
        return Err(
            problem("ORDER BY takes only ASC, DESC, NULLS FIRST and NULLS LAST")
                .at(ast::Spanned::span(key)),
        );
    }
    let descending = key.options.sort == Some(OrderBySort::Desc);
    Ok(Direction {
        descending,
        nulls_first: key.options.nulls_first.unwrap_or(descending),
    })
}

impl Binder<'_> {
    pub fn call(&mut self, function: &ast::Function) -> Bound<Typed> {
        let name = single(&function.name)?.value.to_lowercase();
        let (arguments, distinct) = arguments(function, &name)?;
        let outer = self.calls.allowed;
        // Only what is accumulated has its arguments restricted: round(avg(x)) is fine.
        if accumulating(&name, Vec::new(), false).is_some() {
            self.calls.allowed = if function.over.is_some() && outer > Allowed::Scalars {
                Allowed::Aggregates
            } else {
                Allowed::Scalars
            };
        }
        let bound = self.call_with(function, &name, &arguments, distinct);
        self.calls.allowed = outer;
        self.calls.permit(bound?)
    }

    fn call_with(
        &mut self,
        function: &ast::Function,
        name: &str,
        arguments: &[&ast::Expr],
        distinct: bool,
    ) -> Bound<Typed> {
        let arguments: Vec<Typed> = arguments
            .iter()
            .map(|argument| self.bind(argument))
            .collect::<Bound<_>>()?;
        let Some(found) = accumulating(name, arguments.clone(), distinct) else {
            let is_kept = name == "kept" && arguments.is_empty();
            let value = if is_kept {
                Typed::apply(Function::Kept, [], Type::Float)
            } else {
                scalar(name, arguments)?
            };
            if distinct || function.filter.is_some() || function.over.is_some() {
                return Err(problem(format!(
                    "{name} is no aggregate, so it takes no DISTINCT, FILTER or OVER"
                )));
            }
            return Ok(value);
        };
        let (kind, arguments, gives) = found?;
        let filter = function
            .filter
            .as_ref()
            .map(|filter| self.bind_as(filter, Type::Bool))
            .transpose()?;
        let is_positional =
            name == "row_number" || matches!(kind, Kind::Lag(_) | Kind::Rank { .. });
        if is_positional && (filter.is_some() || distinct || function.over.is_none()) {
            return Err(
                problem(format!("{name} needs OVER, and takes no FILTER")).hint(format!(
                    "write {name}(…) OVER (PARTITION BY src ORDER BY ts)"
                )),
            );
        }
        let call = Call {
            kind,
            arguments,
            distinct,
            filter,
        };
        let column = match &function.over {
            None => FIRST_AGGREGATE + place_of(&mut self.calls.aggregates, call),
            Some(window) => {
                let mut over = self.over(call, window)?;
                over.frame = if is_positional {
                    Frame::Rows
                } else {
                    over.frame
                };
                FIRST_OVER + place_of(&mut self.calls.overs, over)
            }
        };
        Ok(Typed::new(Expr::Column(column), gives))
    }

    fn over(&mut self, call: Call, window: &WindowType) -> Bound<OverCall> {
        let spec = match window {
            WindowType::WindowSpec(spec) => spec,
            WindowType::NamedWindow(name) => {
                match self
                    .calls
                    .windows
                    .iter()
                    .find(|known| known.0.value.eq_ignore_ascii_case(&name.value))
                {
                    Some(NamedWindowDefinition(_, NamedWindowExpr::WindowSpec(spec))) => spec,
                    _ => {
                        return Err(problem(format!("there is no WINDOW {name}"))
                            .at(name.span)
                            .hint("define it: WINDOW w AS (PARTITION BY src ORDER BY ts)"));
                    }
                }
            }
        };
        let ast::WindowSpec {
            window_name: None,
            partition_by,
            order_by,
            window_frame,
        } = spec
        else {
            return Err(problem("one window can't extend another")
                .hint("write OVER name, or spell the window out"));
        };
        let frame = match window_frame
            .as_ref()
            .map(|frame| (frame.units, &frame.start_bound, &frame.end_bound))
        {
            None
            | Some((
                WindowFrameUnits::Range,
                WindowFrameBound::Preceding(None),
                None | Some(WindowFrameBound::CurrentRow),
            )) => Frame::Range,
            Some((
                WindowFrameUnits::Rows,
                WindowFrameBound::Preceding(None),
                None | Some(WindowFrameBound::CurrentRow),
            )) => Frame::Rows,
            Some((
                _,
                WindowFrameBound::Preceding(None),
                Some(WindowFrameBound::Following(None)),
            )) => Frame::Whole,
            _ => {
                return Err(problem(
                    "a frame must start at UNBOUNDED PRECEDING, and end at CURRENT ROW or UNBOUNDED FOLLOWING",
                )
                .hint("for a moving aggregate, use HOP"));
            }
        };
        let partition = partition_by
            .iter()
            .map(|key| Ok(self.bind(key)?.expr))
            .collect::<Bound<_>>()?;
        let order = order_by.iter().map(|key| {
            Ok(SortKey {
                expr: self.bind(&key.expr)?.expr,
                direction: direction(key)?,
            })
        });
        Ok(OverCall {
            call,
            partition,
            order: order.collect::<Bound<_>>()?,
            frame,
        })
    }
}

/// A call's plain arguments, and whether it says DISTINCT. `count(*)` has none.
pub fn arguments<'a>(function: &'a ast::Function, name: &str) -> Bound<(Vec<&'a ast::Expr>, bool)> {
    let ast::Function {
        args: FunctionArguments::List(list),
        parameters: FunctionArguments::None,
        null_treatment: None,
        within_group,
        ..
    } = function
    else {
        return Err(misuse(name));
    };
    if !within_group.is_empty() || !list.clauses.is_empty() {
        return Err(misuse(name));
    }
    let distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
    match (name, &list.args[..]) {
        ("count", [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]) if !distinct => {
            Ok((Vec::new(), false))
        }
        ("count", [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Tuple(parts)))])
            if distinct =>
        {
            Ok((parts.iter().collect(), true))
        }
        ("count", []) if distinct => Err(misuse(name)),
        (_, all) => Ok((plain(all).ok_or_else(|| misuse(name))?, distinct)),
    }
}

pub fn plain(arguments: &[FunctionArg]) -> Option<Vec<&ast::Expr>> {
    let plain = |argument| {
        if let &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref expr)) = argument {
            Some(expr)
        } else {
            None
        }
    };
    arguments.iter().map(plain).collect()
}
