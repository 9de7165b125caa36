//! A plan with what the binder knows of it: its columns' names, and how its rows move with time.

use sqlparser::ast::Ident;
use sqlparser::tokenizer::Span;

use crate::column::Type;
use crate::column::time::END;
use crate::query::plan::{Expr, Function, Plan, Shape};
use crate::query::sql::diagnostic::{Bound, problem};
use crate::query::sql::names::unknown;
use crate::query::sql::types::Typed;

/// Every relation's plan opens with three columns that SQL can't name. First, the packet's number.
pub const NUMBER: usize = 0;
/// The row's mark, as the plan module describes it. It is NULL for a late or untimed packet.
pub const MARK: usize = 1;
/// The time by which `first` and `last` go.
pub const TIME: usize = 2;
pub const HIDDEN: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Start,
    End,
}

/// How a column's values follow the mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Never more than this far below it.
    Clock {
        lead_ns: i64,
    },
    /// An edge of the row's window.
    Window(Edge),
    /// An edge of the row's window, or NULL where an outer join found no match.
    OuterWindow(Edge, Presence),
}

impl Role {
    fn coalesce(self, other: Self) -> Self {
        match (self, other) {
            (Self::Window(_), _) => self,
            (Self::OuterWindow(edge, _), Self::Window(same)) if edge == same => other,
            // Between them, all the sides of a full join always have the window.
            (Self::OuterWindow(edge, ours), Self::OuterWindow(same, theirs)) if edge == same => {
                let either = Presence {
                    with: ours.with | theirs.with,
                    ..ours
                };
                if either.with.count_ones() == either.sides {
                    Self::Window(edge)
                } else {
                    Self::OuterWindow(edge, either)
                }
            }
            _ => Self::Plain,
        }
    }
}

/// Each row of a full join has at least one of its sides. These are the sides that make a column not NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Presence {
    /// One bit for each side.
    pub with: u64,
    pub sides: u32,
}

impl Presence {
    /// Sides beyond the bits are never taken to be covered.
    pub fn always(sides: u32) -> Self {
        Self {
            with: if sides < u64::BITS {
                (1 << sides) - 1
            } else {
                0
            },
            sides,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Fixed(Shape),
    Session { gap_ns: i64 },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub window: Option<Window>,
    pub lag_ns: i64,
    /// Rows come in order of their marks, and only once the watermark has passed them.
    pub is_settled: bool,
    /// Late and untimed packets are still among the rows.
    pub has_late: bool,
    /// No row comes before the input ends.
    pub is_final: bool,
}

impl Timing {
    pub const FINAL: Self = Self {
        window: None,
        lag_ns: 0,
        is_settled: true,
        has_late: false,
        is_final: true,
    };

    pub fn settled(window: Option<Window>, lag_ns: i64, is_final: bool) -> Self {
        Self {
            window,
            lag_ns,
            is_settled: true,
            has_late: false,
            is_final,
        }
    }

    /// How far below the mark an edge lies, if that is fixed.
    pub fn offset_ns(self, edge: Edge) -> Option<i64> {
        match (self.window?, edge) {
            (_, Edge::End) => Some(-1),
            (Window::Fixed(shape), Edge::Start) => Some(shape.size_ns - 1),
            (Window::Session { .. }, Edge::Start) => None,
        }
    }

    /// How far behind the watermark a column of this role can be; `None` if there is no telling.
    pub fn lag_of(self, role: Role) -> Option<i64> {
        let lead_ns = match role {
            _ if self.is_final => 0,
            Role::Clock { lead_ns } => lead_ns,
            Role::Window(edge) => self.offset_ns(edge)?,
            Role::Plain | Role::OuterWindow(..) => return None,
        };
        Some(self.lag_ns.saturating_add(lead_ns).max(0))
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub table: Option<String>,
    pub name: String,
    /// `None` for a column of bare NULLs.
    pub kind: Option<Type>,
    pub role: Role,
    /// Its position in the plan.
    pub at: usize,
    /// Only a qualified name finds it, because USING has merged it with its twin.
    pub is_merged: bool,
}

impl Column {
    pub fn new(name: &str, kind: Option<Type>, role: Role, at: usize) -> Self {
        Self {
            table: None,
            name: name.into(),
            kind,
            role,
            at,
            is_merged: false,
        }
    }

    pub fn typed(&self) -> Typed {
        Typed {
            expr: Expr::Column(self.at),
            kind: self.kind,
        }
    }

    pub fn is_in(&self, table: Option<&Ident>) -> bool {
        table.map_or(!self.is_merged, |table| {
            self.table
                .as_ref()
                .is_some_and(|ours| ours.eq_ignore_ascii_case(&table.value))
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub columns: Vec<Column>,
}

impl Scope {
    pub fn find(&self, parts: &[Ident]) -> Bound<&Column> {
        let span = Span::union_iter(parts.iter().map(|part| part.span));
        let (table, name) = (
            parts.len().checked_sub(2).map(|at| &parts[at]),
            &parts[parts.len() - 1].value,
        );
        let mut found = self.columns.iter().filter(|column| {
            parts.len() <= 2 && column.is_in(table) && column.name.eq_ignore_ascii_case(name)
        });
        let dotted = || {
            parts
                .iter()
                .map(|part| part.value.as_str())
                .collect::<Vec<_>>()
                .join(".")
        };
        let problem = match (found.next(), found.next()) {
            (Some(column), None) => return Ok(column),
            (Some(column), Some(_)) => problem(format!("more than one column is named `{name}`"))
                .hint(format!(
                    "say which, as in {}.{name}",
                    column.table.as_deref().unwrap_or("alias")
                )),
            _ if name.to_lowercase().starts_with("window_")
                && !self
                    .columns
                    .iter()
                    .any(|column| matches!(column.role, Role::Window(_))) =>
            {
                problem(format!("there is no column `{name}`")).hint(
                    "windows come from the FROM clause: TUMBLE(packets, ts, INTERVAL '1' SECOND)",
                )
            }
            _ if parts[0].quote_style == Some('"') && parts.len() == 1 => {
                problem(format!("there is no column `{name}`"))
                    .hint(format!("text and addresses go in single quotes: '{name}'"))
            }
            _ => {
                let has_table =
                    table.is_some() && self.columns.iter().any(|column| column.is_in(table));
                let is_foreign = !has_table || ["tcp", "udp"].contains(&parts[0].value.as_str());
                let known = self
                    .columns
                    .iter()
                    .filter(|column| !has_table || column.is_in(table));
                unknown(
                    "column",
                    &if is_foreign { dotted() } else { name.clone() },
                    known.map(|column| column.name.as_str()),
                )
            }
        };
        Err(problem.at(span))
    }

    pub fn role(&self, expr: &Expr) -> Role {
        match expr {
            Expr::Column(at) => self
                .columns
                .iter()
                .find(|column| column.at == *at)
                .map_or(Role::Plain, |column| column.role),
            Expr::Apply(Function::Coalesce, parts) => parts
                .iter()
                .map(|part| self.role(part))
                .reduce(Role::coalesce)
                .unwrap_or(Role::Plain),
            _ => Role::Plain,
        }
    }

    /// How many sides of full joins the rows may come from.
    pub fn sides(&self) -> u32 {
        let sides = |column: &Column| {
            if let Role::OuterWindow(_, presence) = column.role {
                presence.sides
            } else {
                1
            }
        };
        self.columns.iter().map(sides).max().unwrap_or(1)
    }

    pub fn forget_roles(&mut self) {
        self.columns
            .iter_mut()
            .for_each(|column| column.role = Role::Plain);
    }
}

#[derive(Clone, Debug)]
pub struct Relation {
    pub plan: Plan,
    pub scope: Scope,
    pub timing: Timing,
}

impl Relation {
    pub fn filter(self, predicate: Expr) -> Self {
        Self {
            plan: self.plan.filter(predicate),
            ..self
        }
    }

    /// Leaves out late and untimed packets, as every operator that waits for time needs.
    pub fn on_time(mut self) -> Self {
        if std::mem::take(&mut self.timing.has_late) {
            self.filter(Expr::Column(MARK).present())
        } else {
            self
        }
    }

    /// Holds each row until the watermark has passed its mark.
    pub fn settled(mut self) -> Self {
        if !self.timing.is_settled {
            self = self.on_time();
            self.plan = self.plan.in_order_of(MARK, self.timing.lag_ns);
            self.timing.is_settled = true;
        }
        self
    }

    pub fn with_mark(self, mark: Expr) -> Self {
        let mut exprs = Vec::from_iter((0..self.plan.width()).map(Expr::Column));
        exprs[MARK] = mark;
        Self {
            plan: self.plan.project(exprs),
            ..self
        }
    }

    /// Gives every row the last mark, so that the next operator to wait for time waits for the end.
    pub fn at_end(mut self) -> Self {
        self.scope.forget_roles();
        Self {
            timing: Timing::FINAL,
            ..self.with_mark(Expr::word(END - 1))
        }
    }

    /// The hidden columns, then these.
    pub fn project(self, items: Vec<(Column, Expr)>) -> Self {
        let (mut columns, exprs): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        columns
            .iter_mut()
            .zip(HIDDEN..)
            .for_each(|(column, at)| column.at = at);
        let plan = self
            .plan
            .project((0..HIDDEN).map(Expr::Column).chain(exprs).collect());
        Self {
            plan,
            scope: Scope { columns },
            ..self
        }
    }
}
