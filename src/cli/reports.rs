//! The files that describe a run once it is over: those of `--report` and `--hgrm`.

use std::path::{Path, PathBuf};

use super::files::OutputFile;
use crate::control::qos::Report;
use crate::error::Result;
use crate::output::view::{hdr, html};

/// Files that are made before the run and written after it.
#[derive(Default)]
pub struct ReportFiles {
    /// JSON or HTML, according to each name.
    reports: Vec<OutputFile>,
    /// The table of response times by percentile.
    percentiles: Option<OutputFile>,
}

impl ReportFiles {
    pub fn create(report_paths: &[PathBuf], percentiles_path: Option<&Path>) -> Result<Self> {
        let mut reports = Vec::new();
        for path in report_paths {
            reports.push(OutputFile::create(path)?);
        }
        Ok(Self {
            reports,
            percentiles: percentiles_path.map(OutputFile::create).transpose()?,
        })
    }

    /// Writes every file, even after one has failed, and returns the first error.
    pub fn write(self, report: &Report, losses: &[String]) -> Result<()> {
        let mut results = Vec::new();
        for mut file in self.reports {
            results.push(file.report(report, || html::of_run(report, losses)));
        }
        if let Some(mut file) = self.percentiles {
            results.push(file.write(|out| hdr::write_percentiles(&report.latencies, out)));
        }
        results.into_iter().collect()
    }
}
