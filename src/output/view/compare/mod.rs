//! The response times of earlier runs, read back from their interval logs and JSON reports, and set side by side.
//!
//! A file gives one [`Recording`], or one for each tag of a log. The first file is the baseline of the others.

mod limits;
mod log;
mod recording;
mod report;
mod show;

pub use limits::{Limit, violations};
pub use recording::{Percentile, RecordedFile};
pub use show::{json_lines, mixed_kinds, page, table};

use crate::error::{Error, Result};

/// What to try, after an error about the kind of a file.
const KINDS_HINT: &str = "give a file written by `weirq run --hlog` or `--report FILE.json`";

/// Reads a file of either kind, which is told from the text. Every error names the file.
pub fn parse(name: &str, text: &str) -> Result<RecordedFile> {
    let content = text.trim_start();
    let recordings = if content.is_empty() {
        return Err(Error::failure(format!("{name} is empty; {KINDS_HINT}")));
    } else if content.starts_with('{') {
        vec![report::parse(name, text)?]
    } else if is_percentile_table(content) {
        return Err(Error::failure(format!(
            "{name} is a percentile table (.hgrm), which holds no histogram; {KINDS_HINT}"
        )));
    } else {
        log::parse(name, text)?
    };
    Ok(RecordedFile {
        name: name.into(),
        recordings,
    })
}

/// Whether the text opens with the header of the table that `--hgrm` writes.
fn is_percentile_table(text: &str) -> bool {
    text.split_whitespace().take(2).eq(["Value", "Percentile"])
}
