//! Binds each form of expression but the function call.
//!
//! Forms that the plan lacks are written out in those that it has: BETWEEN as two comparisons,
//! ILIKE as LIKE over lower case, and `-x` as `x * -1`.

use sqlparser::ast::{
    self, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, InTarget, Spanned, UnaryOperator,
};

use super::binder::Binder;
use super::literal;
use super::operators::{arithmetic, binary, compare, not};
use super::scalar::scalar;
use crate::column::{Type, Value};
use crate::query::plan::{Arithmetic, Comparison, Expr, Function};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::syntax::MAX_DEPTH;
use crate::query::sql::types::{Typed, unify};

/// How deep an expression may be. A chain such as `a + b + c` deepens the tree with no nesting, so
/// the parser's limit does not bound it.
const MAX_OPERATOR_DEPTH: usize = 2 * MAX_DEPTH;

/// The most terms in an expression once BETWEEN, CASE and aliases are written out. Each of those
/// copies its operand, so nesting them could double the size at every level.
const MAX_TERMS: usize = 50_000;

/// An item of an IN list that is not a literal costs a comparison for each row. One is refused if
/// more than this many have come before it.
const MAX_IN_COMPARISONS: usize = 100;

/// The field of a FLOOR or CEIL that has no `TO unit`.
const NO_UNIT: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);

impl Binder<'_> {
    /// Binds an expression that must suit the type `wanted`.
    pub fn bind_as(&mut self, expr: &ast::Expr, wanted: Type) -> SqlResult<Expr> {
        self.bind(expr)?
            .coerce(wanted)
            .map_err(|diagnostic| diagnostic.at(expr.span()))
    }

    /// Binds the condition of a clause such as WHERE, if the query has it.
    pub fn bind_condition(&mut self, condition: Option<&ast::Expr>) -> SqlResult<Option<Expr>> {
        match condition {
            Some(condition) => Ok(Some(self.bind_as(condition, Type::Bool)?)),
            None => Ok(None),
        }
    }

    /// Binds an expression of any type, within the limits on depth and size.
    pub fn bind(&mut self, expr: &ast::Expr) -> SqlResult<Typed> {
        if self.depth == MAX_OPERATOR_DEPTH {
            let message =
                format!("the expression is more than {MAX_OPERATOR_DEPTH} operators deep");
            return Err(Diagnostic::new(message)
                .at(expr.span())
                .hint("split it with WITH"));
        }
        self.depth += 1;
        let result = self.bind_form(expr);
        self.depth -= 1;
        match result {
            Ok(value) if has_too_many_terms(&value.expr) => {
                Err(Diagnostic::new("the expression is too large").at(expr.span()))
            }
            // Finding a span walks the whole expression, so it is done only where it will be used.
            Err(diagnostic) if !diagnostic.has_place() => Err(diagnostic.at(expr.span())),
            result => result,
        }
    }

    /// Binds several expressions, from left to right.
    pub(super) fn bind_all<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> SqlResult<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.bind(expr)).collect()
    }

    fn bind_form(&mut self, whole: &ast::Expr) -> SqlResult<Typed> {
        use ast::Expr as Sql;
        match whole {
            Sql::Identifier(name) => self.bind_name(std::slice::from_ref(name)),
            Sql::CompoundIdentifier(parts) => self.bind_name(parts),
            Sql::Nested(inner) => self.bind(inner),
            Sql::Value(value) => literal::value(&value.value),
            Sql::TypedString(text) => {
                literal::value(&text.value.value)?.cast(literal::data_type(&text.data_type)?)
            }
            Sql::Interval(interval) => literal::interval(interval),
            Sql::Function(call) => self.bind_call(call),

            Sql::UnaryOp { op, expr } => self.bind_unary(op, expr),
            Sql::BinaryOp { left, op, right } => match op {
                BinaryOperator::And => self.bind_chain(whole, op, Function::And),
                BinaryOperator::Or => self.bind_chain(whole, op, Function::Or),
                _ => binary(op, self.bind(left)?, self.bind(right)?),
            },

            Sql::IsNull(operand) => self.bind_is_null(operand),
            Sql::IsNotNull(operand) => self.bind_is_null(operand).map(not),
            Sql::IsTrue(operand) => self.bind_is(operand, true),
            Sql::IsNotTrue(operand) => self.bind_is(operand, true).map(not),
            Sql::IsFalse(operand) => self.bind_is(operand, false),
            Sql::IsNotFalse(operand) => self.bind_is(operand, false).map(not),
            Sql::IsNotDistinctFrom(left, right) => self.bind_same(left, right),
            Sql::IsDistinctFrom(left, right) => self.bind_same(left, right).map(not),
            Sql::Between {
                expr,
                negated,
                low,
                high,
            } => {
                let test = self.bind_between(expr, low, high)?;
                Ok(if *negated { not(test) } else { test })
            }
            Sql::In {
                expr,
                target: InTarget::List(list),
                negated,
                global: false,
            } => {
                let test = self.bind_in_list(expr, list)?;
                Ok(if *negated { not(test) } else { test })
            }
            Sql::Like {
                negated,
                any: false,
                expr,
                pattern,
                escape_char: None,
            } => {
                let test = scalar("like", vec![self.bind(expr)?, self.bind(pattern)?])?;
                Ok(if *negated { not(test) } else { test })
            }
            Sql::ILike {
                negated,
                any: false,
                expr,
                pattern,
                escape_char: None,
            } => {
                let text = scalar("lower", vec![self.bind(expr)?])?;
                let pattern = scalar("lower", vec![self.bind(pattern)?])?;
                let test = scalar("like", vec![text, pattern])?;
                Ok(if *negated { not(test) } else { test })
            }

            Sql::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon,
                expr,
                data_type,
                format: None,
            } => self.bind(expr)?.cast(literal::data_type(data_type)?),
            Sql::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.bind_case(operand.as_deref(), conditions, else_result.as_deref()),

            // Functions for which SQL has a syntax of their own.
            Sql::Floor { expr, field } if *field == NO_UNIT => {
                scalar("floor", vec![self.bind(expr)?])
            }
            Sql::Ceil { expr, field } if *field == NO_UNIT => {
                scalar("ceil", vec![self.bind(expr)?])
            }
            Sql::Extract {
                field: DateTimeField::Epoch,
                expr,
                ..
            } => self.bind(expr)?.cast(Type::Float),
            Sql::Substring {
                expr,
                substring_from: Some(from),
                substring_for,
                ..
            } => {
                let mut arguments = vec![self.bind(expr)?, self.bind(from)?];
                if let Some(count) = substring_for {
                    arguments.push(self.bind(count)?);
                }
                scalar("substring", arguments)
            }

            Sql::In { .. } | Sql::Exists { .. } | Sql::Subquery(_) => {
                Err(Diagnostic::new("a subquery can stand only in FROM or WITH")
                    .hint("join with it instead"))
            }
            _ => Err(Diagnostic::new("this kind of expression is not supported")),
        }
    }

    fn bind_unary(&mut self, operator: &UnaryOperator, operand: &ast::Expr) -> SqlResult<Typed> {
        // The least integer has no positive counterpart, so a number is read with its sign.
        if *operator == UnaryOperator::Minus
            && let ast::Expr::Value(value) = operand
            && let ast::Value::Number(digits, _) = &value.value
        {
            return literal::negative_number(digits, &value.value);
        }
        let one = Typed::word(1, Type::Int);
        let minus_one = Typed::word(-1, Type::Int);
        match operator {
            UnaryOperator::Minus => {
                arithmetic(Arithmetic::Multiply, self.bind(operand)?, minus_one)
            }
            UnaryOperator::Plus => arithmetic(Arithmetic::Multiply, self.bind(operand)?, one),
            UnaryOperator::BitwiseNot => scalar("xor", vec![self.bind(operand)?, minus_one]),
            UnaryOperator::Not => {
                let test = self.bind_as(operand, Type::Bool)?;
                Ok(not(Typed::new(test, Type::Bool)))
            }
            _ => Err(Diagnostic::new(format!(
                "the operator {operator} is not supported"
            ))),
        }
    }

    /// Binds a run of AND or of OR as one call, so that its length doesn't count as depth.
    fn bind_chain(
        &mut self,
        chain: &ast::Expr,
        operator: &BinaryOperator,
        function: Function,
    ) -> SqlResult<Typed> {
        // The tree leans left, so the operands are found from the last to the first.
        let mut operands = Vec::new();
        let mut rest = chain;
        while let ast::Expr::BinaryOp { left, op, right } = rest
            && op == operator
        {
            operands.push(&**right);
            rest = left;
        }
        operands.push(rest);
        let mut tests = Vec::new();
        for operand in operands.into_iter().rev() {
            tests.push(self.bind_as(operand, Type::Bool)?);
        }
        Ok(Typed::apply(function, tests, Type::Bool))
    }

    fn bind_is_null(&mut self, operand: &ast::Expr) -> SqlResult<Typed> {
        let operand = self.bind(operand)?;
        Ok(Typed::apply(Function::IsNull, [operand.expr], Type::Bool))
    }

    /// `operand IS TRUE` or `operand IS FALSE`, neither of which is ever NULL.
    fn bind_is(&mut self, operand: &ast::Expr, truth_value: bool) -> SqlResult<Typed> {
        let operand = self.bind_as(operand, Type::Bool)?;
        let wanted = Expr::word(truth_value.into());
        Ok(Typed::apply(Function::Same, [operand, wanted], Type::Bool))
    }

    /// `left IS NOT DISTINCT FROM right`.
    fn bind_same(&mut self, left: &ast::Expr, right: &ast::Expr) -> SqlResult<Typed> {
        let operands = unify(self.bind_all([left, right])?)?;
        Ok(Typed::apply(Function::Same, operands.exprs, Type::Bool))
    }

    fn bind_between(
        &mut self,
        operand: &ast::Expr,
        low: &ast::Expr,
        high: &ast::Expr,
    ) -> SqlResult<Typed> {
        let operand = self.bind(operand)?;
        let from_low = compare(Comparison::Ge, operand.clone(), self.bind(low)?)?;
        let to_high = compare(Comparison::Le, operand, self.bind(high)?)?;
        Ok(Typed::apply(
            Function::And,
            [from_low.expr, to_high.expr],
            Type::Bool,
        ))
    }

    /// The literals of the list make one sorted set. Each other item, and a NULL, is compared by
    /// itself, which gives SQL's answer of NULL where nothing matches and something is NULL.
    fn bind_in_list(&mut self, operand: &ast::Expr, list: &[ast::Expr]) -> SqlResult<Typed> {
        let mut items = unify(self.bind_all(std::iter::once(operand).chain(list))?)?.exprs;
        let operand = items.remove(0);
        let mut literals = Vec::new();
        let mut tests = Vec::new();
        for item in items {
            match item {
                Expr::Literal(value) if value != Value::Null => literals.push(value),
                _ if tests.len() > MAX_IN_COMPARISONS => {
                    return Err(Diagnostic::new("a long IN list can hold only literals"));
                }
                item => {
                    let equals = Function::Compare(Comparison::Eq);
                    tests.push(Expr::apply(equals, [operand.clone(), item]));
                }
            }
        }
        literals.sort_by(|a, b| a.cell().cmp(&b.cell()));
        tests.push(Expr::apply(Function::In(literals), [operand]));
        Ok(Typed::apply(Function::Or, tests, Type::Bool))
    }

    /// `CASE [operand] WHEN … THEN … [ELSE otherwise] END`.
    fn bind_case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> SqlResult<Typed> {
        let operand = operand.map(|operand| self.bind(operand)).transpose()?;
        let results = branches
            .iter()
            .map(|branch| &branch.result)
            .chain(otherwise);
        let results = unify(self.bind_all(results)?)?;
        let mut arguments = Vec::new();
        for (index, result) in results.exprs.into_iter().enumerate() {
            // The result of ELSE comes last, and has no condition.
            if let Some(branch) = branches.get(index) {
                let condition = match &operand {
                    Some(operand) => {
                        let candidate = self.bind(&branch.condition)?;
                        compare(Comparison::Eq, operand.clone(), candidate)?.expr
                    }
                    None => self.bind_as(&branch.condition, Type::Bool)?,
                };
                arguments.push(condition);
            }
            arguments.push(result);
        }
        Ok(Typed::apply(Function::Case, arguments, results.kind))
    }
}

/// Whether `expr` has more than [`MAX_TERMS`]. Counting stops there.
fn has_too_many_terms(expr: &Expr) -> bool {
    let mut terms = 0;
    expr.any(&mut |_| {
        terms += 1;
        terms > MAX_TERMS
    })
}
