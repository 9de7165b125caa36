//! The functions of regular expressions. The regex crate finds a match in time linear in the string, whatever the pattern.

use regex::bytes::Regex;

use super::strings::check_size;
use crate::column::{Builder, Cell, Column};
use crate::error::Result;
use crate::query::plan::RegexpFunction;

pub fn apply(function: &RegexpFunction, regex: &Regex, strings: &Column) -> Result<Column> {
    let mut out = Builder::with_capacity(strings.len());
    let mut groups = regex.capture_locations();
    let mut scratch = Vec::new();
    for cell in strings.cells() {
        let Cell::Bytes(string) = cell else {
            out.push(Cell::Null);
            continue;
        };
        let result = match function {
            RegexpFunction::Matches => {
                out.push(Cell::Word(regex.is_match(string).into()));
                continue;
            }
            RegexpFunction::Extract(group) => {
                let found = regex.captures_read(&mut groups, string);
                let span = found.and_then(|_| groups.get(*group));
                span.map_or(&[][..], |(start, end)| &string[start..end])
            }
            RegexpFunction::Replace {
                replacement,
                is_global,
            } => {
                let max_matches = if *is_global { usize::MAX } else { 1 };
                replace(regex, string, replacement, max_matches, &mut scratch)?;
                &scratch
            }
        };
        out.push(Cell::Bytes(String::from_utf8_lossy(result).as_bytes()));
        check_size(out.string_bytes())?;
    }
    Ok(out.finish())
}

/// As [`Regex::replacen`], which has no limit on the size of its result.
fn replace(
    regex: &Regex,
    string: &[u8],
    replacement: &[u8],
    max_matches: usize,
    out: &mut Vec<u8>,
) -> Result<()> {
    out.clear();
    let mut copied = 0;
    for groups in regex.captures_iter(string).take(max_matches) {
        let whole = groups.get_match();
        // An empty pattern also matches between the bytes of one character.
        let is_inside_character = string
            .get(whole.start())
            .is_some_and(|byte| byte >> 6 == 0b10);
        if whole.is_empty() && is_inside_character {
            continue;
        }
        out.extend_from_slice(&string[copied..whole.start()]);
        groups.expand(replacement, out);
        check_size(out.len())?;
        copied = whole.end();
    }
    out.extend_from_slice(&string[copied..]);
    Ok(())
}
