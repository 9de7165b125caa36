//! Reads a latency matrix as people and spreadsheets save it.
//!
//! Titles, headers and names are dropped only where they can't be latencies, and what is left must be square. So a
//! wrong guess gives an error, and not another matrix.

use super::latencies::{LatencyMatrix, MAX_HOSTS};
use super::matrix_cell::{self, DecimalMark, is_number};
use crate::error::{Error, Result};

/// The limit on a file's rows, and on a row's cells. It leaves room for titles and names beside the largest matrix.
const MAX_SIDE: usize = MAX_HOSTS + 100;

/// What may separate cells, in order of preference. The comma is last, since it may also be part of a number.
const SEPARATORS: [u8; 4] = *b";|\t,";

/// How much of a bad cell an error shows.
const MAX_SHOWN_CHARACTERS: usize = 40;

/// A line that is neither blank nor a comment.
struct Line<'a> {
    /// Its line number in the file, from 1.
    number: usize,
    text: &'a str,
}

/// A line, cut into cells.
struct Row {
    /// Its line number in the file, from 1.
    line: usize,
    /// Without quotes or surrounding spaces. The last is not empty.
    cells: Vec<String>,
}

impl Row {
    fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| is_number(cell))
    }

    fn first_cell(&self) -> &str {
        self.cells.first().map_or("", String::as_str)
    }
}

/// Reads a file's text, which has a row of milliseconds for each host.
pub fn read_matrix(text: &str) -> Result<LatencyMatrix> {
    let mut rows = split_rows(text)?;
    let Some(first) = rows.iter().position(Row::has_number) else {
        return Err(Error::failure(
            "there is no number in it; give one row of milliseconds for each host",
        ));
    };
    // Of the titles above the numbers, the last may name the columns. Notes below the numbers are dropped.
    let header = rows.drain(..first).next_back();
    while rows.last().is_some_and(|row| !row.has_number()) {
        rows.pop();
    }
    drop_labels(&mut rows, header.as_ref())?;
    check_widths(&rows)?;

    let mark = decimal_mark(&rows)?;
    let mut matrix = Vec::with_capacity(rows.len());
    for row in &rows {
        let mut latencies = Vec::with_capacity(row.cells.len());
        for (to_host, cell) in row.cells.iter().enumerate() {
            latencies.push(parse_latency(cell, mark, row.line, to_host)?);
        }
        matrix.push(latencies);
    }
    LatencyMatrix::new(matrix)
}

/// The rows that have anything in them.
fn split_rows(text: &str) -> Result<Vec<Row>> {
    let lines: Vec<Line<'_>> = (1..)
        .zip(text.lines())
        .map(|(number, text)| Line { number, text })
        .filter(|line| !is_blank_or_comment(line.text))
        .take(MAX_SIDE + 1)
        .collect();
    let separator = find_separator(&lines);
    let mut rows = Vec::new();
    for line in &lines {
        let mut cells = split_cells(line.text, separator);
        while cells.last().is_some_and(String::is_empty) {
            cells.pop();
        }
        if cells.len() > MAX_SIDE || lines.len() > MAX_SIDE {
            return Err(Error::failure(format!(
                "the matrix has more than the limit of {MAX_HOSTS} hosts"
            )));
        }
        rows.push(Row {
            line: line.number,
            cells,
        });
    }
    Ok(rows)
}

/// A spreadsheet saves an empty row as separators and quotes, so those count as blank.
fn is_blank_or_comment(line: &str) -> bool {
    let is_blank = |c: char| c.is_whitespace() || ",;|\"".contains(c);
    line.chars().all(is_blank) || line.trim_start().starts_with("# ")
}

/// The first of [`SEPARATORS`] that at least half of the lines have. `None` means that spaces separate the cells.
fn find_separator(lines: &[Line<'_>]) -> Option<u8> {
    SEPARATORS.into_iter().find(|separator| {
        let lines_with_it = lines
            .iter()
            .filter(|line| line.text.trim().as_bytes().contains(separator))
            .count();
        2 * lines_with_it >= lines.len()
    })
}

/// A line's cells. It stops at one more than [`MAX_SIDE`], which is enough to tell that the line is too long.
fn split_cells(line: &str, separator: Option<u8>) -> Vec<String> {
    let max_cells = MAX_SIDE + 1;
    let Some(separator) = separator else {
        let cells = line.split_whitespace().take(max_cells);
        return cells.map(|cell| cell.trim_matches('"').into()).collect();
    };
    // A CSV reader is slow to build, and only quotes need one.
    if !line.contains('"') {
        let cells = line.split(char::from(separator)).take(max_cells);
        return cells.map(|cell| cell.trim().into()).collect();
    }
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(separator)
        .from_reader(line.as_bytes());
    let record = reader.records().find_map(Result::ok).unwrap_or_default();
    let cells = record.iter().take(max_cells);
    cells
        .map(|cell| cell.trim().trim_matches('"').into())
        .collect()
}

/// Drops an empty margin, a row that only numbers the hosts, and a column that names or numbers them.
///
/// The first row must have a number in it.
fn drop_labels(rows: &mut Vec<Row>, header: Option<&Row>) -> Result<()> {
    while rows.iter().all(|row| row.first_cell().is_empty()) {
        drop_first_column(rows);
    }

    let top = &rows[0].cells;
    let corner_cells = top.iter().take_while(|cell| !is_number(cell)).count();
    let top_numbers = &top[corner_cells..];
    let has_extra_row = rows.len() == top_numbers.len() + 1;
    if has_extra_row && is_numbering(top_numbers) {
        rows.remove(0);
    }

    let labels: Vec<String> = rows.iter().map(|row| row.first_cell().into()).collect();
    let has_extra_column = rows.iter().any(|row| row.cells.len() == rows.len() + 1);
    let are_names = !labels.iter().any(|label| is_number(label));
    let are_host_numbers = has_extra_column && is_numbering(&labels);
    if are_names || are_host_numbers {
        if let Some(header) = header {
            check_host_order(header, &labels)?;
        }
        drop_first_column(rows);
    }
    Ok(())
}

fn drop_first_column(rows: &mut [Row]) {
    for row in rows {
        if !row.cells.is_empty() {
            row.cells.remove(0);
        }
    }
}

/// Whether the cells count up from 0 or from 1.
fn is_numbering(cells: &[String]) -> bool {
    let counts_from = |first: i32| {
        let mut numbered = cells.iter().zip(first..);
        numbered.all(|(cell, number)| cell.parse() == Ok(number))
    };
    counts_from(0) || counts_from(1)
}

/// Refuses a header that has the rows' labels in another order, since column *n* would then not be the host of row *n*.
fn check_host_order(header: &Row, row_labels: &[String]) -> Result<()> {
    let Some(corner_cells) = header.cells.len().checked_sub(row_labels.len()) else {
        return Ok(());
    };
    let column_labels = &header.cells[corner_cells..];
    if column_labels != row_labels && row_labels.iter().all(|label| column_labels.contains(label)) {
        return Err(Error::failure(format!(
            "line {} has the hosts in another order than the rows; sort both alike",
            header.line
        )));
    }
    Ok(())
}

/// Refuses rows of different widths, and names the first that is likely to be the wrong one.
fn check_widths(rows: &[Row]) -> Result<()> {
    let mut widths: Vec<usize> = rows.iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    // The right width is the one that makes a square or, if no row has that, the median.
    let width = if widths.contains(&rows.len()) {
        rows.len()
    } else {
        widths[widths.len() / 2]
    };
    if let Some(row) = rows.iter().find(|row| row.cells.len() != width) {
        return Err(Error::failure(format!(
            "the matrix is ragged: line {} has {} latencies, and others have {width}",
            row.line,
            row.cells.len()
        )));
    }
    Ok(())
}

/// The decimal mark of the whole file. If any number has a comma, the first cell that can be read in only one way
/// decides.
fn decimal_mark(rows: &[Row]) -> Result<DecimalMark> {
    for row in rows {
        for cell in &row.cells {
            if !cell.contains(',') || !is_number(cell) {
                continue;
            }
            let mut all_cells = rows.iter().flat_map(|row| &row.cells);
            let mark = all_cells.find_map(|cell| DecimalMark::required_by(cell));
            return mark.ok_or_else(|| {
                Error::failure(format!(
                    "line {}: the comma in {cell:?} may mark decimals or thousands; \
                     write a decimal point, and no comma",
                    row.line
                ))
            });
        }
    }
    Ok(DecimalMark::Point)
}

/// The milliseconds in a cell. `line` and `to_host` only locate it in an error.
fn parse_latency(cell: &str, mark: DecimalMark, line: usize, to_host: usize) -> Result<f64> {
    let value = matrix_cell::parse(cell, mark).filter(|ms| ms.is_finite());
    if let Some(ms) = value
        && ms >= 0.0
    {
        // This turns -0 into 0.
        return Ok(ms.abs());
    }
    let shown: String = cell.chars().take(MAX_SHOWN_CHARACTERS).collect();
    let fault = if value.is_some() {
        format!("is negative: {shown}")
    } else if cell.is_empty() {
        "is empty; every pair needs one, and a host's own is 0".into()
    } else if is_number(cell) {
        let mark = mark.character();
        format!("is {shown:?}, but other cells have {mark:?} before their decimals")
    } else {
        format!("is {shown:?}, and not a number of milliseconds")
    };
    Err(Error::failure(format!(
        "line {line}: the latency to host {to_host} {fault}"
    )))
}
