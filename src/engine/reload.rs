//! Changes the queries of a run that is under way.

use std::sync::Arc;

use super::context::RunContext;
use super::query::share_sink;
use super::roster::Roster;
use super::{intake, settings};
use crate::column::time::START;
use crate::error::{Error, Result};
use crate::output::sink::Sinks;
use crate::query::plan::Query;
use crate::query::sql::MAX_QUERIES;

/// Makes `queries` the run's queries. Those that are running already keep their state, and one that has failed starts
/// again. Returns how many were started and how many removed. Reloads must come one at a time.
pub fn reload(
    context: &Arc<RunContext>,
    sinks: &mut Sinks,
    queries: Vec<Query>,
) -> Result<(usize, usize)> {
    let roster = context.roster.lock();
    if roster.has_input_ended || context.is_over() {
        return Ok((0, 0));
    }
    check_number_of_names(&roster, &queries)?;
    let removed = removed_numbers(&roster, &queries);
    let (kept, new): (Vec<Query>, Vec<Query>) = queries
        .into_iter()
        .partition(|query| is_running(&roster, query));
    drop(roster);

    // Files are opened with no lock held, while packets go on arriving.
    let mut new_sinks = Vec::new();
    for query in &new {
        new_sinks.push(sinks(query)?);
    }

    let mut roster = context.roster.lock();
    if roster.has_input_ended || context.is_over() {
        drop(roster);
        for mut sink in new_sinks {
            // It has no rows, so nothing is lost if this fails.
            sink.finish().ok();
        }
        return Ok((0, 0));
    }
    for &number in &removed {
        intake::remove_query(context, &mut roster, number);
    }
    for query in &kept {
        let number = roster
            .number_of(&query.name)
            .expect("a name keeps its number");
        context
            .admission
            .lock()
            .set_priority(number, query.priority);
        context.queues.open(number, query.priority);
    }
    // The packets so far reach as far as the watermark plus the lateness. Only a later window can be seen whole.
    let start_time = (roster.watermark != START).then(|| {
        roster
            .watermark
            .saturating_add(context.config.lateness_ns() + 1)
    });
    let started = new.len();
    for (query, sink) in new.into_iter().zip(new_sinks) {
        intake::start_query(context, &mut roster, query, share_sink(sink), start_time);
    }
    settings::apply_to_new_queries(context, &mut roster);
    Ok((started, removed.len()))
}

/// Every name keeps its place in the report, so the names of a whole run are limited.
fn check_number_of_names(roster: &Roster, queries: &[Query]) -> Result<()> {
    let new_names = queries
        .iter()
        .filter(|query| roster.number_of(&query.name).is_none())
        .count();
    if roster.entries.len() + new_names > MAX_QUERIES {
        return Err(Error::usage(format!(
            "a run can see at most {MAX_QUERIES} names of queries; use some again, or restart it"
        )));
    }
    Ok(())
}

/// The numbers of the present queries whose names are not among `queries`.
fn removed_numbers(roster: &Roster, queries: &[Query]) -> Vec<usize> {
    let mut numbers = Vec::new();
    for (number, entry) in roster.entries.iter().enumerate() {
        if !entry.is_removed && queries.iter().all(|query| query.name != entry.name) {
            numbers.push(number);
        }
    }
    numbers
}

/// Whether the same query is running, at any priority.
fn is_running(roster: &Roster, query: &Query) -> bool {
    roster.queries().any(|running| {
        let known = &running.definition;
        known.name == query.name
            && known.plan_with_estimates == query.plan_with_estimates
            && known.outputs == query.outputs
            && !running.has_failed()
    })
}
