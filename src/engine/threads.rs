//! Starts threads, and turns a panic on any of them into a failed run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;

use super::context::RunContext;
use crate::error::{Error, Result};

/// Operators call each other recursively, as deep as the plan is.
const STACK_BYTES: usize = 8 << 20;

/// Runs `work`. A panic in it, such as one in a caller's own sink, halts the run.
pub fn guard(context: &RunContext, thread: &str, work: impl FnOnce()) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
        context.halt(Error::from_panic(thread, panic.as_ref()).into());
    }
}

/// Starts a guarded thread.
pub fn spawn(
    context: &Arc<RunContext>,
    name: &'static str,
    work: impl FnOnce(&Arc<RunContext>) + Send + 'static,
) -> Result<JoinHandle<()>> {
    let context = context.clone();
    let builder = std::thread::Builder::new()
        .name(name.into())
        .stack_size(STACK_BYTES);
    let started = builder.spawn(move || guard(&context, name, || work(&context)));
    started.map_err(|error| {
        Error::failure(format!(
            "can't start a thread: {error}; try fewer --workers"
        ))
    })
}

/// Starts a guarded thread that [`join_all`] will wait for.
pub fn spawn_joined(
    context: &Arc<RunContext>,
    name: &'static str,
    work: impl FnOnce(&Arc<RunContext>) + Send + 'static,
) -> Result<()> {
    let thread = spawn(context, name, work)?;
    context.threads.lock().push(thread);
    Ok(())
}

/// Waits for the workers and the readers, once the run is over.
pub fn join_all(context: &RunContext) {
    let threads = std::mem::take(&mut *context.threads.lock());
    for thread in threads {
        thread.join().expect("a panic is caught on its own thread");
    }
}
