//! A plan as indented text, for `weirq explain`. `#n` is the nth column of the operator's input.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::{Arithmetic, Call, Comparison, Expr, Function, Grouping, Plan, Shape, SortKey};
use crate::column::Value;

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

fn clause<T: Display>(word: &str, items: impl IntoIterator<Item = T>) -> String {
    let items = list(items);
    if items.is_empty() {
        items
    } else {
        format!(" {word} {items}")
    }
}

fn span(ns: i64) -> String {
    format!(
        "{}{:?}",
        if ns < 0 { "-" } else { "" },
        Duration::from_nanos(ns.unsigned_abs())
    )
}

/// A variant's name, without its fields, in lower case.
fn variant(value: impl fmt::Debug) -> String {
    format!("{value:?}")
        .chars()
        .take_while(char::is_ascii_alphabetic)
        .collect::<String>()
        .to_lowercase()
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (function, arguments) = match self {
            Self::Column(column) => return write!(f, "#{column}"),
            Self::Literal(Value::Null) => return f.write_str("NULL"),
            Self::Literal(Value::Word(word)) => return word.fmt(f),
            Self::Literal(Value::Bytes(bytes)) => return write!(f, "'{}'", bytes.escape_ascii()),
            Self::Apply(function, arguments) => (function, arguments),
        };
        let operator = match function {
            Function::And => " AND ",
            Function::Or => " OR ",
            Function::Compare(comparison) => match comparison {
                Comparison::Eq => " = ",
                Comparison::Ne => " <> ",
                Comparison::Lt => " < ",
                Comparison::Le => " <= ",
                Comparison::Gt => " > ",
                Comparison::Ge => " >= ",
            },
            Function::Integer(arithmetic) | Function::Float(arithmetic) => match arithmetic {
                Arithmetic::Add => " + ",
                Arithmetic::Subtract => " - ",
                Arithmetic::Multiply => " * ",
                Arithmetic::Divide => " / ",
                Arithmetic::Remainder => " % ",
            },
            Function::In(values) => {
                return write!(
                    f,
                    "{} IN ({})",
                    arguments[0],
                    list(values.iter().cloned().map(Self::Literal))
                );
            }
            Function::Cast(_, to) => return write!(f, "{}::{to}", arguments[0]),
            _ => return write!(f, "{}({})", variant(function), list(arguments)),
        };
        write!(
            f,
            "({})",
            arguments
                .iter()
                .map(Self::to_string)
                .collect::<Vec<_>>()
                .join(operator)
        )
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let distinct = if self.distinct { "DISTINCT " } else { "" };
        write!(
            f,
            "{}({distinct}{}){}",
            variant(self.kind),
            list(&self.arguments),
            clause("where", &self.filter)
        )
    }
}

impl Display for SortKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}",
            self.expr,
            if self.direction.descending {
                " DESC"
            } else {
                ""
            }
        )
    }
}

impl Display for Shape {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::EACH_MARK => f.write_str("each window"),
            Self { slide_ns, size_ns } if slide_ns == size_ns => {
                write!(f, "{} tumbling windows", span(size_ns))
            }
            Self { slide_ns, size_ns } => {
                write!(f, "{} windows every {}", span(size_ns), span(slide_ns))
            }
        }
    }
}

impl Plan {
    fn title(&self) -> String {
        let rows = |skip: &u64, limit| {
            clause("skip", (*skip > 0).then_some(skip)) + &clause("limit", limit)
        };
        match self {
            Self::Scan { stream, columns } => {
                format!(
                    "scan {}{}",
                    stream.name(),
                    clause(
                        "for",
                        columns.iter().map(|&column| &stream.fields()[column].name)
                    )
                )
            }
            Self::Filter {
                predicate, keep, ..
            } => {
                format!(
                    "filter {predicate}{}",
                    clause("keep", keep.iter().map(|&column| Expr::Column(column)))
                )
            }
            Self::Project { exprs, .. } => format!("project {}", list(exprs)),
            Self::Windows { time, shape, .. } => format!("assign {shape} of #{time}"),
            Self::Interleave { .. } => "union in packet order".into(),
            Self::Number { .. } => "number the rows".into(),
            Self::Aggregate {
                grouping,
                keys,
                calls,
                ..
            } => {
                let over = match grouping {
                    Grouping::Whole => "the whole input".into(),
                    Grouping::Windows { time, shape, .. } => format!("{shape} of #{time}"),
                    Grouping::Sessions { time, gap_ns, .. } => {
                        format!("sessions of #{time} with a gap of {}", span(*gap_ns))
                    }
                };
                format!(
                    "aggregate over {over}{}{}",
                    clause("by", keys),
                    clause("giving", calls)
                )
            }
            Self::Sort {
                mark,
                keys,
                skip,
                limit,
                ..
            } => {
                format!(
                    "sort{}{}{}",
                    clause("as time passes", mark.map(Expr::Column)),
                    clause("by", keys),
                    rows(skip, *limit)
                )
            }
            Self::Limit { skip, limit, .. } => format!("take{}", rows(skip, *limit)),
            Self::WindowJoin {
                keys: [left, right],
                kind,
                residual,
                ..
            } => {
                format!(
                    "{} window join on {} = {}{}",
                    variant(kind),
                    list(left),
                    list(right),
                    clause("and", residual)
                )
            }
            Self::IntervalJoin {
                keys: [left, right],
                kind,
                residual,
                range_ns: (from, to),
                ..
            } => {
                let (on, and) = (
                    format!("{} = {}", list(&left[1..]), list(&right[1..])),
                    clause("and", residual),
                );
                format!(
                    "{} interval join from {} to {} on {on}{and}",
                    variant(kind),
                    span(*from),
                    span(*to)
                )
            }
            Self::Over {
                partition,
                order,
                call,
                ..
            } => {
                format!(
                    "{call} over each window{}{}",
                    clause("for each", partition),
                    clause("by", order)
                )
            }
            Self::Running {
                partition, call, ..
            } => format!("running {call}{}", clause("for each", partition)),
        }
    }

    fn show(&self, depth: usize, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}{}", "  ".repeat(depth), self.title())?;
        self.inputs()
            .iter()
            .try_for_each(|input| input.show(depth + 1, f))
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.show(1, f)
    }
}
