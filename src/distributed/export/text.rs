//! The functions on text, payloads and addresses, and values as the results show them.

use super::expr::{floor_divide, modulo, word};
use super::form::{Form, hex, quoted};
use super::refuse;
use super::relation::{Term, Translator};
use crate::column::time::SECOND_NS;
use crate::column::{Address, Builder, Type, Value};
use crate::error::Result;
use crate::query::plan::{Expr, Function};

/// Places in a string beyond this are all past its end, and three times it still fits Flink's 32 bits.
const FAR: i64 = 1 << 28;

/// A value as weirq's JSON has it.
pub fn shown(x: &str, kind: Type) -> String {
    match kind {
        Type::Time => format!(
            "CONCAT(FROM_UNIXTIME({}, 'yyyy-MM-dd''T''HH:mm:ss'), \
             REGEXP_REPLACE('.' || LPAD(CAST({} AS STRING), 9, '0'), '[.]?(000)+$', ''), 'Z')",
            floor_divide(x, SECOND_NS),
            modulo(x, SECOND_NS)
        ),
        Type::Interval => format!("(CAST({x} AS DOUBLE) / {SECOND_NS})"),
        Type::Address => format!("SPLIT_INDEX({x}, ' ', 1)"),
        Type::Bytes => format!("REPLACE({x}, ' ', '')"),
        Type::Bool | Type::Int | Type::Float | Type::Text => x.into(),
    }
}

pub fn shown_form(kind: Type) -> Form {
    match kind {
        Type::Time | Type::Address | Type::Bytes => Form::Text,
        Type::Interval => Form::Float,
        _ => Form::of(kind),
    }
}

impl Translator {
    pub fn text(
        &mut self,
        function: &Function,
        arguments: &[Expr],
        terms: &[Term],
    ) -> Result<Term> {
        use Form::{Bool, Int, Text};
        let (a, b, last) = (
            &terms[0].sql,
            &terms[terms.len() - 1].sql,
            &arguments[arguments.len() - 1],
        );
        let width = |kind: &Type| if *kind == Type::Bytes { 3 } else { 1 };
        let (takes, gives, sql) = match function {
            Function::Lower => (vec![Text], Text, format!("LOWER({a})")),
            Function::Upper => (vec![Text], Text, format!("UPPER({a})")),
            Function::Concat => (vec![Text], Text, format!("({a} || {b})")),
            Function::Length(kind) => (
                vec![Form::of(*kind)],
                Int,
                format!("CAST(CHAR_LENGTH({a}) / {} AS BIGINT)", width(kind)),
            ),
            Function::Contains => {
                self.alike(terms)?;
                return Ok(self.term(format!("(POSITION({b} IN {a}) > 0)"), Bool));
            }
            Function::Like => {
                self.alike(terms)?;
                match last {
                    Expr::Literal(Value::Bytes(pattern))
                        if self.forms.get(terms[0].form) != Form::Bytes =>
                    {
                        (
                            vec![Text],
                            Bool,
                            format!(
                                "REGEXP({a}, {})",
                                quoted(&regex(&String::from_utf8_lossy(pattern)))
                            ),
                        )
                    }
                    _ => {
                        return refuse(
                            "this LIKE",
                            "it needs text on the left and a constant on the right; try contains()",
                        );
                    }
                }
            }
            Function::Substring(kind) => {
                let Some((from, count)) = word(&arguments[1]).zip(word(last)) else {
                    return refuse(
                        "this substring()",
                        "its start and its count must be constants",
                    );
                };
                let [start, end] = [from, from.saturating_add(count.max(0))]
                    .map(|at| (at.clamp(1, FAR) - 1) * width(kind));
                (
                    vec![Form::of(*kind), Int],
                    Form::of(*kind),
                    format!("SUBSTRING({a}, {}, {})", start + 1, end - start),
                )
            }
            Function::Domain => {
                let Some(labels @ 1..=128) = word(last) else {
                    return refuse(
                        "this domain()",
                        "its number of labels must be a constant from 1 to 128",
                    );
                };
                (
                    vec![Text, Int],
                    Text,
                    format!(
                        "REGEXP_EXTRACT({a}, '(?:^|[.])((?:[^.]*[.]){{0,{}}}[^.]*)\\z', 1)",
                        labels - 1
                    ),
                )
            }
            Function::Within => match last {
                Expr::Literal(value) if let Some(network) = Address::from_cell(value.cell()) => {
                    (vec![Form::Address], Bool, within(a, network))
                }
                _ => return refuse("this <<=", "the network must be a constant"),
            },
            Function::Prefix => {
                return refuse(
                    "prefix()",
                    "Flink has no type for networks; test for one with <<=",
                );
            }
            Function::Hash => {
                return refuse("hash()", "Flink has no XXH3; flow_id can be exported");
            }
            _ => unreachable!("{function:?} is not on text"),
        };
        self.typed(terms, &takes, gives, sql)
    }
}

/// LIKE's pattern for Java, since Flink's own LIKE has no escape by default, and fails on an odd one.
fn regex(pattern: &str) -> String {
    let (mut regex, mut characters) = (String::from("(?s)^"), pattern.chars());
    while let Some(c) = characters.next() {
        regex += &match (
            c,
            if c == '\\' {
                characters.next().unwrap_or(c)
            } else {
                c
            },
        ) {
            ('%', _) => ".*".into(),
            ('_', _) => ".".into(),
            (_, c) if c.is_ascii_alphanumeric() => c.to_string(),
            (_, c) => format!("\\x{{{:x}}}", u32::from(c)),
        };
    }
    regex + "\\z"
}

/// A network's addresses are a range of their encodings.
fn within(address: &str, network: Address) -> String {
    let mut ends = Builder::default();
    match network {
        Address::Ip(net) => [net.network(), net.broadcast()].map(|ip| Address::Ip(ip.into())),
        host => [host; 2],
    }
    .into_iter()
    .for_each(|end| end.push_to(&mut ends));
    let ends = ends.finish();
    format!(
        "({address} BETWEEN '{}' AND '{}~')",
        hex(ends.cell(0), ""),
        hex(ends.cell(1), "")
    )
}
