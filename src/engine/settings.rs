//! Puts new settings into force.

use std::sync::Arc;

use super::context::RunContext;
use super::roster::Roster;
use super::{threads, worker};
use crate::control::qos::Settings;

/// Gives the settings to admission and the queues, and starts any worker that they call for. They are first brought
/// within the bounds for the queries that are running now.
pub fn apply(context: &Arc<RunContext>, roster: &mut Roster, settings: Settings) {
    let mut admission = context.admission.lock();
    let settings = context
        .config
        .bounds(&admission.priorities())
        .clamp(settings);
    admission.apply(settings);
    drop(admission);
    context
        .queues
        .set_quantum_and_workers(settings.quantum_ns, settings.workers);

    while roster.workers_started < settings.workers && !context.is_over() {
        let number = roster.workers_started;
        roster.workers_started += 1;
        if let Err(error) = threads::spawn_joined(context, "worker", move |context| {
            worker::work(context, number)
        }) {
            context.halt(error.into());
        }
    }
}

/// After the queries have changed, resumes all that are suspended. The tuner may suspend some again.
pub fn apply_to_new_queries(context: &Arc<RunContext>, roster: &mut Roster) {
    let settings = Settings {
        active_queries: u64::MAX,
        ..context.admission.lock().settings()
    };
    apply(context, roster, settings);
}
