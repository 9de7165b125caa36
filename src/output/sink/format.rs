//! The formats of rows.

use super::lines::Syntax;

/// The values of `--format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
    Parquet,
    Chart,
    Null,
}

impl Format {
    /// The extension of a file in this format, or `None` if it writes no file.
    pub fn extension(self) -> Option<&'static str> {
        match self {
            Self::Table => Some("txt"),
            Self::Json => Some("json"),
            Self::Csv => Some("csv"),
            Self::Parquet => Some("parquet"),
            Self::Chart | Self::Null => None,
        }
    }

    /// `None` unless a file in this format has one line for each row.
    pub(super) fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Json => Some(Syntax::Json),
            Self::Csv => Some(Syntax::Csv),
            Self::Table | Self::Chart | Self::Parquet | Self::Null => None,
        }
    }
}
