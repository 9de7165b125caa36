//! The network: a latency from each host to each, which need not be the same both ways.

use crate::error::{Error, Result};

pub(super) const MAX_HOSTS: usize = 2_000;

#[derive(Clone, Debug)]
pub struct Latencies {
    hosts: usize,
    by_row: Vec<f64>,
    /// Kept as well, so that a scan over hosts reads memory in order whichever way its edge points.
    by_column: Vec<f64>,
}

impl Latencies {
    /// `rows[a][b]` is the latency from host `a` to host `b`, in milliseconds.
    pub fn new(rows: Vec<Vec<f64>>) -> Result<Self> {
        let hosts = rows.len();
        if !(1..=MAX_HOSTS).contains(&hosts) {
            return Err(Error::failure(format!(
                "the matrix has {hosts} hosts, and must have from 1 to {MAX_HOSTS}"
            )));
        }
        for (from, row) in rows.iter().enumerate() {
            if row.len() != hosts {
                return Err(Error::failure(format!(
                    "the matrix is not square: it has {hosts} rows, but host {from}'s has {} latencies",
                    row.len()
                )));
            } else if let Some(to) = row.iter().position(|ms| !(0.0..f64::INFINITY).contains(ms)) {
                return Err(Error::failure(format!(
                    "the latency from host {from} to host {to} is {}; it can't be negative or infinite",
                    row[to]
                )));
            }
        }
        let by_column = (0..hosts)
            .flat_map(|to| rows.iter().map(move |row| row[to]))
            .collect();
        Ok(Self {
            hosts,
            by_row: rows.concat(),
            by_column,
        })
    }

    pub fn hosts(&self) -> usize {
        self.hosts
    }

    /// From `host` to each host.
    pub fn leaving(&self, host: usize) -> &[f64] {
        &self.by_row[host * self.hosts..][..self.hosts]
    }

    /// From each host to `host`.
    pub(super) fn reaching(&self, host: usize) -> &[f64] {
        &self.by_column[host * self.hosts..][..self.hosts]
    }

    pub(super) fn longest(&self) -> f64 {
        self.by_row.iter().copied().fold(0.0, f64::max)
    }
}
