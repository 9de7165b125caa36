//! Binds `~` and the functions of regular expressions. The pattern must be a constant, and is compiled once.

use regex::bytes::RegexBuilder;

use super::binder::Binder;
use super::functions::wrong_call;
use crate::catalog::ValueSet;
use crate::column::Type;
use crate::query::plan::{Function, Pattern, RegexpFunction};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::types::Typed;

/// The largest compiled pattern. Its size bounds the time for each byte that is searched.
const MAX_COMPILED_MIB: usize = 2;

pub fn is_regexp_function(name: &str) -> bool {
    matches!(name, "regexp_matches" | "regexp_extract" | "regexp_replace")
}

/// Checks and applies a function for which [`is_regexp_function`].
pub fn regexp_function(name: &str, arguments: &[Typed]) -> SqlResult<Typed> {
    let constant = |argument: &Typed| {
        argument
            .literal_text()
            .map(String::from)
            .ok_or_else(|| wrong_call(name))
    };
    let [string, pattern, rest @ ..] = arguments else {
        return Err(wrong_call(name));
    };
    let (third, options) = match (name, rest) {
        (_, []) => (None, String::new()),
        ("regexp_matches", [options]) => (None, constant(options)?),
        ("regexp_extract" | "regexp_replace", [third]) => (Some(third), String::new()),
        ("regexp_extract" | "regexp_replace", [third, options]) => {
            (Some(third), constant(options)?)
        }
        _ => return Err(wrong_call(name)),
    };
    let is_global = name == "regexp_replace" && options.contains('g');
    let options = if is_global {
        options.replace('g', "")
    } else {
        options
    };
    let pattern = compile(string, pattern, &options)?;

    let groups = pattern.0.captures_len();
    let function = match (name, third) {
        ("regexp_matches", _) => RegexpFunction::Matches,
        ("regexp_extract", None) => RegexpFunction::Extract(0),
        ("regexp_extract", Some(group)) => {
            let group = group
                .constant_word(Type::Int)
                .ok_or_else(|| wrong_call(name))?;
            RegexpFunction::Extract(check_group(group, groups)?)
        }
        (_, Some(replacement)) => RegexpFunction::Replace {
            replacement: translate_replacement(&constant(replacement)?, groups)?,
            is_global,
        },
        (_, None) => return Err(wrong_call(name)),
    };
    apply(function, pattern, string)
}

impl Binder<'_> {
    /// `string ~ pattern`, or `~*`. As in PostgreSQL, a dot also matches the end of a line.
    pub(super) fn search(
        &mut self,
        string: &Typed,
        pattern: &Typed,
        ignores_case: bool,
    ) -> SqlResult<Typed> {
        let is_lower_case = matches!(
            string.values,
            ValueSet::Name | ValueSet::Mac | ValueSet::Words(_)
        );
        if is_lower_case
            && !ignores_case
            && pattern.literal_text().is_some_and(has_upper_case_letter)
        {
            let diagnostic =
                Diagnostic::new("this column is in lower case, and the pattern is not");
            self.warnings
                .push(diagnostic.hint("write it in lower case, or use ~*, which ignores case"));
        }
        let pattern = compile(string, pattern, if ignores_case { "si" } else { "s" })?;
        apply(RegexpFunction::Matches, pattern, string)
    }
}

/// Whether a capital letter stands for itself. One in a class, after a backslash or after flags may not.
fn has_upper_case_letter(pattern: &str) -> bool {
    let plain = pattern.split(['[', '{']).next().unwrap_or(pattern);
    let mut pairs = std::iter::once(' ').chain(plain.chars()).zip(plain.chars());
    !pattern.contains("(?") && pairs.any(|(before, c)| c.is_ascii_uppercase() && before != '\\')
}

fn string_type(string: &Typed) -> Type {
    if string.kind == Some(Type::Bytes) {
        Type::Bytes
    } else {
        Type::Text
    }
}

fn apply(function: RegexpFunction, pattern: Pattern, string: &Typed) -> SqlResult<Typed> {
    let result = if function == RegexpFunction::Matches {
        Type::Bool
    } else {
        Type::Text
    };
    let string = string.clone().coerce(string_type(string))?;
    Ok(Typed::apply(
        Function::Regexp(function, pattern),
        [string],
        result,
    ))
}

/// `options` are DuckDB's letters.
fn compile(string: &Typed, pattern: &Typed, options: &str) -> SqlResult<Pattern> {
    let Some(text) = pattern.literal_text() else {
        return Err(
            Diagnostic::new("a regular expression must be constant text")
                .hint("to look for another column's value, use contains(x, y)"),
        );
    };
    let mut text = text.to_owned();
    // In BYTEA a dot is one byte, and so is `\xff`.
    let mut flags = String::from(if string_type(string) == Type::Bytes {
        "(?-u)"
    } else {
        ""
    });
    for option in options.chars() {
        match option {
            'i' => flags += "(?i)",
            'c' => flags += "(?-i)",
            's' => flags += "(?s)",
            'm' | 'n' | 'p' => flags += "(?-s)",
            'l' => text = regex::escape(&text),
            _ => {
                return Err(Diagnostic::new(format!("there is no option '{option}' here")).hint(
                    "i ignores case, s lets a dot match the end of a line, and in regexp_replace g replaces every match",
                ));
            }
        }
    }
    match RegexBuilder::new(&(flags + &text))
        .size_limit(MAX_COMPILED_MIB << 20)
        .build()
    {
        Ok(regex) => Ok(Pattern(regex)),
        Err(regex::Error::Syntax(report)) => {
            // The report draws the pattern, and gives the reason on its last line.
            let reason = report.rsplit("error: ").next().unwrap_or(&report);
            Err(
                Diagnostic::new(format!("the regular expression is wrong: {reason}"))
                    .hint("the syntax is that of RE2, in which .* is any text and \\. is a dot"),
            )
        }
        Err(_) => {
            let message =
                format!("the regular expression compiles to more than {MAX_COMPILED_MIB} MiB");
            Err(Diagnostic::new(message).hint("use smaller counts, and [a-z0-9_] in place of \\w"))
        }
    }
}

/// `groups` counts the whole match too.
fn check_group(group: i64, groups: usize) -> SqlResult<usize> {
    match usize::try_from(group) {
        Ok(group) if group < groups => Ok(group),
        _ => Err(
            Diagnostic::new(format!("the regular expression has no group {group}"))
                .hint("0 is the whole match, and 1 is what the first parentheses match"),
        ),
    }
}

/// From SQL's `\1` to the regex crate's `${1}`.
fn translate_replacement(replacement: &str, groups: usize) -> SqlResult<Vec<u8>> {
    let mut translated = String::new();
    let mut characters = replacement.chars();
    while let Some(character) = characters.next() {
        match character {
            '$' => translated += "$$",
            '\\' => match characters.next() {
                Some('\\') => translated.push('\\'),
                Some(digit) if let Some(group) = digit.to_digit(10) => {
                    translated += &format!("${{{}}}", check_group(group.into(), groups)?);
                }
                _ => {
                    return Err(Diagnostic::new(
                        "in a replacement, a backslash must come before a digit or a backslash",
                    )
                    .hint("\\1 is what the first parentheses match"));
                }
            },
            _ => translated.push(character),
        }
    }
    Ok(translated.into())
}
