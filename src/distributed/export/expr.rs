//! Expressions: columns, constants, logic, comparisons and casts. `numbers` and `text` have the other functions.
//!
//! Every method takes the terms for the `columns` that the expression reads, and gives SQL in the same terms.

use super::form::Form;
use super::numbers::{constant_word, round_half_even};
use super::refusal::refuse;
use super::relation::{Term, Timing, join_sql};
use super::results::result_sql;
use super::translator::Translator;
use crate::column::time::{END, SECOND_NS};
use crate::column::{Type, Value};
use crate::error::Result;
use crate::query::plan::{Arithmetic, Comparison, Expr, Function};

/// The limit on the SQL of a function's arguments. Some functions repeat theirs, so nesting multiplies the text.
const MAX_SQL_BYTES: usize = 1 << 20;

/// The rowtime that a plan gives to rows that wait for the end of the input.
const END_OF_INPUT_ROWTIME: i64 = END - 1;

impl Translator {
    pub fn expr(&mut self, expr: &Expr, columns: &[Term]) -> Result<Term> {
        match expr {
            Expr::Column(index) => Ok(columns[*index].clone()),
            Expr::Literal(value) => Ok(self.constant(value)),
            Expr::Apply(Function::In(values), arguments) => {
                let mut terms = self.exprs(arguments, columns)?;
                for value in values {
                    terms.push(self.constant(value));
                }
                self.unify_forms(&terms)?;
                let sql = format!("({} IN ({}))", terms[0].sql, join_sql(&terms[1..], ", "));
                Ok(self.term(sql, Form::Bool))
            }
            Expr::Apply(function, arguments) => {
                let terms = self.exprs(arguments, columns)?;
                check_size(function, &terms)?;
                let mut term = self.function(function, arguments, &terms)?;
                term.timing = result_timing(function, arguments, &terms);
                Ok(term)
            }
        }
    }

    pub fn exprs(&mut self, exprs: &[Expr], columns: &[Term]) -> Result<Vec<Term>> {
        exprs.iter().map(|expr| self.expr(expr, columns)).collect()
    }

    /// The SQL of an expression that must be a boolean.
    pub fn condition(&mut self, expr: &Expr, columns: &[Term]) -> Result<String> {
        let term = self.expr(expr, columns)?;
        self.forms.require(term.form, Form::Bool)?;
        Ok(term.sql)
    }

    /// The term for a constant. Its SQL is only sure to be right in the second pass, when its form is known.
    pub fn constant(&mut self, value: &Value) -> Term {
        let form = self.forms.variable_for_constant(value.cell());
        let mut term = Term::new(self.forms.form_of(form).literal(value.cell()), form);
        if *value == Value::Word(END_OF_INPUT_ROWTIME) {
            term.timing = Some(Timing::EndOfInput);
        }
        term
    }

    /// The rowtime of rows that wait for the end of the input.
    pub fn end_of_input_rowtime(&mut self) -> Term {
        self.constant(&Value::Word(END_OF_INPUT_ROWTIME))
    }

    /// Translates any function but IN. `terms` are the translated `arguments`.
    fn function(
        &mut self,
        function: &Function,
        arguments: &[Expr],
        terms: &[Term],
    ) -> Result<Term> {
        match function {
            Function::And => self.logic(terms, format!("({})", join_sql(terms, " AND "))),
            Function::Or => self.logic(terms, format!("({})", join_sql(terms, " OR "))),
            Function::Not => self.logic(terms, format!("(NOT {})", terms[0].sql)),
            Function::IsNull => Ok(self.term(format!("({} IS NULL)", terms[0].sql), Form::Bool)),
            Function::Compare(comparison) => self.compare(terms, comparison_sql(*comparison)),
            Function::Same => self.compare(terms, "IS NOT DISTINCT FROM"),
            Function::Case => self.case(terms),
            Function::Coalesce | Function::Least | Function::Greatest if terms.len() == 1 => {
                Ok(terms[0].clone())
            }
            Function::Coalesce => self.choice("COALESCE", terms, &join_sql(terms, ", ")),
            Function::NullIf => self.choice("NULLIF", terms, &join_sql(terms, ", ")),
            Function::Least => self.choice("LEAST", terms, &with_nulls_replaced(terms)),
            Function::Greatest => self.choice("GREATEST", terms, &with_nulls_replaced(terms)),
            Function::Cast(from, to) => self.cast(terms, *from, *to),
            Function::Covered => refuse(
                "covered()",
                "Flink doesn't tell where its input starts and ends",
            ),
            // Flink loses no packet.
            Function::Kept => {
                self.function_term(terms, &[Form::Int], Form::Float, "CAST(1 AS DOUBLE)".into())
            }
            _ => match self.number_function(function, arguments, terms)? {
                Some(term) => Ok(term),
                None => self.string_function(function, arguments, terms),
            },
        }
    }

    /// A function from booleans to a boolean.
    fn logic(&mut self, terms: &[Term], sql: String) -> Result<Term> {
        self.function_term(terms, &[Form::Bool], Form::Bool, sql)
    }

    fn compare(&mut self, terms: &[Term], operator: &str) -> Result<Term> {
        self.unify_forms(terms)?;
        let sql = format!("({})", join_sql(terms, &format!(" {operator} ")));
        Ok(self.term(sql, Form::Bool))
    }

    /// A call of Flink's function `name`, which gives one of its arguments. So they and its result have one form.
    fn choice(&mut self, name: &str, terms: &[Term], arguments_sql: &str) -> Result<Term> {
        self.unify_forms(terms)?;
        Ok(Term::new(format!("{name}({arguments_sql})"), terms[0].form))
    }

    /// `terms` are conditions and results in turn, and then perhaps the result for when no condition holds.
    fn case(&mut self, terms: &[Term]) -> Result<Term> {
        let (arms, otherwise) = terms.as_chunks::<2>();
        let results = arms.iter().map(|[_, result]| result).chain(otherwise);
        self.unify_forms(results)?;

        let mut sql = String::from("CASE");
        for [condition, result] in arms {
            self.forms.require(condition.form, Form::Bool)?;
            sql += &format!(" WHEN {} THEN {}", condition.sql, result.sql);
        }
        if let [result] = otherwise {
            sql += &format!(" ELSE {}", result.sql);
        }
        let last_result = &terms[terms.len() - 1];
        Ok(Term::new(sql + " END", last_result.form))
    }

    fn cast(&mut self, terms: &[Term], from: Type, to: Type) -> Result<Term> {
        let value = &terms[0].sql;
        let sql = match (from, to) {
            (Type::Int, Type::Float) => format!("CAST({value} AS DOUBLE)"),
            (Type::Int, Type::Text) => format!("CAST({value} AS STRING)"),
            (Type::Int, Type::Bool) => format!("({value} <> 0)"),
            (Type::Bool, Type::Int) => format!("CAST({value} AS BIGINT)"),
            (Type::Bool, Type::Text) => format!("LOWER(CAST({value} AS STRING))"),
            (Type::Address, Type::Text) => result_sql(value, from),
            (Type::Time | Type::Interval, Type::Float) => {
                format!("(CAST({value} AS DOUBLE) / {SECOND_NS})")
            }
            (Type::Float, Type::Int) => round_half_even(value),
            (Type::Float, Type::Interval) => round_half_even(&format!("({value} * {SECOND_NS})")),
            _ => {
                return refuse(
                    &format!("CAST from {from} to {to}"),
                    "Flink reads and writes such values in other ways",
                );
            }
        };
        self.function_term(terms, &[Form::of(from)], Form::of(to), sql)
    }
}

/// Refuses a function whose arguments would be over [`MAX_SQL_BYTES`].
fn check_size(function: &Function, terms: &[Term]) -> Result<()> {
    let repeats = match function {
        Function::Least | Function::Greatest => terms.len(),
        _ => 1,
    };
    let bytes: usize = terms.iter().map(|term| term.sql.len()).sum();
    if repeats * bytes > MAX_SQL_BYTES {
        return refuse(
            "so large an expression",
            "it would be over 1 MiB of SQL; use a subquery for a part",
        );
    }
    Ok(())
}

/// A function's result follows the row's time only if it adds a constant to a value that does.
fn result_timing(function: &Function, arguments: &[Expr], terms: &[Term]) -> Option<Timing> {
    if *function == Function::Integer(Arithmetic::Add)
        && let Some(Timing::Offset { ns }) = terms[0].timing
        && let Some(added_ns) = arguments.last().and_then(constant_word)
    {
        let ns = ns.checked_add(added_ns)?;
        Some(Timing::Offset { ns })
    } else {
        None
    }
}

fn comparison_sql(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Eq => "=",
        Comparison::Ne => "<>",
        Comparison::Lt => "<",
        Comparison::Le => "<=",
        Comparison::Gt => ">",
        Comparison::Ge => ">=",
    }
}

/// The arguments for LEAST or GREATEST, each of which gives way to the others if it is NULL. weirq's functions skip a
/// NULL, but Flink's give NULL if any argument is.
fn with_nulls_replaced(terms: &[Term]) -> String {
    let mut rotated = terms.to_vec();
    let mut arguments = Vec::new();
    for _ in terms {
        arguments.push(format!("COALESCE({})", join_sql(&rotated, ", ")));
        rotated.rotate_left(1);
    }
    arguments.join(", ")
}
