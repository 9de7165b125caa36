//! Binds an expression's syntax to typed expressions over a scope.

use sqlparser::ast::{
    self, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, InTarget, Spanned, UnaryOperator,
};
use sqlparser::tokenizer::Span;

use crate::column::{Type, Value};
use crate::query::plan::{Arithmetic, Comparison, Expr, Function};
use crate::query::sql::bind::call::Calls;
use crate::query::sql::bind::functions::scalar;
use crate::query::sql::diagnostic::{Bound, problem};
use crate::query::sql::relation::Scope;
use crate::query::sql::syntax::tokens::MAX_DEPTH;
use crate::query::sql::types::{Typed, arithmetic, compare, unify};

/// The most terms in an expression once BETWEEN, CASE and aliases are written out.
const MAX_TERMS: usize = 50_000;

pub struct Binder<'a> {
    scope: &'a Scope,
    /// The SELECT list's names, for the clauses that may use them.
    pub aliases: Vec<(String, Typed)>,
    pub calls: Calls<'a>,
    /// Where each column was named.
    pub mentions: Vec<(usize, Span)>,
    depth: usize,
}

impl<'a> Binder<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        Self {
            scope,
            aliases: Vec::new(),
            calls: Calls::default(),
            mentions: Vec::new(),
            depth: 0,
        }
    }

    pub fn bind_as(&mut self, expr: &ast::Expr, kind: Type) -> Bound<Expr> {
        self.bind(expr)?
            .coerce(kind)
            .map_err(|problem| problem.at(expr.span()))
    }

    pub fn bind(&mut self, expr: &ast::Expr) -> Bound<Typed> {
        self.depth += 1;
        let too_deep = || {
            problem(format!(
                "the expression is more than {} operators deep",
                2 * MAX_DEPTH
            ))
            .hint("split it with WITH")
        };
        let bound = if self.depth > 2 * MAX_DEPTH {
            Err(too_deep())
        } else {
            self.bind_here(expr)
        };
        self.depth -= 1;
        let mut terms = 0..MAX_TERMS;
        match bound {
            Ok(bound) if bound.expr.any(&mut |_| terms.next().is_none()) => {
                Err(problem("the expression is too large").at(expr.span()))
            }
            Err(problem) if !problem.is_placed() => Err(problem.at(expr.span())),
            bound => bound,
        }
    }

    fn bind_here(&mut self, expr: &ast::Expr) -> Bound<Typed> {
        use ast::Expr as Sql;
        let not = |negated: bool, test: Typed| {
            if negated {
                Typed::apply(Function::Not, [test.expr], Type::Bool)
            } else {
                test
            }
        };
        Ok(match expr {
            Sql::Identifier(name) => self.name(std::slice::from_ref(name))?,
            Sql::CompoundIdentifier(parts) => self.name(parts)?,
            Sql::Nested(inner) => self.bind(inner)?,
            Sql::Value(value) => literal(&value.value, "")?,
            Sql::TypedString(typed) => {
                literal(&typed.value.value, "")?.cast(data_type(&typed.data_type)?)?
            }
            Sql::Interval(interval) => self::interval(interval)?,
            Sql::Function(function) => self.call(function)?,
            Sql::BinaryOp {
                op: op @ (BinaryOperator::And | BinaryOperator::Or),
                ..
            } => self.chain(expr, op)?,
            Sql::BinaryOp { left, op, right } => binary(op, self.bind(left)?, self.bind(right)?)?,
            Sql::UnaryOp { op, expr } => match (op, &**expr) {
                (UnaryOperator::Minus, Sql::Value(value))
                    if matches!(value.value, ast::Value::Number(..)) =>
                {
                    literal(&value.value, "-")?
                }
                (UnaryOperator::Minus, _) => arithmetic(
                    Arithmetic::Multiply,
                    self.bind(expr)?,
                    Typed::word(-1, Type::Int),
                )?,
                (UnaryOperator::Plus, _) => arithmetic(
                    Arithmetic::Multiply,
                    self.bind(expr)?,
                    Typed::word(1, Type::Int),
                )?,
                (UnaryOperator::Not, _) => not(
                    true,
                    Typed::new(self.bind_as(expr, Type::Bool)?, Type::Bool),
                ),
                (UnaryOperator::BitwiseNot, _) => {
                    scalar("xor", vec![self.bind(expr)?, Typed::word(-1, Type::Int)])?
                }
                _ => return Err(problem(format!("the operator {op} is not supported"))),
            },
            Sql::IsNull(inner) | Sql::IsNotNull(inner) => not(
                matches!(expr, Sql::IsNotNull(_)),
                Typed::apply(Function::IsNull, [self.bind(inner)?.expr], Type::Bool),
            ),
            Sql::IsTrue(inner)
            | Sql::IsNotTrue(inner)
            | Sql::IsFalse(inner)
            | Sql::IsNotFalse(inner) => {
                let wanted = Expr::word(matches!(expr, Sql::IsTrue(_) | Sql::IsNotTrue(_)).into());
                let same = Typed::apply(
                    Function::Same,
                    [self.bind_as(inner, Type::Bool)?, wanted],
                    Type::Bool,
                );
                not(matches!(expr, Sql::IsNotTrue(_) | Sql::IsNotFalse(_)), same)
            }
            Sql::IsDistinctFrom(left, right) | Sql::IsNotDistinctFrom(left, right) => {
                let (sides, _) = unify(vec![self.bind(left)?, self.bind(right)?])?;
                not(
                    matches!(expr, Sql::IsDistinctFrom(..)),
                    Typed::apply(Function::Same, sides, Type::Bool),
                )
            }
            Sql::Between {
                expr,
                negated,
                low,
                high,
            } => {
                let value = self.bind(expr)?;
                let bounds = [
                    compare(Comparison::Ge, value.clone(), self.bind(low)?)?,
                    compare(Comparison::Le, value, self.bind(high)?)?,
                ];
                not(
                    *negated,
                    Typed::apply(Function::And, bounds.map(|bound| bound.expr), Type::Bool),
                )
            }
            Sql::In {
                expr,
                target: InTarget::List(list),
                negated,
                global: false,
            } => not(*negated, self.list(expr, list)?),
            Sql::Like {
                negated,
                any: false,
                expr: text,
                pattern,
                escape_char: None,
            }
            | Sql::ILike {
                negated,
                any: false,
                expr: text,
                pattern,
                escape_char: None,
            } => {
                let fold_case = |side: Typed| {
                    if matches!(expr, Sql::ILike { .. }) {
                        scalar("lower", vec![side])
                    } else {
                        Ok(side)
                    }
                };
                not(
                    *negated,
                    scalar(
                        "like",
                        vec![
                            fold_case(self.bind(text)?)?,
                            fold_case(self.bind(pattern)?)?,
                        ],
                    )?,
                )
            }
            Sql::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon,
                expr,
                data_type: kind,
                format: None,
            } => self.bind(expr)?.cast(data_type(kind)?)?,
            Sql::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(operand.as_deref(), conditions, else_result.as_deref())?,
            Sql::Floor {
                expr,
                field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime),
            } => scalar("floor", vec![self.bind(expr)?])?,
            Sql::Ceil {
                expr,
                field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime),
            } => scalar("ceil", vec![self.bind(expr)?])?,
            Sql::Extract {
                field: DateTimeField::Epoch,
                expr,
                ..
            } => self.bind(expr)?.cast(Type::Float)?,
            Sql::Substring {
                expr,
                substring_from: Some(from),
                substring_for,
                ..
            } => {
                let parts = [expr, from]
                    .into_iter()
                    .chain(substring_for)
                    .map(|part| self.bind(part));
                scalar("substring", parts.collect::<Bound<_>>()?)?
            }
            Sql::In { .. } | Sql::Exists { .. } | Sql::Subquery(_) => {
                return Err(problem("a subquery can stand only in FROM or WITH")
                    .hint("join with it instead"));
            }
            _ => return Err(problem("this kind of expression is not supported")),
        })
    }

    fn name(&mut self, parts: &[ast::Ident]) -> Bound<Typed> {
        let alias = |(alias, _): &&(String, Typed)| {
            parts.len() == 1 && alias.eq_ignore_ascii_case(&parts[0].value)
        };
        match self.scope.find(parts) {
            Ok(column) => {
                self.mentions.push((
                    column.at,
                    Span::union_iter(parts.iter().map(|part| part.span)),
                ));
                Ok(column.typed())
            }
            Err(problem) => self
                .aliases
                .iter()
                .find(alias)
                .ok_or(problem)
                .and_then(|(_, value)| self.calls.permit(value.clone())),
        }
    }

    /// A run of AND or of OR as one call, however long.
    fn chain(&mut self, mut expr: &ast::Expr, operator: &BinaryOperator) -> Bound<Typed> {
        let mut parts = Vec::new();
        while let ast::Expr::BinaryOp { left, op, right } = expr
            && op == operator
        {
            parts.push(&**right);
            expr = left;
        }
        let parts = [expr]
            .into_iter()
            .chain(parts.into_iter().rev())
            .map(|part| self.bind_as(part, Type::Bool));
        let function = if *operator == BinaryOperator::And {
            Function::And
        } else {
            Function::Or
        };
        Ok(Typed::apply(
            function,
            parts.collect::<Bound<Vec<_>>>()?,
            Type::Bool,
        ))
    }

    fn list(&mut self, expr: &ast::Expr, list: &[ast::Expr]) -> Bound<Typed> {
        let (mut items, _) = unify(
            [expr]
                .into_iter()
                .chain(list)
                .map(|item| self.bind(item))
                .collect::<Bound<_>>()?,
        )?;
        let (value, mut known, mut tests) = (items.remove(0), Vec::new(), Vec::new());
        for item in items {
            match item {
                Expr::Literal(item) if item != Value::Null => known.push(item),
                _ if tests.len() > MAX_DEPTH => {
                    return Err(problem("a long IN list can hold only literals"));
                }
                item => tests.push(Expr::apply(
                    Function::Compare(Comparison::Eq),
                    [value.clone(), item],
                )),
            }
        }
        known.sort_by(|a, b| a.cell().cmp(&b.cell()));
        tests.push(Expr::apply(Function::In(known), [value]));
        Ok(Typed::apply(Function::Or, tests, Type::Bool))
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Bound<Typed> {
        let operand = operand.map(|operand| self.bind(operand)).transpose()?;
        let results = branches
            .iter()
            .map(|branch| &branch.result)
            .chain(otherwise)
            .map(|result| self.bind(result));
        let (results, kind) = unify(results.collect::<Bound<_>>()?)?;
        let (mut branches, mut arguments) = (branches.iter(), Vec::new());
        for result in results {
            match (branches.next(), &operand) {
                (Some(branch), Some(operand)) => arguments.push(
                    compare(
                        Comparison::Eq,
                        operand.clone(),
                        self.bind(&branch.condition)?,
                    )?
                    .expr,
                ),
                (Some(branch), None) => {
                    arguments.push(self.bind_as(&branch.condition, Type::Bool)?)
                }
                (None, _) => {}
            }
            arguments.push(result);
        }
        Ok(Typed::apply(Function::Case, arguments, kind))
    }
}

fn binary(operator: &BinaryOperator, left: Typed, right: Typed) -> Bound<Typed> {
    let function = match operator.to_string().as_str() {
        "+" => return arithmetic(Arithmetic::Add, left, right),
        "-" => return arithmetic(Arithmetic::Subtract, left, right),
        "*" => return arithmetic(Arithmetic::Multiply, left, right),
        "/" => return arithmetic(Arithmetic::Divide, left, right),
        "%" => return arithmetic(Arithmetic::Remainder, left, right),
        "=" => return compare(Comparison::Eq, left, right),
        "<>" => return compare(Comparison::Ne, left, right),
        "<" => return compare(Comparison::Lt, left, right),
        "<=" => return compare(Comparison::Le, left, right),
        ">" => return compare(Comparison::Gt, left, right),
        ">=" => return compare(Comparison::Ge, left, right),
        ">>=" => return scalar("<<=", vec![right, left]),
        "||" => return scalar("||", vec![left.cast(Type::Text)?, right.cast(Type::Text)?]),
        "^" | "#" => "xor".to_owned(),
        known @ ("&" | "|" | "<<" | ">>" | "<<=") => known.to_owned(),
        "&&" => return Err(problem("the operator && is not supported").hint("write AND")),
        other => return Err(problem(format!("the operator {other} is not supported"))),
    };
    scalar(&function, vec![left, right])
}

fn literal(value: &ast::Value, sign: &str) -> Bound<Typed> {
    let bytes = |bytes: &[u8], kind| Typed::new(Expr::Literal(Value::Bytes(bytes.into())), kind);
    let bound = match value {
        ast::Value::Null => Some(Typed::NULL),
        ast::Value::Boolean(value) => Some(Typed::word((*value).into(), Type::Bool)),
        ast::Value::SingleQuotedString(text) | ast::Value::EscapedStringLiteral(text) => {
            Some(bytes(text.as_bytes(), Type::Text))
        }
        ast::Value::HexStringLiteral(hex) => {
            let pairs = (0..hex.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
            pairs
                .collect::<Option<Vec<_>>>()
                .map(|pairs| bytes(&pairs, Type::Bytes))
        }
        ast::Value::Number(digits, _) => {
            let digits = digits.replace('_', "").to_lowercase();
            let integer = |digits: &str, radix| {
                i64::from_str_radix(&format!("{sign}{digits}"), radix)
                    .ok()
                    .map(|word| Typed::word(word, Type::Int))
            };
            match digits.strip_prefix("0x") {
                Some(hex) => integer(hex, 16),
                None if digits.contains(['.', 'e']) => format!("{sign}{digits}")
                    .parse()
                    .ok()
                    .filter(|value: &f64| value.is_finite())
                    .map(Typed::float),
                None => integer(&digits, 10),
            }
        }
        _ => None,
    };
    bound.ok_or_else(|| {
        problem(format!("{value} is not a value that fits any type"))
            .hint("integers have 64 bits, and text goes in single quotes")
    })
}

fn interval(interval: &ast::Interval) -> Bound<Typed> {
    let ast::Interval {
        value,
        leading_field,
        last_field: None,
        leading_precision: _,
        fractional_seconds_precision: None,
    } = interval
    else {
        return Err(problem("this form of INTERVAL is not supported")
            .hint("write INTERVAL '1 hour 30 minutes'"));
    };
    let unit = leading_field
        .as_ref()
        .map_or(String::new(), |unit| format!(" {unit}"));
    let text = value.to_string().trim_matches('\'').to_owned() + &unit;
    Typed::new(
        Expr::Literal(Value::Bytes(text.as_bytes().into())),
        Type::Text,
    )
    .cast(Type::Interval)
}

fn data_type(kind: &ast::DataType) -> Bound<Type> {
    Ok(match kind.to_string().to_uppercase().as_str() {
        "BOOLEAN" | "BOOL" => Type::Bool,
        "BIGINT" | "INT" | "INTEGER" | "SMALLINT" | "INT8" | "INT4" => Type::Int,
        "DOUBLE" | "DOUBLE PRECISION" | "FLOAT" | "FLOAT8" | "REAL" | "NUMERIC" | "DECIMAL" => {
            Type::Float
        }
        "TIMESTAMP" | "TIMESTAMPTZ" => Type::Time,
        "INTERVAL" => Type::Interval,
        "INET" | "CIDR" => Type::Address,
        "TEXT" | "VARCHAR" | "STRING" => Type::Text,
        "BYTEA" | "BLOB" => Type::Bytes,
        other => {
            let hint =
                "the types are BOOLEAN, BIGINT, DOUBLE, TIMESTAMP, INTERVAL, INET, TEXT and BYTEA";
            return Err(problem(format!("there is no type {other}")).hint(hint));
        }
    })
}
