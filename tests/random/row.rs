//! Values and rows. Every relation has the same columns, so that any operator can read any other.

use std::net::IpAddr;

pub const MS: i64 = 1_000_000;

/// Two times, two integers, a flag, text and an address. In a window, the times are its edges.
pub const NAMES: [&str; 7] = ["t", "e", "a", "b", "f", "s", "h"];
pub const T: usize = 0;
pub const E: usize = 1;
pub const A: usize = 2;
pub const B: usize = 3;
pub const F: usize = 4;
pub const S: usize = 5;
pub const H: usize = 6;

/// NULL sorts last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Int(i64),
    Bool(bool),
    Text(String),
    Address(IpAddr),
    Null,
}

impl Value {
    pub fn known(&self) -> Option<&Self> {
        Some(self).filter(|value| **value != Self::Null)
    }

    pub fn int(&self) -> Option<i64> {
        if let Self::Int(value) = self {
            Some(*value)
        } else {
            None
        }
    }

    pub fn flag(&self) -> Option<bool> {
        if let Self::Bool(value) = self {
            Some(*value)
        } else {
            None
        }
    }

    pub fn text(&self) -> Option<String> {
        match self {
            Self::Int(value) => Some(value.to_string()),
            Self::Bool(value) => Some(value.to_string()),
            Self::Text(value) => Some(value.clone()),
            Self::Address(value) => Some(value.to_string()),
            Self::Null => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Row {
    pub values: Vec<Value>,
    /// The packet's place in the merged input.
    pub number: usize,
    /// The instant after which the row is due, such as its window's last. A late packet has none.
    pub due: Option<i64>,
    /// What `first` and `last` go by.
    pub time: i64,
}

impl Row {
    /// A row that no single packet stands behind.
    pub fn made(values: Vec<Value>, due: i64) -> Self {
        Self {
            values,
            number: 0,
            due: Some(due),
            time: due,
        }
    }

    pub fn at(&self, clock: usize) -> i64 {
        self.values[clock].int().unwrap()
    }

    pub fn key(&self, columns: &[usize]) -> Vec<Value> {
        columns
            .iter()
            .map(|&column| self.values[column].clone())
            .collect()
    }
}

/// A SELECT list that gives the items the usual names.
pub fn listed(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    Vec::from_iter(
        items
            .into_iter()
            .zip(NAMES)
            .map(|(item, name)| format!("{item} AS {name}")),
    )
    .join(", ")
}

/// The columns of the input, which is always called q.
pub fn named(columns: &[usize]) -> Vec<String> {
    columns
        .iter()
        .map(|&column| format!("q.{}", NAMES[column]))
        .collect()
}

pub fn span(ns: i64) -> String {
    format!("INTERVAL '{ns} nanoseconds'")
}
