//! Starts event time again, after a live input's clock has stepped back.
//!
//! No operator can take a watermark that falls. So each query that follows time is ended, which gives its open windows,
//! and is started again on the same sink. Every connection ends too. The other queries go on as they are.

use std::sync::Arc;

use super::context::RunContext;
use super::query::RunningQuery;
use super::roster::Roster;
use super::{intake, settings};
use crate::column::time::START;
use crate::input::source::CopyFinder;

pub fn restart_time(context: &Arc<RunContext>, roster: &mut Roster) {
    if roster.has_input_ended || context.is_over() {
        return;
    }
    intake::end_connections(context, roster);
    roster.tracker.restart();
    let queries: Vec<Arc<RunningQuery>> = roster.queries().cloned().collect();
    for query in queries {
        if query.depends_on_time()
            && !query.is_done()
            && let Some(sink) = query.shared_sink()
        {
            intake::start_query(context, roster, query.definition.clone(), sink, None);
        } else {
            roster.tracker.add_query(context, &query);
        }
    }
    roster.watermark = START;
    roster.extent = None;
    roster.copies = CopyFinder::new(context.config.drops_copies);
    settings::apply_to_new_queries(context, roster);
}
