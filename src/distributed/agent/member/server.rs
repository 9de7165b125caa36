//! Starts a member, on a thread of its own, for each run. Whatever goes wrong in a member ends only its run.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::run::Member;
use crate::column::text::printable;
use crate::distributed::agent::connections::{Connections, POLL_INTERVAL};
use crate::distributed::agent::mesh::{Mesh, NewRun, Participant};
use crate::distributed::agent::message::{Event, Message};
use crate::distributed::agent::panics::catch_panic;
use crate::engine::Config;
use crate::error::{Error, Result};

/// How many runs an agent serves at once. Each has its own threads and reads the input for itself.
const MAX_RUNS: usize = 16;

/// A member plans and runs queries, which recurses as deep as their SQL, so it gets a main thread's usual stack.
const STACK_BYTES: usize = 8 << 20;

/// How long an agent that must exit waits for its members to tell their leads why. It is bounded because the fault may
/// keep the acknowledgements from arriving. A lead that is not told sees a lost agent.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves the runs that want this agent, until it is stopped. `config` has the agent's inputs, and the ceiling
/// on the memory of all its runs together.
pub fn serve(mesh: &Arc<Mesh>, config: &Config, is_stopped: impl Fn() -> bool) -> Result<()> {
    let config = Config {
        pool: Some(config.memory_pool()),
        ..config.clone()
    };
    let mut members: Vec<JoinHandle<()>> = Vec::new();
    while !is_stopped() {
        if let Err(error) = mesh.first_panic().check() {
            wait_for_members(&members);
            return Err(error);
        }
        let Some(new_run) = mesh.next_run(POLL_INTERVAL) else {
            continue;
        };
        members.retain(|member| !member.is_finished());
        let member = if members.len() < MAX_RUNS {
            spawn(mesh, new_run, config.clone())?
        } else {
            spawn_refusal(mesh, new_run)?
        };
        members.push(member);
    }
    Ok(())
}

fn wait_for_members(members: &[JoinHandle<()>]) {
    let deadline = Instant::now() + EXIT_TIMEOUT;
    while Instant::now() < deadline && !members.iter().all(JoinHandle::is_finished) {
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Starts this process's member of a run. It lasts until the run's lead is gone. `config` must hold the
/// process's memory pool.
pub fn spawn(mesh: &Arc<Mesh>, new_run: NewRun, config: Config) -> Result<JoinHandle<()>> {
    spawn_thread(mesh, new_run, move |connections| {
        Member::run(&config, connections)
    })
}

/// Tells a run that there is no room for it. That takes a thread, since the answer must be repeated until it arrives.
fn spawn_refusal(mesh: &Arc<Mesh>, new_run: NewRun) -> Result<JoinHandle<()>> {
    spawn_thread(mesh, new_run, |_| {
        Err(Error::failure(format!(
            "it serves its limit of {MAX_RUNS} runs; try again when one has ended"
        )))
    })
}

/// Does `work` on a new thread, and tells the lead if it fails or panics.
fn spawn_thread(
    mesh: &Arc<Mesh>,
    NewRun { run, mailbox }: NewRun,
    work: impl FnOnce(&mut Connections) -> Result<()> + Send + 'static,
) -> Result<JoinHandle<()>> {
    let owner = Participant::Member(mesh.node);
    let mut connections = Connections::new(mesh.clone(), run, owner, mailbox);
    let mesh = mesh.clone();
    let work_and_report = move || {
        if let Err(error) = catch_panic("member", || work(&mut connections)) {
            // If even the report panics, only the end of the process can tell the lead.
            let report = || report_failure(&error, &mut connections);
            mesh.first_panic().guard("member", report);
        }
    };
    std::thread::Builder::new()
        .name("member".into())
        .stack_size(STACK_BYTES)
        .spawn(work_and_report)
        .map_err(Error::from_spawn)
}

/// Returns when the lead has the report, or is gone.
fn report_failure(error: &Error, connections: &mut Connections) {
    let cause = error.to_string();
    // A lead in this process prints the error itself.
    if !connections.is_lead_local() {
        tracing::warn!("a run has failed: {}", printable(&cause));
    }
    let report = Message::Event(Event::RunFailed(cause));
    if connections.send(Participant::Lead, &report).is_ok() {
        connections.wait_while(Participant::Lead, |link| !link.is_idle());
    }
}
