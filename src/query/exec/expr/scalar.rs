//! The functions that go a row at a time: those on text and addresses, and those that look at NULLs.

use xxhash_rust::xxh3::xxh3_64;

use super::{cast, truth};
use crate::column::{Address, Builder, Cell, Column, Table, Type, word_of};
use crate::error::Result;
use crate::query::exec::LossLog;
use crate::query::plan::Function;

pub fn apply(function: &Function, arguments: &Table, loss_log: Option<&LossLog>) -> Result<Column> {
    let mut out = Builder::with_capacity(arguments.rows);
    let (mut cells, mut scratch) = (Vec::new(), Vec::new());
    for row in 0..arguments.rows {
        cells.clear();
        cells.extend(arguments.columns.iter().map(|column| column.cell(row)));
        scratch.clear();
        match with_nulls(function, &cells, &mut scratch) {
            Some(cell) => out.push(cell),
            None if cells.iter().any(|cell| cell.is_null()) => out.push(Cell::Null),
            None => strict(function, &cells, loss_log, &mut scratch, &mut out)?,
        }
    }
    Ok(out.finish())
}

/// The functions that can give a value although an argument is NULL.
fn with_nulls<'a>(
    function: &Function,
    cells: &[Cell<'a>],
    scratch: &mut Vec<u8>,
) -> Option<Cell<'a>> {
    let known = || cells.iter().copied().filter(|cell| !cell.is_null());
    Some(match function {
        Function::And | Function::Or => {
            let decisive = *function == Function::Or;
            match () {
                () if cells.contains(&truth(decisive)) => truth(decisive),
                () if cells.contains(&Cell::Null) => Cell::Null,
                () => truth(!decisive),
            }
        }
        Function::IsNull => truth(cells[0].is_null()),
        Function::Same => truth(cells[0] == cells[1]),
        Function::NullIf if cells[0] == cells[1] => Cell::Null,
        Function::NullIf => cells[0],
        Function::Least => known().min().unwrap_or(Cell::Null),
        Function::Greatest => known().max().unwrap_or(Cell::Null),
        Function::Hash => {
            cells.iter().for_each(|cell| cell.encode(scratch));
            Cell::Word((xxh3_64(scratch) >> 1) as i64)
        }
        _ => return None,
    })
}

fn strict(
    function: &Function,
    cells: &[Cell<'_>],
    loss_log: Option<&LossLog>,
    scratch: &mut Vec<u8>,
    out: &mut Builder,
) -> Result<()> {
    let bytes = |at: usize| cells[at].bytes().unwrap_or_default();
    let text = |at: usize| str::from_utf8(bytes(at)).unwrap_or_default();
    let word = |at: usize| cells[at].word().unwrap_or_default();
    let address = |at: usize| Address::from_cell(cells[at]);
    match function {
        Function::Compare(comparison) => out.push(truth(comparison.holds(cells[0].cmp(&cells[1])))),
        Function::In(values) => out.push(truth(
            values
                .binary_search_by(|value| value.cell().cmp(&cells[0]))
                .is_ok(),
        )),
        Function::Cast(from, to) => cast::cast(cells[0], *from, *to, scratch, out)?,
        Function::Lower => out.push(Cell::Bytes(text(0).to_lowercase().as_bytes())),
        Function::Upper => out.push(Cell::Bytes(text(0).to_uppercase().as_bytes())),
        Function::Length(Type::Text) => out.push(Cell::Word(text(0).chars().count() as i64)),
        Function::Length(_) => out.push(Cell::Word(bytes(0).len() as i64)),
        Function::Concat => {
            scratch.extend(bytes(0).iter().chain(bytes(1)));
            out.push(Cell::Bytes(scratch));
        }
        Function::Contains => out.push(truth(memchr::memmem::find(bytes(0), bytes(1)).is_some())),
        Function::Like => out.push(truth(like(
            bytes(0),
            bytes(1),
            str::from_utf8(bytes(0)).is_ok(),
        ))),
        Function::Substring(kind) => {
            let offset = |place: i64| {
                let before = usize::try_from(place.saturating_sub(1)).unwrap_or(0);
                let at = if *kind == Type::Text {
                    text(0).char_indices().nth(before).map(|(at, _)| at)
                } else {
                    Some(before)
                };
                at.unwrap_or(usize::MAX).min(bytes(0).len())
            };
            out.push(Cell::Bytes(
                &bytes(0)[offset(word(1))..offset(word(1).saturating_add(word(2).max(0)))],
            ));
        }
        Function::Domain => {
            let dot = usize::try_from(word(1).saturating_sub(1))
                .map(|skip| memchr::memrchr_iter(b'.', bytes(0)).nth(skip));
            out.push(dot.map_or(Cell::Null, |dot| {
                Cell::Bytes(&bytes(0)[dot.map_or(0, |dot| dot + 1)..])
            }));
        }
        Function::Within => out.push(truth(
            address(0)
                .zip(address(1))
                .is_some_and(|(inner, outer)| inner.is_within(outer)),
        )),
        Function::Prefix => match address(0).and_then(|address| address.prefix(word(1))) {
            Some(network) => network.push_to(out),
            None => out.push(Cell::Null),
        },
        Function::Kept => out.push(
            loss_log
                .map_or(Some(1.0), |loss_log| loss_log.kept(word(0), word(1)))
                .map(word_of)
                .into(),
        ),
        _ => unreachable!("{function:?} takes words"),
    }
    Ok(())
}

/// SQL's LIKE, with `\` as the escape. It backs up only to the last `%`, so it takes at most length × length steps.
fn like(text: &[u8], pattern: &[u8], is_utf8: bool) -> bool {
    let next_char = |at: usize| {
        at + 1
            + text[at + 1..]
                .iter()
                .take_while(|&&byte| is_utf8 && byte >> 6 == 2)
                .count()
    };
    let (mut t, mut p, mut retry) = (0, 0, None);
    while t < text.len() {
        match pattern[p..] {
            [b'%', ..] => (p, retry) = (p + 1, Some((t, p + 1))),
            [b'_', ..] => (t, p) = (next_char(t), p + 1),
            [b'\\', byte, ..] if byte == text[t] => (t, p) = (t + 1, p + 2),
            [byte, ..] if byte == text[t] && (byte != b'\\' || p + 1 == pattern.len()) => {
                (t, p) = (t + 1, p + 1)
            }
            _ => {
                let Some((from, after)) = retry else {
                    return false;
                };
                (t, p) = (next_char(from), after);
                retry = Some((t, p));
            }
        }
    }
    pattern[p..].iter().all(|&byte| byte == b'%')
}

#[cfg(test)]
mod tests {
    #[test]
    fn like_matches_characters_and_escapes() {
        let like =
            |text: &str, pattern: &str| super::like(text.as_bytes(), pattern.as_bytes(), true);
        assert!(
            like("www.example.com", "%.ex%e.com")
                && like("é", "_")
                && like("5%", "5\\%")
                && like("", "%%")
        );
        assert!(
            !like("example.com.", "%.com")
                && !like("é", "__")
                && !like("55", "5\\%")
                && !like("a", "")
        );
    }
}
