//! Whether a run is over, and why.
//!
//! A run ends normally when its input has ended and every query has done its last job. A halt ends it at once.

use std::sync::Arc;

use super::halt::Halt;
use super::query::RunningQuery;
use crate::error::Error;

#[derive(Default)]
pub struct Lifecycle {
    /// The queries that have not done their last job. One that a reload has removed is here until it has.
    pub unfinished: Vec<Arc<RunningQuery>>,
    pub has_input_ended: bool,
    /// Why the input ended early. Open windows still give their rows.
    pub input_error: Option<Error>,
    /// The first reason to end at once.
    pub halt: Option<Halt>,
}

impl Lifecycle {
    pub fn is_over(&self) -> bool {
        self.halt.is_some() || (self.has_input_ended && self.unfinished.is_empty())
    }

    /// Why the run has ended early, or else why its input has.
    pub fn failure(&self) -> Option<Error> {
        match &self.halt {
            Some(Halt::Failure(error)) => Some(error.clone()),
            Some(Halt::ClosedPipe) | None => self.input_error.clone(),
        }
    }
}
