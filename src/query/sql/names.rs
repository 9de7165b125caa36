//! Names in a query: refusing dotted ones, and guessing what a wrong one meant.

use sqlparser::ast::{Ident, ObjectName, ObjectNamePart, Spanned};

use super::diagnostic::{Diagnostic, SqlResult};
use super::synonyms::our_name_for;

/// A typing mistake is one edit, and one more for each this many bytes of the name. More edits
/// would catch more mistakes, but suggest more unrelated names.
const BYTES_PER_EXTRA_EDIT: usize = 8;

/// Changing one letter of a shorter name gives an unrelated one as often as not: `sin` and `min`, or `tos` and `tls`.
const MIN_BYTES_TO_REPLACE_LETTER: usize = 5;

/// Edit distance takes time in the product of the lengths, so a name this long gets no guess.
const LONG_NAME_BYTES: usize = 64;

/// A hint lists the known names only if they fit a line or two.
const MAX_LISTED_NAMES: usize = 12;

/// The one identifier of a name that must have no dots.
pub fn plain_name(name: &ObjectName) -> SqlResult<&Ident> {
    match &name.0[..] {
        [ObjectNamePart::Identifier(ident)] => Ok(ident),
        _ => Err(Diagnostic::new(format!("`{name}` is not a plain name"))
            .at(name.span())
            .hint("there are no schemas; leave out the dots")),
    }
}

/// The diagnostic for a name that is none of the `known` ones. `what` says what it should have
/// named, such as "column".
pub fn unknown_name<'a>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Diagnostic {
    let known: Vec<&str> = known.into_iter().collect();
    let lower_case = name.to_lowercase();
    let diagnostic = Diagnostic::new(format!("there is no {what} `{name}`"));
    let guess = our_name_for(&lower_case, &known).or_else(|| nearest(&lower_case, &known));
    if let Some(guess) = guess {
        diagnostic.hint(format!("did you mean `{guess}`?"))
    } else if known.len() <= MAX_LISTED_NAMES {
        diagnostic.hint(format!("there are: {}", known.join(", ")))
    } else {
        diagnostic
    }
}

/// The known name that is the fewest edits away, if that is few enough for a typing mistake.
pub fn nearest<'a>(lower_case_name: &str, known: &[&'a str]) -> Option<&'a str> {
    if lower_case_name.len() >= LONG_NAME_BYTES {
        return None;
    }
    let edits = |known: &str| strsim::osa_distance(lower_case_name, &known.to_lowercase());
    let is_short = lower_case_name.len() < MIN_BYTES_TO_REPLACE_LETTER;
    let mut undoubled = lower_case_name.as_bytes().to_vec();
    undoubled.dedup();
    let could_be_meant = |known: &&str| {
        let has_same_start = known.to_lowercase().chars().next() == lower_case_name.chars().next();
        let replaces_letter = strsim::hamming(lower_case_name, known) == Ok(1);
        let drops_letter = known.len() < undoubled.len();
        !is_short || (has_same_start && !replaces_letter && !drops_letter)
    };
    let candidates = known.iter().copied().filter(could_be_meant);
    let nearest = candidates.min_by_key(|known| edits(known))?;
    let max_edits = 1 + lower_case_name.len() / BYTES_PER_EXTRA_EDIT;
    (edits(nearest) <= max_edits).then_some(nearest)
}
