//! The reader threads of a live run, one for each input. They offer packets as they come, and never wait for a query.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpu_time::ThreadTime;

use super::config::nanos;
use super::context::RunContext;
use super::{intake, restart, threads};
use crate::control::qos::Arrival;
use crate::error::Result;
use crate::input::source::{Delivery, Live, TimeChange};

/// The inputs, and how many of them are still being read.
struct Listeners {
    live: Live,
    open_inputs: AtomicUsize,
}

pub fn start(context: &Arc<RunContext>, live: Live) -> Result<()> {
    let inputs = live.inputs();
    let listeners = Arc::new(Listeners {
        live,
        open_inputs: AtomicUsize::new(inputs),
    });
    for input in 0..inputs {
        let listeners = listeners.clone();
        threads::spawn_joined(context, "reader", move |context| {
            listen(context, &listeners, input)
        })?;
    }
    Ok(())
}

/// Reads one input. The last to end, or the first to fail, ends the run's input.
fn listen(context: &Arc<RunContext>, listeners: &Listeners, input: usize) {
    let mut cpu = ThreadTime::now();
    let result = listeners.live.serve(
        input,
        || context.is_stopping(),
        || gather_time(context),
        |delivery| {
            context.count_reader_cpu(&mut cpu);
            offer(context, delivery);
        },
    );
    let was_last = listeners.open_inputs.fetch_sub(1, Relaxed) == 1;
    if was_last || result.is_err() {
        context.stop();
        intake::end_input(context, &mut context.roster.lock(), result);
    }
}

/// How long packets should gather before the next read. A tuner that doesn't sample gets them as they come.
fn gather_time(context: &RunContext) -> Duration {
    let target_ns = context.target_ns();
    let admission = context.admission.lock();
    if !admission.samples() {
        return Duration::ZERO;
    }
    Duration::from_nanos(admission.gather_ns(target_ns))
}

fn offer(context: &Arc<RunContext>, delivery: Delivery) {
    // A live packet was due when it was captured.
    let now_ns = context.now_ns();
    let arrival = match delivery.batch.len() {
        0 => Arrival::at(0, now_ns),
        packets => Arrival::new(packets, |packets| {
            now_ns.saturating_sub(nanos(delivery.age(packets)))
        }),
    };
    let pressure = intake::pressure(context);

    let mut roster = context.roster.lock();
    if let Some(TimeChange::Skipped(span)) = &delivery.time_change {
        for query in roster.queries() {
            query.log_skipped(span.clone());
        }
    }
    intake::offer_batch(context, &mut roster, delivery.batch, arrival, pressure);
    if let Some(TimeChange::Restarted) = delivery.time_change {
        restart::restart_time(context, &mut roster);
    }
}
