//! Turns batches into jobs, and starts and ends queries. Each function is given the roster, whose lock the caller holds.
//!
//! `control::admit` decides what each query gets of a batch. Whatever a query loses, the batch's watermark reaches it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use hashbrown::HashMap;

use super::context::RunContext;
use super::input_losses;
use super::job::Job;
use super::query::{RunningQuery, SharedSink};
use super::roster::{Roster, RosterEntry};
use super::tracker::{Reader, TableJob};
use crate::column::Selection;
use crate::column::time::{END, widen};
use crate::control::admit::{Offer, Pressure, Verdict};
use crate::control::qos::Arrival;
use crate::error::{Error, Result};
use crate::input::source::Batch;
use crate::memory::Account;
use crate::query::exec::BatchSummaries;
use crate::query::plan::Query;

/// What is short now. It can cost paced and live input its packets.
pub fn pressure(context: &RunContext) -> Pressure {
    Pressure {
        is_memory_short: context.memory.is_short_for_batches(),
        is_outlet_full: context.config.is_outlet_full(),
    }
}

/// Offers a batch to every query.
pub fn offer_batch(
    context: &RunContext,
    roster: &mut Roster,
    batch: Batch,
    arrival: Arrival,
    pressure: Pressure,
) {
    input_losses::log_drops(context, roster);
    let packets = batch.len();
    // The watermark `END` is kept for a query's last job.
    let watermark = batch.watermark.min(END - 1);
    let is_news = packets > 0 || watermark > roster.watermark;
    if !is_news || roster.has_input_ended || context.is_over() {
        return;
    }
    roster.watermark = watermark;
    if let Some(extent) = batch.extent() {
        widen(&mut roster.extent, extent);
    }
    if packets == 0 {
        return offer_watermark(context, roster, arrival);
    }
    batch.count_as_read();
    input_losses::log_late(context, roster, &batch);
    roster.copies.check(&batch, &context.input_status);

    let now_ns = context.now_ns();
    let offer = Offer {
        packets,
        now_ns,
        lag_ns: now_ns.saturating_sub(arrival.last_ns()),
        target_ns: context.target_ns(),
    };
    // Workers only shorten the queues, so the room that is found here stays.
    let waiting = context.queues.waiting_packets();
    let verdicts = context.admission.lock().admit(offer, &waiting, pressure);

    context.counters.with_meter(|meter| {
        meter.count_arrival(packets, arrival);
        for (query, verdict) in verdicts.iter().enumerate() {
            if let Some(verdict) = verdict {
                meter.count_offered(query, packets);
                meter.count_lost(query, verdict.cause, packets - verdict.admitted.len());
            }
        }
    });

    let batch = Arc::new(batch);
    let mut readers = Vec::new();
    for query in table_readers(&roster.entries) {
        if let Some(verdict) = &verdicts[query.number] {
            let packets = verdict.admitted.len();
            readers.push(Reader { query, packets });
        }
    }
    let mut table_jobs = roster.tracker.take_batch(context, &batch, &readers);

    let batch_account = Account::for_batches(&context.memory);
    let summaries = Arc::new(BatchSummaries::new(&batch_account));
    let mut jobs = Vec::with_capacity(verdicts.len());
    for (entry, verdict) in roster.entries.iter().zip(verdicts) {
        let (
            Some(query),
            Some(Verdict {
                admitted, round, ..
            }),
        ) = (&entry.query, verdict)
        else {
            continue;
        };
        query.log_extent(&roster.extent);
        query.log_lost(&batch, &admitted.complement(packets));
        let has_every_packet = admitted.len() == packets;
        let mut job = Job::new(
            query.clone(),
            (!admitted.is_empty()).then(|| batch.clone()),
            admitted,
            arrival,
            watermark,
            &batch_account,
        );
        job.round = round;
        job.summaries = has_every_packet.then(|| summaries.clone());
        job.table = table_jobs.remove(&query.number).map(Arc::new);
        jobs.push(job);
    }
    context.queues.push(jobs);
}

/// The queries that read the table of connections, and can still give rows.
fn table_readers(entries: &[RosterEntry]) -> Vec<&RunningQuery> {
    let queries = entries.iter().filter_map(|entry| entry.query.as_deref());
    queries
        .filter(|query| !query.needs.is_empty() && !query.is_done())
        .collect()
}

/// Sends its readers a step of the table that has no packets.
fn push_table_jobs(
    context: &RunContext,
    roster: &Roster,
    mut table_jobs: HashMap<usize, TableJob>,
    arrival: Arrival,
) {
    let mut jobs = Vec::new();
    for query in roster.queries() {
        if let Some(table_job) = table_jobs.remove(&query.number)
            && query.needs.has_streams()
        {
            let mut job = watermark_job(
                context,
                roster,
                query.clone(),
                arrival,
                roster.watermark_for(query),
            );
            job.table = Some(Arc::new(table_job));
            jobs.push(job);
        }
    }
    context.queues.push(jobs);
}

/// Sends the roster's watermark to the queries that it gives something to do. While it gives none anything, the cost
/// doesn't depend on their number.
fn offer_watermark(context: &RunContext, roster: &mut Roster, arrival: Arrival) {
    if roster.tracker.has_table() {
        let readers = table_readers(&roster.entries);
        let table_jobs = roster
            .tracker
            .take_watermark(context, roster.watermark, &readers);
        if !table_jobs.is_empty() {
            push_table_jobs(context, roster, table_jobs, arrival);
        }
    }
    if roster.watermark <= context.idle_until.load(SeqCst) {
        return;
    }
    // Each query lowers this again: here if it stays idle, and otherwise when its job is done.
    context.idle_until.store(END, SeqCst);
    let mut jobs = Vec::new();
    for query in roster.queries() {
        let idle_until = query.idle_until();
        let watermark = roster.watermark_for(query);
        if watermark > idle_until {
            jobs.push(watermark_job(
                context,
                roster,
                query.clone(),
                arrival,
                watermark,
            ));
        } else {
            context.idle_until.fetch_min(idle_until, SeqCst);
        }
    }
    context.queues.push(jobs);
}

/// Lets the queries that have deferred their watermark catch up. Call it when no packets come that would.
pub fn end_deferrals(context: &RunContext, roster: &Roster) {
    if roster.has_input_ended {
        return;
    }
    let arrival = Arrival::at(0, context.now_ns());
    let jobs = roster
        .queries()
        .filter(|query| query.is_deferring())
        .map(|query| {
            watermark_job(
                context,
                roster,
                query.clone(),
                arrival,
                roster.watermark_for(query),
            )
        });
    context.queues.push(jobs.collect());
}

/// Sends every query its last job, which closes its open windows. `result` says whether the input ended well.
pub fn end_input(context: &RunContext, roster: &mut Roster, result: Result<()>) {
    // An input that gave nothing has no readable part, and a count of 0 would be a wrong answer.
    if let Err(error) = &result
        && context.input_status.counts().read == 0
    {
        context.halt(error.clone().into());
        return;
    }
    context.update_lifecycle(|lifecycle| {
        lifecycle.has_input_ended = true;
        if let Err(error) = result {
            lifecycle.input_error.get_or_insert(error);
        }
    });
    if !roster.has_input_ended {
        roster.has_input_ended = true;
        roster.copies.end_probe(&context.input_status);
        input_losses::log_drops(context, roster);
        end_connections(context, roster);
        context.queues.push(
            roster
                .queries()
                .map(|query| last_job(context, roster, query.clone()))
                .collect(),
        );
    }
}

/// Ends every connection, and sends the table's readers the rows.
pub fn end_connections(context: &RunContext, roster: &mut Roster) {
    let readers = table_readers(&roster.entries);
    for table_jobs in roster.tracker.drain(context, &readers) {
        push_table_jobs(
            context,
            roster,
            table_jobs,
            Arrival::at(0, context.now_ns()),
        );
    }
}

fn last_job(context: &RunContext, roster: &Roster, query: Arc<RunningQuery>) -> Job {
    watermark_job(
        context,
        roster,
        query,
        Arrival::at(0, context.now_ns()),
        END,
    )
}

fn watermark_job(
    context: &RunContext,
    roster: &Roster,
    query: Arc<RunningQuery>,
    arrival: Arrival,
    watermark: i64,
) -> Job {
    query.log_extent(&roster.extent);
    let batch_account = Account::for_batches(&context.memory);
    Job::new(
        query,
        None,
        Selection::default(),
        arrival,
        watermark,
        &batch_account,
    )
}

/// Starts a query, which gives only the windows that begin after `start_time`. One of the same name is ended first,
/// and its totals go on. The settings must be applied afterwards, to give it a buffer.
pub fn start_query(
    context: &RunContext,
    roster: &mut Roster,
    definition: Query,
    sink: SharedSink,
    start_time: Option<i64>,
) {
    let name = definition.name.clone();
    let priority = definition.priority;
    let number = match roster.number_of(&name) {
        Some(number) => number,
        None => {
            context.counters.add_query(&name);
            roster.entries.push(RosterEntry {
                name: name.clone(),
                query: None,
                is_removed: false,
            });
            roster.entries.len() - 1
        }
    };
    end_query(context, roster, number);
    context.counters.record_recovery(number);

    let counters = context.counters.clone();
    let wake_control = context.wake_control.clone();
    let on_failure = Box::new(move |error: &Error| {
        counters.record_error(number, error);
        tracing::error!("query {name}: {error}");
        // The control thread takes the query off the roster, whose lock can't be taken here.
        wake_control.try_send(()).ok();
    });
    let memory = Account::for_query(&context.memory);
    let query = RunningQuery::new(
        number,
        definition,
        sink,
        &context.config,
        &memory,
        start_time,
        on_failure,
    );
    query.share_work(&mut roster.shared_aggregates);
    context.idle_until.fetch_min(query.idle_until(), SeqCst);

    context
        .admission
        .lock()
        .open(number, priority, query.sample_unit);
    context.queues.open(number, priority);
    roster.tracker.add_query(context, &query);
    context.update_lifecycle(|lifecycle| lifecycle.unfinished.push(query.clone()));
    roster.entries[number].query = Some(query);
    roster.entries[number].is_removed = false;
}

/// Ends a query, whose open windows give their rows, and offers it no more packets.
pub fn remove_query(context: &RunContext, roster: &mut Roster, number: usize) {
    end_query(context, roster, number);
    context.counters.record_recovery(number);
    roster.entries[number].is_removed = true;
    context.admission.lock().remove(number);
}

/// Ends the queries that have failed since the last call, and says whether there were any.
pub fn end_failed_queries(context: &RunContext, roster: &mut Roster) -> bool {
    let failed: Vec<usize> = roster
        .queries()
        .filter(|query| query.has_failed())
        .map(|query| query.number)
        .collect();
    for &number in &failed {
        end_query(context, roster, number);
        context.admission.lock().mark_failed(number);
    }
    !failed.is_empty()
}

/// Takes a query off the roster, and sends it its last job unless it has had that.
fn end_query(context: &RunContext, roster: &mut Roster, number: usize) {
    if let Some(query) = roster.entries[number].query.take()
        && !roster.has_input_ended
    {
        context.queues.push(vec![last_job(context, roster, query)]);
    }
}

/// Ends the input if every query has failed or met its LIMIT.
pub fn stop_if_all_done(context: &RunContext, roster: &Roster) {
    if roster.queries().all(|query| query.is_done()) {
        context.stop();
    }
}
