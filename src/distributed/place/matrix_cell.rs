//! Reads the number in one cell of a latency matrix, as spreadsheets in any locale write it.

/// The digits between two thousands separators.
const DIGITS_PER_GROUP: usize = 3;

/// Marks that only ever group digits: the no-break space, its narrow form, and two apostrophes.
const GROUPING_MARKS: [char; 4] = ['\u{a0}', '\u{202f}', '\'', '’'];

/// What comes before a number's decimals. The other of the two marks can then only group thousands.
#[derive(Clone, Copy, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    pub fn character(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }

    /// What may separate thousands, in a number that has this decimal mark.
    fn thousands_separators(self) -> [char; 2] {
        match self {
            Self::Point => [',', ' '],
            Self::Comma => ['.', ' '],
        }
    }

    /// The mark with which `cell` is a number, if it is one with only one of the two.
    pub fn required_by(cell: &str) -> Option<Self> {
        match (parse(cell, Self::Point), parse(cell, Self::Comma)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }
}

/// Whether the cell is a number with either decimal mark. It needs a digit, since `inf` or `nan` may be a host's name.
pub fn is_number(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
        && (parse(cell, DecimalMark::Comma).is_some() || parse(cell, DecimalMark::Point).is_some())
}

/// The cell's value, if it is a number with this decimal mark. It may be negative, infinite or NaN.
pub fn parse(cell: &str, mark: DecimalMark) -> Option<f64> {
    // Most cells are plain, and need none of the copies below.
    if mark == DecimalMark::Point
        && let Ok(value) = cell.parse()
    {
        return Some(value);
    }
    let text = cell
        .trim_end_matches("ms")
        .trim_end()
        .replace(GROUPING_MARKS, "")
        .replace('−', "-");
    let separators = mark.thousands_separators();
    let (whole, decimals) = text.split_once(mark.character()).unwrap_or((&text, ""));
    if !is_validly_grouped(whole, separators) || decimals.contains(separators) {
        return None;
    }
    let plain = text.replace(separators, "").replace(mark.character(), ".");
    plain.parse().ok()
}

/// Whether any `separators` in a whole number stand where thousands would put them, as in `1,200` but not `0,200`.
fn is_validly_grouped(whole: &str, separators: [char; 2]) -> bool {
    let Some((first, rest)) = whole.trim_start_matches('-').split_once(separators) else {
        return true;
    };
    let mut later_groups = rest.split(separators);
    (1..=DIGITS_PER_GROUP).contains(&first.len())
        && !first.starts_with('0')
        && later_groups.all(|group| group.len() == DIGITS_PER_GROUP)
}
