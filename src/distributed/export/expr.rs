//! Expressions. Each is written so that NULLs, division and rounding come out as in `exec`.

use super::form::Form;
use super::refuse;
use super::relation::{Clock, Term, Translator};
use crate::column::time::{END, SECOND_NS};
use crate::column::{Cell, Type, Value};
use crate::error::Result;
use crate::query::plan::{Arithmetic, Comparison, Expr, Function};

/// Some functions repeat their arguments, so nesting them multiplies the text.
const MAX_BYTES: usize = 1 << 20;

/// The constant that an argument is, if it is one.
pub fn word(expr: &Expr) -> Option<i64> {
    if let Expr::Literal(Value::Word(word)) = expr {
        Some(*word)
    } else {
        None
    }
}

/// The remainder that is never negative. Flink's MOD gives the type of its divisor.
pub fn modulo(value: &str, divisor: i64) -> String {
    let divisor = Form::Int.literal(Cell::Word(divisor));
    format!("MOD(MOD({value}, {divisor}) + {divisor}, {divisor})")
}

pub fn floor_divide(value: &str, divisor: i64) -> String {
    format!("(({value} - {}) / {divisor})", modulo(value, divisor))
}

impl Translator {
    pub fn exprs<'a>(
        &mut self,
        exprs: impl IntoIterator<Item = &'a Expr>,
        columns: &[Term],
    ) -> Result<Vec<Term>> {
        exprs
            .into_iter()
            .map(|expr| self.expr(expr, columns))
            .collect()
    }

    pub fn condition(&mut self, expr: &Expr, columns: &[Term]) -> Result<String> {
        let term = self.expr(expr, columns)?;
        self.forms.require(term.form, Form::Bool).map(|()| term.sql)
    }

    pub fn expr(&mut self, expr: &Expr, columns: &[Term]) -> Result<Term> {
        match expr {
            Expr::Column(at) => Ok(columns[*at].clone()),
            Expr::Literal(value) => {
                let (form, clock) = (
                    self.forms.of_constant(value.cell()),
                    word(expr).filter(|&word| word == END - 1),
                );
                Ok(Term {
                    sql: self.forms.get(form).literal(value.cell()),
                    form,
                    clock: clock.map(|_| Clock::End),
                })
            }
            Expr::Apply(Function::In(values), arguments) => {
                let values = Vec::from_iter(values.iter().cloned().map(Expr::Literal));
                let terms = self.exprs(arguments.iter().chain(&values), columns)?;
                let all = self.alike(&terms)?;
                Ok(self.term(
                    format!("({} IN ({}))", all[0], all[1..].join(", ")),
                    Form::Bool,
                ))
            }
            Expr::Apply(function, arguments) => {
                let terms = self.exprs(arguments, columns)?;
                let repeats = if matches!(function, Function::Least | Function::Greatest) {
                    terms.len()
                } else {
                    1
                };
                if repeats * terms.iter().map(|term| term.sql.len()).sum::<usize>() > MAX_BYTES {
                    return refuse(
                        "so large an expression",
                        "it would be over 1 MiB of SQL; use a subquery for a part",
                    );
                }
                let term = self.apply(function, arguments, &terms)?;
                let shift = word(arguments.last().unwrap_or(&Expr::NULL));
                let clock = match (function, terms.first().and_then(|term| term.clock), shift) {
                    (Function::Integer(Arithmetic::Add), Some(Clock::Ahead { ns }), Some(more)) => {
                        ns.checked_add(more)
                    }
                    _ => None,
                };
                Ok(Term {
                    clock: clock.map(|ns| Clock::Ahead { ns }),
                    ..term
                })
            }
        }
    }

    /// The texts of terms that share a form.
    pub fn alike<'a>(&mut self, terms: impl IntoIterator<Item = &'a Term>) -> Result<Vec<&'a str>> {
        let terms = Vec::from_iter(terms);
        terms
            .iter()
            .try_for_each(|term| self.forms.unify(terms[0].form, term.form))?;
        Ok(terms.into_iter().map(|term| term.sql.as_str()).collect())
    }

    /// A function of fixed forms. The last of `takes` serves for all further arguments.
    pub fn typed(
        &mut self,
        terms: &[Term],
        takes: &[Form],
        gives: Form,
        sql: String,
    ) -> Result<Term> {
        let forms = takes.iter().chain(takes.last().into_iter().cycle());
        terms
            .iter()
            .zip(forms)
            .try_for_each(|(term, &form)| self.forms.require(term.form, form))?;
        Ok(self.term(sql, gives))
    }

    fn apply(&mut self, function: &Function, arguments: &[Expr], terms: &[Term]) -> Result<Term> {
        let all = Vec::from_iter(terms.iter().map(|term| term.sql.as_str()));
        let like_last = |sql| Term {
            sql,
            form: terms[terms.len() - 1].form,
            clock: None,
        };
        let (form, sql) = match function {
            Function::And => (Form::Bool, format!("({})", all.join(" AND "))),
            Function::Or => (Form::Bool, format!("({})", all.join(" OR "))),
            Function::Not => (Form::Bool, format!("(NOT {})", all[0])),
            Function::IsNull => return Ok(self.term(format!("({} IS NULL)", all[0]), Form::Bool)),
            Function::Compare(_) | Function::Same => {
                let sql = format!("({})", self.alike(terms)?.join(comparison(function)));
                return Ok(self.term(sql, Form::Bool));
            }
            Function::Case => {
                let arms = terms.chunks_exact(2);
                self.alike(arms.clone().map(|arm| &arm[1]).chain(arms.remainder()))?;
                let otherwise = String::from_iter(
                    arms.remainder()
                        .iter()
                        .map(|term| format!(" ELSE {}", term.sql)),
                );
                arms.clone()
                    .try_for_each(|arm| self.forms.require(arm[0].form, Form::Bool))?;
                let arms = String::from_iter(
                    arms.map(|arm| format!(" WHEN {} THEN {}", arm[0].sql, arm[1].sql)),
                );
                return Ok(like_last(format!("CASE{arms}{otherwise} END")));
            }
            Function::Coalesce | Function::Least | Function::Greatest if terms.len() == 1 => {
                return Ok(terms[0].clone());
            }
            Function::Coalesce => {
                return Ok(like_last(format!(
                    "COALESCE({})",
                    self.alike(terms)?.join(", ")
                )));
            }
            Function::NullIf => {
                return Ok(like_last(format!(
                    "NULLIF({})",
                    self.alike(terms)?.join(", ")
                )));
            }
            // Flink's give NULL if any argument is, so each NULL is replaced by another argument.
            Function::Least | Function::Greatest => {
                self.alike(terms)?;
                let turns = (0..all.len()).map(|at| {
                    format!("COALESCE({})", [&all[at..], &all[..at]].concat().join(", "))
                });
                let name = if *function == Function::Least {
                    "LEAST"
                } else {
                    "GREATEST"
                };
                return Ok(like_last(format!(
                    "{name}({})",
                    Vec::from_iter(turns).join(", ")
                )));
            }
            Function::Cast(from, to) => return self.cast(terms, *from, *to),
            // Flink loses no packet.
            Function::Kept => {
                return self.typed(terms, &[Form::Int], Form::Float, "CAST(1 AS DOUBLE)".into());
            }
            _ => match number(function, &all, word(&arguments[arguments.len() - 1]))? {
                Some((form, sql)) if matches!(function, Function::Round(_)) => {
                    return self.typed(terms, &[form, Form::Int], form, sql);
                }
                Some(found) => found,
                None => return self.text(function, arguments, terms),
            },
        };
        self.typed(terms, &[form], form, sql)
    }

    fn cast(&mut self, terms: &[Term], from: Type, to: Type) -> Result<Term> {
        let x = &terms[0].sql;
        let sql = match (from, to) {
            (Type::Int, Type::Float) => format!("CAST({x} AS DOUBLE)"),
            (Type::Int, Type::Text) => format!("CAST({x} AS STRING)"),
            (Type::Int, Type::Bool) => format!("({x} <> 0)"),
            (Type::Bool, Type::Int) => format!("CAST({x} AS BIGINT)"),
            (Type::Bool, Type::Text) => format!("LOWER(CAST({x} AS STRING))"),
            (Type::Address, Type::Text) => super::text::shown(x, from),
            (Type::Time | Type::Interval, Type::Float) => {
                format!("(CAST({x} AS DOUBLE) / {SECOND_NS})")
            }
            (Type::Float, Type::Int) => nearest_even(x),
            (Type::Float, Type::Interval) => nearest_even(&format!("({x} * {SECOND_NS})")),
            _ => {
                return refuse(
                    &format!("CAST from {from} to {to}"),
                    "Flink reads and writes such values in other ways",
                );
            }
        };
        self.typed(terms, &[Form::of(from)], Form::of(to), sql)
    }
}

fn comparison(function: &Function) -> &'static str {
    match function {
        Function::Compare(Comparison::Eq) => " = ",
        Function::Compare(Comparison::Ne) => " <> ",
        Function::Compare(Comparison::Lt) => " < ",
        Function::Compare(Comparison::Le) => " <= ",
        Function::Compare(Comparison::Gt) => " > ",
        Function::Compare(Comparison::Ge) => " >= ",
        _ => " IS NOT DISTINCT FROM ",
    }
}

fn nearest_even(x: &str) -> String {
    format!(
        "CAST(CASE WHEN {x} - FLOOR({x}) = 0.5E0 THEN 2 * ROUND({x} / 2, 0) ELSE ROUND({x}, 0) END AS BIGINT)"
    )
}

/// A function from numbers to a number of the same form; `None` for any other. `constant` is its last argument's value.
fn number(
    function: &Function,
    all: &[&str],
    constant: Option<i64>,
) -> Result<Option<(Form, String)>> {
    let (a, b) = (all[0], all[all.len() - 1]);
    let form = match function {
        Function::Float(_) | Function::Floor | Function::Ceil | Function::Sqrt | Function::Ln => {
            Form::Float
        }
        Function::Abs(kind) | Function::Round(kind) => Form::of(*kind),
        _ => Form::Int,
    };
    let sql = match (function, constant) {
        (Function::Float(Arithmetic::Remainder), _) => {
            return refuse("% on DOUBLE", "Flink has it only for integers");
        }
        (Function::Integer(arithmetic) | Function::Float(arithmetic), _) => match arithmetic {
            Arithmetic::Add => format!("({a} + {b})"),
            Arithmetic::Subtract => format!("({a} - {b})"),
            Arithmetic::Multiply => format!("({a} * {b})"),
            Arithmetic::Divide => format!("({a} / NULLIF({b}, 0))"),
            Arithmetic::Remainder => format!("MOD({a}, NULLIF({b}, 0))"),
        },
        (Function::BitAnd, Some(mask @ 0..MAX_MASK)) => masked(a, mask),
        (Function::BitOr, Some(mask @ 0..MAX_MASK)) => {
            format!("({a} - {} + {b})", masked(a, mask))
        }
        (Function::BitXor, Some(mask @ 0..MAX_MASK)) => {
            format!("({a} - 2 * {} + {b})", masked(a, mask))
        }
        (Function::ShiftLeft, Some(bits @ 0..62)) => format!("({a} * {})", 1i64 << bits),
        (Function::ShiftRight, Some(bits @ 0..62)) => floor_divide(a, 1 << bits),
        (
            Function::BitAnd
            | Function::BitOr
            | Function::BitXor
            | Function::ShiftLeft
            | Function::ShiftRight,
            _,
        ) => {
            return refuse(
                "this bit operator",
                "Flink has none, so the right side must be a constant of up to 61 bits",
            );
        }
        (Function::Round(Type::Float), Some(digits @ 0..=18)) => {
            format!("(ROUND({a} * 1E{digits}, 0) / 1E{digits})")
        }
        (Function::Round(Type::Float), Some(digits @ -18..0)) => {
            format!("(ROUND({a} / 1E{0}, 0) * 1E{0})", -digits)
        }
        (Function::Round(_), Some(digits @ -18..=18)) => format!("ROUND({a}, {})", digits.min(0)),
        (Function::Round(_), _) => {
            return refuse(
                "this round()",
                "its digits must be a constant from -18 to 18",
            );
        }
        (Function::Abs(_), _) => format!("ABS({a})"),
        (Function::Floor, _) => format!("FLOOR({a})"),
        (Function::Ceil, _) => format!("CEIL({a})"),
        (Function::Sqrt, _) => format!("CASE WHEN {a} >= 0 THEN SQRT({a}) END"),
        (Function::Ln, _) => format!("CASE WHEN {a} > 0 THEN LN({a}) END"),
        (Function::Align(step), _) => format!("({a} - {})", modulo(a, *step)),
        _ => return Ok(None),
    };
    Ok(Some((form, sql)))
}

const MAX_MASK: i64 = 1 << 61;

/// A value's bits under a mask. Each run of ones is the difference of two remainders.
fn masked(value: &str, mask: i64) -> String {
    let edges = (0..62).filter(|bit| (mask ^ (mask << 1)) >> bit & 1 == 1);
    let parts = edges
        .zip(["-", "+"].iter().cycle())
        .map(|(bit, sign)| format!(" {sign} {}", modulo(value, 1 << bit)));
    format!("({value} * 0{})", String::from_iter(parts))
}
