//! Random expressions, each with its SQL and its meaning. A type is named by a column that has it.

use std::cmp::Ordering;
use std::rc::Rc;

use crate::dice::Dice;
use crate::row::Value::{self, Address, Bool, Int, Null, Text};
use crate::row::{A, B, F, H, NAMES, Row, S};

/// `None` is NULL.
type Meaning = fn(&[Value]) -> Option<Value>;

/// Its operands are `$a`, `$f`, `$s` or `$h` by type, `$_` for the form's own type, and `$?` for any one type.
type Form = (&'static str, Meaning);

const ANY: &[Form] = &[
    ("CASE WHEN $f THEN $_ ELSE $_ END", |v| {
        Some(v[if v[0] == Bool(true) { 1 } else { 2 }].clone())
    }),
    ("CASE $a WHEN 1 THEN $_ WHEN 2 THEN $_ END", |v| {
        Some(v[v[0].int().filter(|n| (1..=2).contains(n))? as usize].clone())
    }),
    ("coalesce($_, $_)", |v| {
        v.iter().find_map(Value::known).cloned()
    }),
    ("nullif($_, $_)", |v| (v[0] != v[1]).then(|| v[0].clone())),
    ("least($_, $_)", |v| {
        v.iter().filter_map(Value::known).min().cloned()
    }),
    ("greatest($_, $_)", |v| {
        v.iter().filter_map(Value::known).max().cloned()
    }),
];

const INTEGERS: &[Form] = &[
    ("$a + $a", |v| Some(Int(v[0].int()? + v[1].int()?))),
    ("$a - $a", |v| Some(Int(v[0].int()? - v[1].int()?))),
    ("$a * ($a % 10)", |v| {
        Some(Int(v[0].int()? * (v[1].int()? % 10)))
    }),
    ("$a / $a", |v| v[0].int()?.checked_div(v[1].int()?).map(Int)),
    ("$a % $a", |v| v[0].int()?.checked_rem(v[1].int()?).map(Int)),
    ("$a & $a", |v| Some(Int(v[0].int()? & v[1].int()?))),
    ("$a | $a", |v| Some(Int(v[0].int()? | v[1].int()?))),
    ("$a ^ $a", |v| Some(Int(v[0].int()? ^ v[1].int()?))),
    ("$a # $a", |v| Some(Int(v[0].int()? ^ v[1].int()?))),
    ("- $a", |v| Some(Int(-v[0].int()?))),
    ("abs($a)", |v| Some(Int(v[0].int()?.abs()))),
    ("length($s)", |v| Some(Int(v[0].text()?.len() as i64))),
    ("CAST($f AS BIGINT)", |v| Some(Int(v[0].flag()?.into()))),
    ("CAST(round($a / 4.0) AS BIGINT)", |v| {
        Some(Int((v[0].int()? as f64 / 4.0).round() as i64))
    }),
];

const FLAGS: &[Form] = &[
    ("$? = $?", |v| {
        order(&v[0], &v[1]).map(|order| Bool(order.is_eq()))
    }),
    ("$? <> $?", |v| {
        order(&v[0], &v[1]).map(|order| Bool(order.is_ne()))
    }),
    ("$? < $?", |v| {
        order(&v[0], &v[1]).map(|order| Bool(order.is_lt()))
    }),
    ("$? >= $?", |v| {
        order(&v[0], &v[1]).map(|order| Bool(order.is_ge()))
    }),
    ("$f AND $f", |v| and(v[0].flag(), v[1].flag()).map(Bool)),
    ("$f OR $f", |v| {
        not(and(not(v[0].flag()), not(v[1].flag()))).map(Bool)
    }),
    ("NOT $f", |v| not(v[0].flag()).map(Bool)),
    ("$? IS NULL", |v| Some(Bool(v[0] == Null))),
    ("$f IS NOT FALSE", |v| Some(Bool(v[0] != Bool(false)))),
    ("$? IS DISTINCT FROM $?", |v| Some(Bool(v[0] != v[1]))),
    ("$a IN (1, 2, 80)", |v| {
        Some(Bool([1, 2, 80].contains(&v[0].int()?)))
    }),
    ("$? NOT IN ($?, $?)", |v| {
        and(
            order(&v[0], &v[1]).map(Ordering::is_ne),
            order(&v[0], &v[2]).map(Ordering::is_ne),
        )
        .map(Bool)
    }),
    ("$? BETWEEN $? AND $?", |v| {
        and(
            order(&v[0], &v[1]).map(Ordering::is_ge),
            order(&v[0], &v[2]).map(Ordering::is_le),
        )
        .map(Bool)
    }),
    ("$s LIKE '1%'", |v| {
        Some(Bool(v[0].text()?.starts_with('1')))
    }),
    ("$s NOT LIKE '_'", |v| Some(Bool(v[0].text()?.len() != 1))),
    ("contains($s, $s)", |v| {
        Some(Bool(v[0].text()?.contains(&v[1].text()?)))
    }),
    ("$h <<= '10.0.0.0/8'", |v| {
        Some(Bool(v[0].text()?.starts_with("10.")))
    }),
];

const TEXTS: &[Form] = &[
    ("CAST($? AS TEXT)", |v| v[0].text().map(Text)),
    ("upper($s)", |v| Some(Text(v[0].text()?.to_uppercase()))),
    ("substring($s, 2, 3)", |v| {
        Some(Text(v[0].text()?.chars().skip(1).take(3).collect()))
    }),
];

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    Some(a.known()?.cmp(b.known()?))
}

fn not(flag: Option<bool>) -> Option<bool> {
    flag.map(|flag| !flag)
}

fn and(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(false) || b == Some(false) {
        Some(false)
    } else {
        a.and(b)
    }
}

#[derive(Clone)]
pub struct Expr {
    pub sql: String,
    node: Rc<Node>,
}

enum Node {
    Literal(Value),
    Column(usize),
    Apply(Meaning, Vec<Expr>),
}

impl Expr {
    /// It reads rows that hold the columns of each of `tables` in turn.
    pub fn random(dice: &mut Dice, kind: usize, depth: usize, tables: &[&str]) -> Self {
        if depth == 0 || dice.one_in(4) {
            return if dice.one_in(5) {
                Self::literal(dice, kind)
            } else {
                Self::column(dice, kind, tables)
            };
        }
        let forms = match kind {
            A | B => INTEGERS,
            F => FLAGS,
            S => TEXTS,
            _ => &[],
        };
        let (form, shared) = (
            dice.pick(&[ANY, forms].concat()),
            dice.pick(&[A, A, F, S, H]),
        );
        let operand = |rest: &str| {
            let kind = match &rest[..1] {
                "_" => kind,
                "?" => shared,
                name => NAMES.iter().position(|known| *known == name).unwrap(),
            };
            Self::random(dice, kind, depth - 1, tables)
        };
        Self::apply(form, form.0.split('$').skip(1).map(operand).collect())
    }

    fn apply((text, meaning): Form, operands: Vec<Self>) -> Self {
        let mut pieces = text.split('$');
        let opening = pieces.next().unwrap();
        let rest = String::from_iter(
            operands
                .iter()
                .zip(pieces)
                .map(|(operand, rest)| operand.sql.clone() + &rest[1..]),
        );
        Self {
            sql: format!("({opening}{rest})"),
            node: Node::Apply(meaning, operands).into(),
        }
    }

    fn column(dice: &mut Dice, kind: usize, tables: &[&str]) -> Self {
        let (table, column) = (
            dice.below(tables.len()),
            if kind <= B { dice.pick(&[A, B]) } else { kind },
        );
        let sql = format!("{}.{}", tables[table], NAMES[column]);
        Self {
            sql,
            node: Node::Column(table * NAMES.len() + column).into(),
        }
    }

    fn literal(dice: &mut Dice, kind: usize) -> Self {
        let (name, value) = match kind {
            A | B => ("BIGINT", Int(dice.pick(&[-3, 0, 1, 2, 90]))),
            F => ("BOOLEAN", Bool(dice.one_in(2))),
            S => ("TEXT", Text(dice.pick(&["", "1", "10.0.0.2"]).into())),
            _ => (
                "INET",
                Address(dice.pick(&["10.0.0.2", "fe80::1"]).parse().unwrap()),
            ),
        };
        let value = if dice.one_in(4) { Null } else { value };
        let text = value
            .text()
            .map_or("NULL".into(), |text| format!("'{text}'"));
        Self {
            sql: format!("CAST({text} AS {name})"),
            node: Node::Literal(value).into(),
        }
    }

    /// The columns after the times. Integers are kept small, so that nothing overflows and keys repeat.
    pub fn items(dice: &mut Dice, tables: &[&str]) -> Vec<Self> {
        let item = |kind| {
            let depth = dice.below(3);
            let item = Self::random(dice, kind, depth, tables);
            match kind {
                A => Self::apply(("$a % 1000", |v| Some(Int(v[0].int()? % 1000))), vec![item]),
                B => Self::apply(("$a % 5", |v| Some(Int(v[0].int()? % 5))), vec![item]),
                _ => item,
            }
        };
        (A..=H).map(item).collect()
    }

    pub fn eval(&self, values: &[Value]) -> Value {
        match &*self.node {
            Node::Literal(value) => value.clone(),
            Node::Column(at) => values[*at].clone(),
            Node::Apply(meaning, operands) => meaning(&Vec::from_iter(
                operands.iter().map(|operand| operand.eval(values)),
            ))
            .unwrap_or(Null),
        }
    }
}

/// A condition that is more often left out than not.
pub struct Test(Option<Expr>);

impl Test {
    pub fn random(dice: &mut Dice, tables: &[&str]) -> Self {
        Self(dice.one_in(3).then(|| Expr::random(dice, F, 2, tables)))
    }

    /// One that a join can't take for a key, which would change the order of its rows.
    pub fn residual(dice: &mut Dice) -> Self {
        let is_true: Form = ("$f IS TRUE", |v| Some(Bool(v[0] == Bool(true))));
        let tables = ["l", "r"];
        Self(
            Self::random(dice, &tables)
                .0
                .map(|test| Expr::apply(is_true, vec![test])),
        )
    }

    pub fn sql(&self, before: &str, after: &str) -> String {
        self.0.as_ref().map_or(String::new(), |test| {
            format!(" {before} {}{after}", test.sql)
        })
    }

    pub fn passes(&self, values: &[Value]) -> bool {
        self.0
            .as_ref()
            .is_none_or(|test| test.eval(values) == Bool(true))
    }

    pub fn keep(&self, rows: &[Row]) -> Vec<Row> {
        rows.iter()
            .filter(|row| self.passes(&row.values))
            .cloned()
            .collect()
    }
}
