//! The functions on text, payloads and addresses, all of which Flink holds as strings.

use super::form::{Form, hex, quoted};
use super::numbers::constant_word;
use super::refusal::{refuse, refuse_function};
use super::relation::{Term, join_sql};
use super::translator::Translator;
use crate::column::{Address, Builder, Type, Value};
use crate::error::Result;
use crate::query::plan::{Expr, Function};

/// Positions in a string are cut to this. It is past the end of any string, and still fits Flink's 32 bits when it is
/// multiplied by [`Form::CHARACTERS_PER_BYTE`].
const MAX_STRING_POSITION: i64 = 1 << 28;

/// A DNS name of 255 bytes has no more labels than this.
const MAX_LABELS: i64 = 128;

impl Translator {
    /// Translates a function on text, payloads or addresses. `terms` are the translated `arguments`.
    pub fn string_function(
        &mut self,
        function: &Function,
        arguments: &[Expr],
        terms: &[Term],
    ) -> Result<Term> {
        use Form::{Bool, Int, Text};
        let first = &terms[0].sql;
        let last = &terms[terms.len() - 1].sql;
        let last_argument = &arguments[arguments.len() - 1];
        match function {
            Function::Lower(Type::Text) => {
                self.function_term(terms, &[Text], Text, format!("LOWER({first})"))
            }
            Function::Upper(Type::Text) => {
                self.function_term(terms, &[Text], Text, format!("UPPER({first})"))
            }
            Function::Concat => {
                self.unify_forms(terms)?;
                Ok(Term::new(
                    format!("({})", join_sql(terms, " || ")),
                    terms[0].form,
                ))
            }
            Function::Length(kind) => {
                let width = element_width(*kind);
                let sql = format!("CAST(CHAR_LENGTH({first}) / {width} AS BIGINT)");
                self.function_term(terms, &[Form::of(*kind)], Int, sql)
            }
            Function::Contains => {
                self.unify_forms(terms)?;
                Ok(self.term(format!("(POSITION({last} IN {first}) > 0)"), Bool))
            }
            Function::Like(_) => self.like(terms, last_argument),
            Function::Substring(kind) => {
                let sql = substring(first, *kind, &arguments[1], last_argument)?;
                let form = Form::of(*kind);
                self.function_term(terms, &[form, Int], form, sql)
            }
            Function::Domain => {
                let sql = domain(first, last_argument)?;
                self.function_term(terms, &[Text, Int], Text, sql)
            }
            Function::Within => {
                let sql = within(first, constant_network(last_argument)?);
                self.function_term(terms, &[Form::Address], Bool, sql)
            }
            Function::InNetworks(set) => {
                let tests: Vec<String> = set
                    .members()
                    .iter()
                    .map(|&member| within(first, member))
                    .collect();
                self.function_term(
                    terms,
                    &[Form::Address],
                    Bool,
                    format!("({})", tests.join(" OR ")),
                )
            }
            Function::Prefix => refuse(
                "prefix()",
                "Flink has no type for networks; test for one with <<=",
            ),
            Function::Hash => refuse("hash()", "Flink has no XXH3; flow_id can be exported"),
            _ => refuse_function(function),
        }
    }

    /// LIKE as a regular expression. Flink's own LIKE has no escape character by default, and fails on an odd escape.
    fn like(&mut self, terms: &[Term], pattern: &Expr) -> Result<Term> {
        self.unify_forms(terms)?;
        let text = &terms[0];
        if let Expr::Literal(Value::Bytes(pattern)) = pattern
            && self.forms.form_of(text.form) != Form::Bytes
        {
            let regex = like_regex(&String::from_utf8_lossy(pattern));
            let sql = format!("REGEXP({}, {})", text.sql, quoted(&regex));
            return self.function_term(terms, &[Form::Text], Form::Bool, sql);
        }
        refuse(
            "this LIKE",
            "it needs text on the left and a constant on the right; try contains()",
        )
    }
}

/// How many characters of Flink's string stand for one character of text, or one byte of a payload.
fn element_width(kind: Type) -> i64 {
    if kind == Type::Bytes {
        Form::CHARACTERS_PER_BYTE
    } else {
        1
    }
}

/// SQL for `count` elements of a value from `start`, which counts from 1. A start below 1 uses up some of the count.
fn substring(value: &str, kind: Type, start: &Expr, count: &Expr) -> Result<String> {
    let (Some(start), Some(count)) = (constant_word(start), constant_word(count)) else {
        return refuse(
            "this substring()",
            "its start and its count must be constants",
        );
    };
    let offset = |position: i64| (position.clamp(1, MAX_STRING_POSITION) - 1) * element_width(kind);
    let start_offset = offset(start);
    let end_offset = offset(start.saturating_add(count.max(0)));
    Ok(format!(
        "SUBSTRING({value}, {}, {})",
        start_offset + 1,
        end_offset - start_offset
    ))
}

/// SQL for the last `labels` labels of a DNS name.
fn domain(name: &str, labels: &Expr) -> Result<String> {
    let Some(labels @ 1..=MAX_LABELS) = constant_word(labels) else {
        return refuse(
            "this domain()",
            "its number of labels must be a constant from 1 to 128",
        );
    };
    let max_dots = labels - 1;
    Ok(format!(
        "REGEXP_EXTRACT({name}, '(?:^|[.])((?:[^.]*[.]){{0,{max_dots}}}[^.]*)\\z', 1)"
    ))
}

/// The Java regular expression that matches what a LIKE pattern does.
fn like_regex(pattern: &str) -> String {
    // `(?s)` lets a dot match a line break.
    let mut regex = String::from("(?s)^");
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '%' => regex += ".*",
            '_' => regex += ".",
            // A backslash at the very end stands for itself.
            '\\' => regex += &regex_literal(characters.next().unwrap_or('\\')),
            _ => regex += &regex_literal(character),
        }
    }
    regex + "\\z"
}

/// A regular expression that matches only this character.
fn regex_literal(character: char) -> String {
    if character.is_ascii_alphanumeric() {
        character.to_string()
    } else {
        format!("\\x{{{:x}}}", u32::from(character))
    }
}

fn constant_network(expr: &Expr) -> Result<Address> {
    match expr {
        Expr::Literal(value) if let Some(network) = Address::from_cell(value.cell()) => Ok(network),
        _ => refuse("this <<=", "the network must be a constant"),
    }
}

/// SQL for whether an address is in a network. A network's addresses are a range of their encodings.
fn within(address: &str, network: Address) -> String {
    let mut ends = Builder::default();
    if let Address::Ip(network) = network {
        Address::Ip(network.network().into()).push_to(&mut ends);
        Address::Ip(network.broadcast().into()).push_to(&mut ends);
    } else {
        network.push_to(&mut ends);
        network.push_to(&mut ends);
    }
    let ends = ends.finish();
    let lowest = hex(ends.cell(0), "");
    let highest = hex(ends.cell(1), "");
    // An address goes on after its encoding with a space, which sorts before the tilde.
    format!("({address} BETWEEN '{lowest}' AND '{highest}~')")
}
