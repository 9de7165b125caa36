//! Reads a literal in the light of the value that it is compared with, and warns of one that can never match.
//!
//! The literal is brought to the column's own spelling, so this costs nothing for each row.

use super::binder::Binder;
use super::number_names::{examples, number_named, range_of};
use super::scalar::scalar;
use crate::catalog::ValueSet;
use crate::column::{Type, Value, word_to_float};
use crate::query::plan::{Comparison, Expr, Function, StringFunction};
use crate::query::sql::byte_literals::{has_foreign_escape, unescape, unescape_pattern};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::types::Typed;

const MAC_BYTES: usize = 6;

const TLS_VERSIONS: [&str; 5] = ["SSL 3.0", "TLS 1.0", "TLS 1.1", "TLS 1.2", "TLS 1.3"];

/// How a literal is compared with a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    /// With the value on the left.
    Compared(Comparison),
    /// As some part of it.
    Part,
    /// As its end.
    Suffix,
    /// As a pattern of LIKE.
    Pattern,
}

impl Usage {
    pub const EQUAL: Self = Self::Compared(Comparison::Eq);

    fn is_equality(self) -> bool {
        matches!(self, Self::Compared(Comparison::Eq | Comparison::Ne))
    }

    fn is_ordering(self) -> bool {
        matches!(self, Self::Compared(_)) && !self.is_equality()
    }
}

/// The value in the spelling that [`Binder::read_literal`] gives to literals.
pub fn in_usual_spelling(value: Typed, usage: Usage) -> SqlResult<Typed> {
    if value.values != ValueSet::NameAsSent || usage.is_ordering() {
        return Ok(value);
    }
    let mut name = scalar("lower", vec![value])?;
    if usage != Usage::Part {
        name = scalar("rtrim", vec![name, Typed::bytes(b".", Type::Text)])?;
    }
    Ok(name.with_values(ValueSet::Name))
}

impl Binder<'_> {
    /// What `other` means beside `value`. Anything but a literal means itself.
    pub(super) fn read_literal(
        &mut self,
        value: &Typed,
        other: Typed,
        usage: Usage,
    ) -> SqlResult<Typed> {
        if value.is_literal() || !other.is_literal() {
            return Ok(other);
        }
        if other.kind.is_none() {
            self.never_matches(
                "nothing equals NULL or differs from it",
                "write IS NULL or IS NOT NULL",
            );
            return Ok(other);
        }
        let literal = match (value.kind, other.literal_text()) {
            (Some(Type::Text), Some(text)) if !usage.is_ordering() => {
                let text = self.respell(value.values, text, usage);
                Typed::bytes(text.as_bytes(), Type::Text)
            }
            (Some(Type::Bytes), Some(text)) => self.read_bytes(text.as_bytes(), usage),
            (Some(Type::Int), Some(text)) if text.trim().parse::<i64>().is_err() => {
                read_number_name(value.values, text)?.unwrap_or(other)
            }
            _ => other,
        };
        if let Usage::Compared(comparison) = usage {
            self.check_number(value, &literal, comparison);
        }
        if usage.is_equality() {
            self.check_length(value, &literal);
        }
        Ok(literal)
    }

    pub(super) fn never_matches(&mut self, reason: &str, hint: &str) {
        let message = format!("this can never match: {reason}");
        self.warnings.push(Diagnostic::new(message).hint(hint));
    }

    fn respell(&mut self, set: ValueSet, text: &str, usage: Usage) -> String {
        match set {
            ValueSet::Mac => self.respell_mac(text, usage),
            ValueSet::Name => self.respell_name(text, usage),
            ValueSet::Words(words) if usage.is_equality() => self.respell_word(text, words),
            ValueSet::Words(_) => text.to_lowercase(),
            ValueSet::TlsVersion if usage.is_equality() && !text.starts_with("0x") => {
                self.respell_word(&tls_version(text), &TLS_VERSIONS)
            }
            ValueSet::UpperCase
                if text.contains(|c: char| c.is_ascii_lowercase()) && !text.starts_with("0x") =>
            {
                let hint = format!("write '{}'", text.to_ascii_uppercase());
                self.warnings
                    .push(Diagnostic::new("this column is in upper case as a rule").hint(hint));
                text.into()
            }
            _ => text.into(),
        }
    }

    fn respell_mac(&mut self, text: &str, usage: Usage) -> String {
        if let Some(mac) = parse_mac(text.trim()) {
            return mac;
        }
        let spelled = text.to_ascii_lowercase().replace('-', ":");
        let is_allowed = |c: char| {
            c.is_ascii_hexdigit() || c == ':' || (usage == Usage::Pattern && "%_".contains(c))
        };
        if usage.is_equality() || !spelled.chars().all(is_allowed) {
            self.never_matches(
                &format!("'{text}' is no MAC address"),
                "write all six bytes, or the first few as in LIKE '00:1b:21:%'",
            );
        }
        spelled
    }

    fn respell_name(&mut self, text: &str, usage: Usage) -> String {
        let mut name = text.to_ascii_lowercase();
        // A dot after a wildcard or by itself is no name's end, and asks about dots.
        let ends_with_root = match usage {
            Usage::Compared(_) => true,
            Usage::Part => false,
            Usage::Suffix | Usage::Pattern => name.len() > 1 && !name.ends_with("%."),
        };
        if ends_with_root && name.ends_with('.') {
            name.pop();
        }
        if !name.is_ascii() {
            self.never_matches(
                "names are sent in ASCII",
                "write its form that starts with xn--",
            );
        } else if name.contains("://") {
            self.never_matches(
                "this column holds a name, and not a URL",
                "write the name alone",
            );
        } else if name.starts_with("*.") && name.len() > 2
            || (usage.is_equality() && name.contains('%'))
        {
            let hint = "for every name under a domain, write LIKE '%.example.com'";
            self.warnings
                .push(Diagnostic::new("the wildcard in this name matches only itself").hint(hint));
        }
        name
    }

    /// The one of `words` that differs from `text` only in letter case and in what parts its words.
    fn respell_word(&mut self, text: &str, words: &[&str]) -> String {
        let essence = |word: &str| word.replace([' ', '-', '_'], "").to_ascii_lowercase();
        if let Some(word) = words.iter().find(|word| essence(word) == essence(text)) {
            return (*word).into();
        }
        let hint = format!("its values are '{}'", words.join("', '"));
        self.never_matches(&format!("this column is never '{text}'"), &hint);
        text.into()
    }

    fn read_bytes(&mut self, text: &[u8], usage: Usage) -> Typed {
        if has_foreign_escape(text) {
            let hint =
                r"write each byte as \x and two digits, as in '\x0d\x0a'; E'\r\n' also works";
            self.warnings
                .push(Diagnostic::new("a backslash in this literal escapes nothing").hint(hint));
        }
        let bytes = if usage == Usage::Pattern {
            unescape_pattern(text)
        } else {
            unescape(text)
        };
        Typed::bytes(&bytes, Type::Bytes)
    }

    /// Warns if no integer that `value` can have compares so with `literal`.
    fn check_number(&mut self, value: &Typed, literal: &Typed, comparison: Comparison) {
        let Some(number) = literal.constant_word(Type::Float).map(word_to_float) else {
            return;
        };
        if value.kind != Some(Type::Int) {
            return;
        }
        if Usage::Compared(comparison).is_equality() && number.fract() != 0.0 {
            let hint = "dividing two integers gives an integer; divide by 2.0 for a fraction";
            return self.never_matches("an integer has no fraction", hint);
        }
        let Some(range) = range_of(value.values) else {
            return;
        };
        let (min, max) = (*range.start() as f64, *range.end() as f64);
        let can_match = match comparison {
            Comparison::Eq | Comparison::Ne => (min..=max).contains(&number),
            Comparison::Lt => min < number,
            Comparison::Le => min <= number,
            Comparison::Gt => max > number,
            Comparison::Ge => max >= number,
        };
        if !can_match {
            self.never_matches(
                &format!("this column is from {min} to {max}"),
                "check the number",
            );
        }
    }

    /// Warns if `value` is some bytes of a string, and `literal` is longer, as it is when it gives them in hexadecimal.
    fn check_length(&mut self, value: &Typed, literal: &Typed) {
        if let Expr::Apply(
            Function::Substring(Type::Bytes)
            | Function::String(StringFunction::Left | StringFunction::Right, Type::Bytes),
            arguments,
        ) = &value.expr
            && let Some(Expr::Literal(Value::Word(count @ 0..))) = arguments.last()
            && let Expr::Literal(Value::Bytes(bytes)) = &literal.expr
            && bytes.len() as i64 > *count
        {
            let reason = format!("{count} bytes are compared with {}", bytes.len());
            self.never_matches(&reason, r"bytes in hexadecimal look like '\x1603'");
        }
    }
}

/// The number that a name stands for. `None` if the numbers of this set have no names.
fn read_number_name(set: ValueSet, name: &str) -> SqlResult<Option<Typed>> {
    let Some((what, examples)) = examples(set) else {
        return Ok(None);
    };
    match number_named(set, name) {
        Some(number) => Ok(Some(Typed::word(number, Type::Int))),
        None => Err(Diagnostic::new(format!("no {what} is known as '{name}'"))
            .hint(format!("write its number, or a name such as {examples}"))),
    }
}

/// Our spelling of `AA-BB-CC-DD-EE-FF`, `aabb.ccdd.eeff`, `aabbccddeeff` or `a:b:c:d:e:f`.
fn parse_mac(text: &str) -> Option<String> {
    let groups: Vec<&str> = text.split([':', '-', '.', ' ']).collect();
    let group_digits = 2 * MAC_BYTES / groups.len();
    let mut digits = String::new();
    for group in &groups {
        // Only the groups of one byte are written without their leading zero.
        let min_digits = if groups.len() == MAC_BYTES {
            1
        } else {
            group_digits
        };
        if group.len() < min_digits || !group.chars().all(|c| c.is_ascii_hexdigit()) {
            return None;
        }
        digits += &format!("{:0>group_digits$}", group.to_ascii_lowercase());
    }
    if digits.len() != 2 * MAC_BYTES {
        return None;
    }
    let pairs: Vec<&str> = (0..MAC_BYTES)
        .map(|byte| &digits[2 * byte..2 * byte + 2])
        .collect();
    Some(pairs.join(":"))
}

/// Brings `TLSv1.2`, `TLSv1`, `SSLv3` and `1.2` near enough to one of [`TLS_VERSIONS`].
fn tls_version(text: &str) -> String {
    let mut version = text.to_ascii_uppercase().replace('V', " ");
    if version.starts_with(|c: char| c.is_ascii_digit()) {
        version.insert_str(0, "TLS ");
    }
    if !version.contains('.') {
        version += ".0";
    }
    let is_known = TLS_VERSIONS
        .iter()
        .any(|known| known.replace(' ', "") == version.replace([' ', '-', '_'], ""));
    if is_known { version } else { text.into() }
}
