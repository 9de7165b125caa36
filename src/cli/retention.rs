//! The flags that keep the files of earlier runs.

use std::path::Path;
use std::time::Duration;

use super::output::OutputFlags;
use super::values;
use crate::error::{Error, Result};
use crate::output::sink::{FileMode, Format, Rotation};

/// Each file is synced to disk, which can take about this long.
const MIN_ROTATION_SPAN: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Retention {
    /// With -o or -w, start a new file for each such span of clock time, and replace none
    #[arg(long, value_name = "SPAN", value_parser = rotation_span)]
    rotate: Option<Duration>,
    /// With -o, add to CSV and JSON files of the same columns
    #[arg(long, conflicts_with = "rotate")]
    append: bool,
}

fn rotation_span(text: &str) -> Result<Duration, String> {
    let span = values::positive_span(text)?;
    if span < MIN_ROTATION_SPAN {
        return Err(format!("it must be at least {MIN_ROTATION_SPAN:?}"));
    }
    Ok(span)
}

impl Retention {
    /// Refuses what doesn't suit the output. `capture` is the value of `-w`.
    pub fn check(&self, output: &OutputFlags, capture: Option<&Path>) -> Result<()> {
        let has_capture_file = capture.is_some_and(|path| path.as_os_str() != "-");
        if self.rotates() && !output.has_folder() && !has_capture_file {
            return Err(Error::usage(
                "--rotate makes files, and can't use standard output; add -o DIR, or -w FILE",
            ));
        }
        let has_lines = matches!(output.format(), Format::Csv | Format::Json);
        if self.append && !(output.has_folder() && has_lines) {
            return Err(Error::usage(
                "--append adds only to the CSV and JSON files of -o DIR; for other files, use --rotate 5m",
            ));
        }
        Ok(())
    }

    pub fn rotates(&self) -> bool {
        self.rotate.is_some()
    }

    pub fn start_rotation(&self) -> Result<Option<Rotation>> {
        self.rotate.map(Rotation::start).transpose()
    }

    pub fn file_mode(&self) -> Result<FileMode> {
        Ok(match self.start_rotation()? {
            Some(rotation) => FileMode::Rotate(rotation),
            None if self.append => FileMode::Append,
            None => FileMode::Replace,
        })
    }
}
