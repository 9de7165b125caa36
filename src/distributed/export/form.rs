//! How values are held in Flink, and which expression has which form.
//!
//! A plan's constants are bare words and strings, so their forms are found by unification. A plan is translated
//! twice, making the same variables in the same order: first to learn the forms, and then to write them.

use std::fmt::Write;

use super::refuse;
use crate::column::text::to_string;
use crate::column::{Cell, Type, float_of};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Bool,
    /// Also times and intervals, in nanoseconds.
    Int,
    Float,
    Text,
    /// Its encoding in hex, which sorts as weirq does, then a space and its text.
    Address,
    /// Each byte in hex and a space, so that a search can only match whole bytes.
    Bytes,
}

impl Form {
    pub fn of(kind: Type) -> Self {
        match kind {
            Type::Bool => Self::Bool,
            Type::Int | Type::Time | Type::Interval => Self::Int,
            Type::Float => Self::Float,
            Type::Text => Self::Text,
            Type::Address => Self::Address,
            Type::Bytes => Self::Bytes,
        }
    }

    pub fn sql(self) -> &'static str {
        match self {
            Self::Bool => "BOOLEAN",
            Self::Int => "BIGINT",
            Self::Float => "DOUBLE",
            Self::Text | Self::Address | Self::Bytes => "STRING",
        }
    }

    /// A value of a form that Flink holds as a string.
    pub fn string(self, cell: Cell<'_>) -> String {
        match self {
            Self::Text => to_string(Type::Text, cell),
            Self::Address => format!("{} {}", hex(cell, ""), to_string(Type::Address, cell)),
            _ => hex(cell, " "),
        }
    }

    /// It is always cast, since Flink would take a small number as 32 bits, and pad strings to one length.
    pub fn literal(self, cell: Cell<'_>) -> String {
        let bare = match (self, cell) {
            (_, Cell::Null) => "NULL".into(),
            (Self::Bool, Cell::Word(word)) => {
                return if word == 0 { "FALSE" } else { "TRUE" }.into();
            }
            (Self::Int, Cell::Word(word)) => word.to_string(),
            (Self::Float, Cell::Word(word)) => format!("'{:e}'", float_of(word)),
            _ => quoted(&self.string(cell)),
        };
        format!("CAST({bare} AS {})", self.sql())
    }
}

pub fn hex(cell: Cell<'_>, gap: &str) -> String {
    let word = cell.word().unwrap_or_default().to_be_bytes();
    cell.bytes()
        .unwrap_or(&word)
        .iter()
        .fold(String::new(), |mut text, byte| {
            write!(text, "{byte:02x}{gap}").expect("a string takes any write");
            text
        })
}

/// A string constant in printable ASCII, so that none can break a line of the script.
pub fn quoted(text: &str) -> String {
    let (text, is_plain) = (text.replace('\'', "''"), |unit: u16| {
        (0x20..0x7f).contains(&unit)
    });
    if text.encode_utf16().all(is_plain) {
        return format!("'{text}'");
    }
    let escape = |unit| match unit {
        _ if is_plain(unit) && unit != u16::from(b'\\') => char::from(unit as u8).to_string(),
        _ => format!("\\{unit:04x}"),
    };
    format!("U&'{}'", String::from_iter(text.encode_utf16().map(escape)))
}

#[derive(Clone, Copy, Debug)]
pub struct Variable(usize);

#[derive(Clone, Copy)]
enum Known {
    Nothing,
    /// It holds a string, and no more is known.
    String,
    Form(Form),
    SameAs(usize),
}

#[derive(Default)]
pub struct Forms {
    known: Vec<Known>,
    made: usize,
}

impl Forms {
    /// Starts the second translation.
    pub fn rewound(self) -> Self {
        Self { made: 0, ..self }
    }

    fn make(&mut self, known: Known) -> Variable {
        self.known
            .extend((self.made == self.known.len()).then_some(known));
        self.made += 1;
        Variable(self.made - 1)
    }

    pub fn fixed(&mut self, form: Form) -> Variable {
        self.make(Known::Form(form))
    }

    pub fn of_constant(&mut self, cell: Cell<'_>) -> Variable {
        self.make(if cell.bytes().is_some() {
            Known::String
        } else {
            Known::Nothing
        })
    }

    fn root(&self, Variable(mut at): Variable) -> usize {
        while let Known::SameAs(other) = self.known[at] {
            at = other;
        }
        at
    }

    /// A value that nothing gives a form is only compared, and so any form that keeps its order will do.
    pub fn get(&self, variable: Variable) -> Form {
        match self.known[self.root(variable)] {
            Known::Form(form) => form,
            Known::String => Form::Bytes,
            _ => Form::Int,
        }
    }

    pub fn unify(&mut self, one: Variable, other: Variable) -> Result<()> {
        let [one, other] = [one, other].map(|variable| self.root(variable));
        match (self.known[one], self.known[other]) {
            _ if one == other => {}
            (Known::Form(a), Known::Form(b)) if a != b => {
                return refuse("a NULL with two types", "CAST it to one");
            }
            (Known::Form(_), _) | (_, Known::Nothing) => self.known[other] = Known::SameAs(one),
            _ => self.known[one] = Known::SameAs(other),
        }
        Ok(())
    }

    pub fn require(&mut self, variable: Variable, form: Form) -> Result<()> {
        let fixed = self.fixed(form);
        self.unify(variable, fixed)
    }
}
