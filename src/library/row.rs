//! Rows, as a program reads them.

use std::fmt;
use std::net::IpAddr;

use crate::column::text::shown;
use crate::column::{Address, Cell, Table, Type, float_of};
use crate::query::plan::Query;

/// One row of a query. It displays as `name=value` for each column, with control characters spelled out.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    query: &'a Query,
    table: &'a Table,
    at: usize,
}

/// One value of a [`Row`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// NULL, of any type.
    Null,
    /// BOOLEAN.
    Bool(bool),
    /// BIGINT.
    Int(i64),
    /// DOUBLE.
    Float(f64),
    /// TIMESTAMP, in nanoseconds since the Unix epoch.
    Time(i64),
    /// INTERVAL, in nanoseconds.
    Interval(i64),
    /// An INET that is one address.
    Address(IpAddr),
    /// An INET that is a network, with its prefix length.
    Network(IpAddr, u8),
    /// An INET that is a text trace's host number.
    Host(u32),
    /// TEXT. It may come from a packet, and hold control characters.
    Text(String),
    /// BYTEA.
    Bytes(Vec<u8>),
}

impl<'a> Row<'a> {
    pub(super) fn new(query: &'a Query, table: &'a Table, at: usize) -> Self {
        Self { query, table, at }
    }

    /// The name of its query.
    pub fn query(&self) -> &'a str {
        &self.query.name
    }

    /// The value of a column, or `None` if no column has this name in any letter case.
    pub fn get(&self, column: &str) -> Option<Value> {
        let exact = self.cells().find(|(name, ..)| *name == column);
        let found = exact.or_else(|| {
            self.cells()
                .find(|(name, ..)| name.eq_ignore_ascii_case(column))
        });
        found.map(|(_, kind, cell)| value(kind, cell))
    }

    /// Each column's name and value, in order.
    pub fn columns(&self) -> impl Iterator<Item = (&'a str, Value)> + use<'a> {
        self.cells()
            .map(|(name, kind, cell)| (name, value(kind, cell)))
    }

    fn cells(self) -> impl Iterator<Item = (&'a str, Type, Cell<'a>)> {
        let columns = self.query.outputs.iter().zip(&self.table.columns);
        columns
            .map(move |(output, column)| (output.name.as_str(), output.kind, column.cell(self.at)))
    }
}

fn value(kind: Type, cell: Cell<'_>) -> Value {
    match (kind, cell) {
        (_, Cell::Null) => Value::Null,
        (Type::Address, _) => match Address::from_cell(cell) {
            Some(Address::Host(host)) => Value::Host(host),
            Some(Address::Ip(net)) if net.prefix_len() == net.max_prefix_len() => {
                Value::Address(net.addr())
            }
            Some(Address::Ip(net)) => Value::Network(net.addr(), net.prefix_len()),
            None => Value::Null,
        },
        (Type::Bool, Cell::Word(word)) => Value::Bool(word != 0),
        (Type::Float, Cell::Word(word)) => Value::Float(float_of(word)),
        (Type::Time, Cell::Word(ns)) => Value::Time(ns),
        (Type::Interval, Cell::Word(ns)) => Value::Interval(ns),
        (_, Cell::Word(word)) => Value::Int(word),
        (Type::Bytes, Cell::Bytes(bytes)) => Value::Bytes(bytes.into()),
        (_, Cell::Bytes(bytes)) => Value::Text(String::from_utf8_lossy(bytes).into_owned()),
    }
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self
            .cells()
            .map(|(name, kind, cell)| format!("{name}={}", shown(kind, cell)));
        f.write_str(&Vec::from_iter(pairs).join(" "))
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.columns()).finish()
    }
}
