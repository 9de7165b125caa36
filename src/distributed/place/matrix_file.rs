//! Reads a latency matrix as people and spreadsheets save it.
//!
//! Titles, headers and names are dropped only where they can't be latencies, and what is left must be square. So a
//! wrong guess gives an error, and not another matrix.

use super::Latencies;
use super::latencies::MAX_HOSTS;
use crate::error::{Error, Result};

/// Room for titles and names beside the most hosts.
const MAX_LINES: usize = MAX_HOSTS + 100;

struct Row {
    line: usize,
    cells: Vec<String>,
}

pub fn read_matrix(text: &str) -> Result<Latencies> {
    let mut rows = split(text)?;
    let is_text = |row: &Row| !row.cells.iter().any(|cell| is_number(cell));
    let header = rows
        .drain(..rows.iter().take_while(|row| is_text(row)).count())
        .next_back();
    rows.truncate(rows.len() - rows.iter().rev().take_while(|row| is_text(row)).count());
    if rows.is_empty() {
        return Err(Error::failure(
            "there is no number in it; give one row of milliseconds for each host",
        ));
    }
    drop_labels(&mut rows, header)?;

    let mut widths = Vec::from_iter(rows.iter().map(|row| row.cells.len()));
    widths.sort_unstable();
    let width = if widths.contains(&rows.len()) {
        rows.len()
    } else {
        widths[widths.len() / 2]
    };
    if let Some(Row { line, cells }) = rows.iter().find(|row| row.cells.len() != width) {
        return Err(Error::failure(format!(
            "the matrix is ragged: line {line} has {} latencies, and others have {width}",
            cells.len()
        )));
    }
    let point = decimal_point(&rows)?;
    let numbers = |row: &Row| {
        row.cells
            .iter()
            .enumerate()
            .map(|(to, cell)| latency(cell, point, row.line, to))
            .collect()
    };
    Latencies::new(rows.iter().map(numbers).collect::<Result<_>>()?)
}

/// The rows that have anything in them, with no empty cells at their ends.
fn split(text: &str) -> Result<Vec<Row>> {
    let is_blank = |line: &str| {
        line.chars()
            .all(|c| c.is_whitespace() || ",;|\"".contains(c))
    };
    let lines = text
        .lines()
        .zip(1..)
        .filter(|(line, _)| !is_blank(line) && !line.trim_start().starts_with("# "));
    let lines = Vec::from_iter(lines.take(MAX_LINES + 1));
    let too_large = || {
        Error::failure(format!(
            "the matrix has more than the limit of {MAX_HOSTS} hosts"
        ))
    };
    let is_common = |&mark: &u8| {
        2 * lines
            .iter()
            .filter(|(line, _)| line.trim().as_bytes().contains(&mark))
            .count()
            >= lines.len()
    };
    let separator = b";|\t,".iter().copied().find(is_common);
    let mut rows = Vec::new();
    for &(text, line) in &lines {
        let mut cells: Vec<String> = match separator {
            None => text
                .split_whitespace()
                .take(MAX_LINES + 1)
                .map(|cell| cell.trim_matches('"').into())
                .collect(),
            // A CSV reader is slow to build, and only quotes need one.
            Some(separator) if !text.contains('"') => text
                .split(char::from(separator))
                .take(MAX_LINES + 1)
                .map(|cell| cell.trim().into())
                .collect(),
            Some(separator) => {
                let mut reader = csv::ReaderBuilder::new()
                    .has_headers(false)
                    .delimiter(separator)
                    .from_reader(text.as_bytes());
                let record = reader.records().flatten().next().unwrap_or_default();
                record
                    .iter()
                    .take(MAX_LINES + 1)
                    .map(|cell| cell.trim().trim_matches('"').into())
                    .collect()
            }
        };
        cells.truncate(
            cells
                .iter()
                .rposition(|cell| !cell.is_empty())
                .map_or(0, |last| last + 1),
        );
        if cells.len().max(lines.len()) > MAX_LINES {
            return Err(too_large());
        }
        rows.push(Row { line, cells });
    }
    Ok(rows)
}

/// Drops a margin, a column of names, and a row or column that only numbers the hosts.
fn drop_labels(rows: &mut Vec<Row>, header: Option<Row>) -> Result<()> {
    let first = |row: &Row| row.cells.first().cloned().unwrap_or_default();
    let drop_column = |rows: &mut Vec<Row>| {
        rows.iter_mut()
            .for_each(|row| drop(row.cells.drain(..row.cells.len().min(1))))
    };
    while rows.iter().all(|row| first(row).is_empty()) {
        drop_column(rows);
    }
    let top = Vec::from_iter(
        rows[0]
            .cells
            .iter()
            .skip_while(|cell| !is_number(cell))
            .cloned(),
    );
    if top.len() + 1 == rows.len() && is_counting(&top) {
        rows.remove(0);
    }
    let names = Vec::from_iter(rows.iter().map(first));
    let is_one_too_wide = rows.iter().any(|row| row.cells.len() == rows.len() + 1);
    if names.iter().any(|name| is_number(name)) && !(is_one_too_wide && is_counting(&names)) {
        return Ok(());
    }
    if let Some(Row { line, cells }) = header
        && let Some(columns) = cells
            .len()
            .checked_sub(names.len())
            .map(|corner| &cells[corner..])
        && columns != names
        && names.iter().all(|name| columns.contains(name))
    {
        return Err(Error::failure(format!(
            "line {line} has the hosts in another order than the rows; sort both alike"
        )));
    }
    drop_column(rows);
    Ok(())
}

/// Whether these are 0, 1, 2 and so on, or 1, 2, 3.
fn is_counting(cells: &[String]) -> bool {
    [0, 1].into_iter().any(|first| {
        cells
            .iter()
            .zip(first..)
            .all(|(cell, number)| cell.parse() == Ok(number))
    })
}

/// A cell without its unit, and without the spaces or apostrophes that group digits.
fn bare(cell: &str) -> String {
    cell.trim_end_matches("ms")
        .trim_end()
        .replace(['\u{a0}', '\u{202f}', '\'', '’'], "")
        .replace('−', "-")
}

fn is_number(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
        && [',', '.']
            .into_iter()
            .any(|point| number(cell, point).is_some())
}

/// The cell's value if `point` comes before the decimals, and the other mark can only group thousands.
fn number(cell: &str, point: char) -> Option<f64> {
    if point == '.'
        && let Ok(value) = cell.parse()
    {
        return Some(value);
    }
    let (text, comma) = (bare(cell), if point == '.' { ',' } else { '.' });
    let (whole, decimals) = text.split_once(point).unwrap_or((&text, ""));
    let mut groups = whole.trim_start_matches('-').split([comma, ' ']);
    let lead = groups.next().unwrap_or_default();
    let is_grouped = groups
        .all(|group| group.len() == 3 && (1..=3).contains(&lead.len()) && !lead.starts_with('0'));
    (is_grouped && !decimals.contains([comma, ' '])).then(|| {
        text.replace([comma, ' '], "")
            .replace(point, ".")
            .parse()
            .ok()
    })?
}

/// One mark serves the whole file. The first cell that can be read in only one way tells which.
fn decimal_point(rows: &[Row]) -> Result<char> {
    let cells = || {
        rows.iter()
            .flat_map(|row| row.cells.iter().map(|cell| (row.line, cell)))
    };
    let Some((line, doubtful)) = cells().find(|(_, cell)| cell.contains(',') && is_number(cell))
    else {
        return Ok('.');
    };
    let only = |(_, cell): (usize, &String)| match [number(cell, '.'), number(cell, ',')] {
        [Some(_), None] => Some('.'),
        [None, Some(_)] => Some(','),
        _ => None,
    };
    cells().find_map(only).ok_or_else(|| {
        Error::failure(format!(
            "line {line}: the comma in {doubtful:?} may mark decimals or thousands; write a decimal point, and no comma"
        ))
    })
}

fn latency(cell: &str, point: char, line: usize, to: usize) -> Result<f64> {
    let shown = || String::from_iter(cell.chars().take(40));
    let fault = match number(cell, point).filter(|ms| ms.is_finite()) {
        Some(ms) if ms >= 0.0 => return Ok(ms + 0.0),
        Some(_) => format!("is negative: {}", shown()),
        None if cell.is_empty() => "is empty; every pair needs one, and a host's own is 0".into(),
        None if is_number(cell) => format!(
            "is {:?}, but other cells have {point:?} before their decimals",
            shown()
        ),
        None => format!("is {:?}, and not a number of milliseconds", shown()),
    };
    Err(Error::failure(format!(
        "line {line}: the latency to host {to} {fault}"
    )))
}
