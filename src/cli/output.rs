//! The flags that say where rows go, and the check that no output overwrites an input.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::error::{Error, Result};
use crate::output::sink::{self, FileMode, Format, Sinks};
use crate::query::plan::Query;

/// The format and the destination of the rows.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// [default: table on a terminal, json in a pipe, csv with -o unless its name ends in .json or .parquet]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    format: Option<Format>,
    /// Write one file for each query in this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl OutputFlags {
    /// Whether rows will appear on the terminal.
    pub fn is_on_screen(&self) -> bool {
        self.output.is_none()
            && self.format != Some(Format::Null)
            && std::io::stdout().is_terminal()
    }

    /// The format that was asked for, or else the destination's default.
    pub fn format(&self) -> Format {
        if let Some(format) = self.format {
            format
        } else if let Some(folder) = &self.output {
            format_in_name(folder).unwrap_or(Format::Csv)
        } else if self.is_on_screen() {
            Format::Table
        } else {
            Format::Json
        }
    }

    pub fn has_folder(&self) -> bool {
        self.output.is_some()
    }

    /// The files that these queries will write, unless they are rotated.
    pub fn files(&self, queries: &[Query]) -> Vec<PathBuf> {
        let Some(folder) = &self.output else {
            return Vec::new();
        };
        let Some(extension) = self.format().extension() else {
            return Vec::new();
        };
        queries
            .iter()
            .map(|query| folder.join(format!("{}.{extension}", query.name)))
            .collect()
    }

    /// The sinks for a run that starts with these queries. No file is made until one is opened.
    pub fn sinks(&self, queries: &[Query], mode: FileMode) -> Result<Sinks> {
        let Some(folder) = &self.output else {
            return sink::to_stdout(self.format(), queries.len());
        };
        if self.format() == Format::Chart {
            return Err(Error::usage(
                "a chart goes to standard output; leave out -o",
            ));
        }
        let extension = folder
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        if let Some(file) = self.files(queries).first().filter(|_| !folder.exists()) {
            if extension.starts_with("pcap") {
                tracing::warn!(
                    "-o makes a folder, and writes rows to {}; -w writes packets",
                    file.display()
                );
            } else if Format::from_str(&extension, false).is_ok() {
                tracing::warn!(
                    "-o makes a folder with a file for each query, such as {}",
                    file.display()
                );
            }
        }
        // A query has up to five files open, and the usual soft limit is 1,024. If it stays, opening a file says so.
        #[cfg(unix)]
        rlimit::increase_nofile_limit(u64::MAX).ok();
        Ok(sink::to_folder(self.format(), folder.clone(), mode))
    }
}

/// The format whose files have the extension of this name, as in `out.parquet`.
fn format_in_name(path: &Path) -> Option<Format> {
    let extension = path.extension()?;
    let formats = [Format::Csv, Format::Json, Format::Parquet];
    formats.into_iter().find(|format| {
        format
            .extension()
            .is_some_and(|own| extension.eq_ignore_ascii_case(own))
    })
}

/// Fails if an output is also an input or another output, so that a typing mistake can't destroy a trace.
pub fn refuse_overwrites<'a>(
    inputs: impl Iterator<Item = &'a PathBuf>,
    outputs: impl Iterator<Item = &'a PathBuf>,
) -> Result<()> {
    let mut in_use: HashSet<FileIdentity> = inputs.map(|path| identify(path)).collect();
    for path in outputs {
        // Devices and pipes may be shared.
        if path.exists() && !path.is_file() {
            continue;
        }
        if !in_use.insert(identify(path)) {
            return Err(Error::usage(format!(
                "writing {} would overwrite an input or another output; choose another name",
                path.display()
            )));
        }
    }
    Ok(())
}

/// What all the names of one file have in common.
#[derive(PartialEq, Eq, Hash)]
enum FileIdentity {
    #[cfg(unix)]
    Inode {
        device: u64,
        number: u64,
    },
    Path(PathBuf),
}

/// Links can be followed only if the file exists.
fn identify(path: &Path) -> FileIdentity {
    #[cfg(unix)]
    if let Ok(metadata) = path.metadata() {
        use std::os::unix::fs::MetadataExt;

        return FileIdentity::Inode {
            device: metadata.dev(),
            number: metadata.ino(),
        };
    }
    let resolved = path.canonicalize().or_else(|_| std::path::absolute(path));
    FileIdentity::Path(resolved.unwrap_or_else(|_| path.to_owned()))
}
