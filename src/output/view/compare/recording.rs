//! What is kept of a file once it has been read: a few figures and a curve, but no histogram.

use serde::{Deserialize, Serialize};

/// One of the response times that logs and reports both give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Percentile {
    P50,
    P90,
    P99,
    P999,
    Max,
}

impl Percentile {
    pub const ALL: [Self; 5] = [Self::P50, Self::P90, Self::P99, Self::P999, Self::Max];

    /// Its name in tables and messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::P50 => "p50",
            Self::P90 => "p90",
            Self::P99 => "p99",
            Self::P999 => "p99.9",
            Self::Max => "max",
        }
    }
}

/// Response times in nanoseconds, under their names in JSON. All are 0 if there were no packets.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Times {
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub p999: u64,
    pub max: u64,
}

impl Times {
    pub fn at(&self, percentile: Percentile) -> u64 {
        match percentile {
            Percentile::P50 => self.p50,
            Percentile::P90 => self.p90,
            Percentile::P99 => self.p99,
            Percentile::P999 => self.p999,
            Percentile::Max => self.max,
        }
    }
}

/// The kind of file that a recording came from, which decides what its percentiles cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The percentiles are of all queries together.
    Log,
    /// Each percentile is that of the worst of this many queries.
    Report { queries: usize },
}

/// The response times of a report, of a log's untagged intervals, or of one of its tags.
#[derive(Debug)]
pub struct Recording {
    /// `FILE`, or `FILE:TAG`. It may hold control characters.
    pub name: String,
    pub tag: Option<String>,
    pub origin: Origin,
    /// The packets that were processed, summed over the queries.
    pub count: u64,
    pub times: Times,
    /// Points of `(nines, nanoseconds)`. One nine is 90%, two are 99%, and so on.
    pub curve: Vec<(f64, f64)>,
}

/// A file and its recordings, of which there is at least one.
#[derive(Debug)]
pub struct RecordedFile {
    pub name: String,
    pub recordings: Vec<Recording>,
}

impl RecordedFile {
    /// The recording to compare with one of another file: this file's only one, or else the one with the same tag.
    pub fn counterpart(&self, other: &Recording) -> Option<&Recording> {
        match self.recordings.as_slice() {
            [only] => Some(only),
            several => several.iter().find(|recording| recording.tag == other.tag),
        }
    }
}
