//! The network: a latency from each host to each, which need not be the same both ways.

use crate::error::{Error, Result};

/// It bounds the matrix's two copies to 32 MB each.
pub const MAX_HOSTS: usize = 2_000;

/// A square matrix of milliseconds. It has at least one host, and no entry is negative, infinite or NaN.
#[derive(Clone, Debug)]
pub struct LatencyMatrix {
    /// The number of rows, and of columns.
    host_count: usize,
    /// The entries, one row after another. A row holds the latencies from one host.
    by_row: Vec<f64>,
    /// The same entries, one column after another, so that a scan over hosts reads memory in order whichever way its
    /// edge points.
    by_column: Vec<f64>,
}

impl LatencyMatrix {
    /// `rows[a][b]` is the latency from host `a` to host `b`, in milliseconds.
    pub fn new(rows: Vec<Vec<f64>>) -> Result<Self> {
        let host_count = rows.len();
        if !(1..=MAX_HOSTS).contains(&host_count) {
            return Err(Error::failure(format!(
                "the matrix has {host_count} hosts, and must have from 1 to {MAX_HOSTS}"
            )));
        }
        for (from, row) in rows.iter().enumerate() {
            if row.len() != host_count {
                return Err(Error::failure(format!(
                    "the matrix is not square: it has {host_count} rows, \
                     but host {from}'s has {} latencies",
                    row.len()
                )));
            }
            if let Some(to) = row.iter().position(|ms| !(0.0..f64::INFINITY).contains(ms)) {
                return Err(Error::failure(format!(
                    "the latency from host {from} to host {to} is {}; \
                     it can't be negative or infinite",
                    row[to]
                )));
            }
        }
        let mut by_column = Vec::with_capacity(host_count * host_count);
        for to in 0..host_count {
            by_column.extend(rows.iter().map(|row| row[to]));
        }
        Ok(Self {
            host_count,
            by_row: rows.concat(),
            by_column,
        })
    }

    pub fn host_count(&self) -> usize {
        self.host_count
    }

    /// The latencies from `host` to each host.
    pub(super) fn row(&self, host: usize) -> &[f64] {
        &self.by_row[host * self.host_count..][..self.host_count]
    }

    /// The latencies from each host to `host`.
    pub(super) fn column(&self, host: usize) -> &[f64] {
        &self.by_column[host * self.host_count..][..self.host_count]
    }

    /// The largest entry.
    pub(super) fn max_ms(&self) -> f64 {
        self.by_row.iter().copied().fold(0.0, f64::max)
    }
}
