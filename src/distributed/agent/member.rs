//! One process's share of one run, on a thread of its own. Whatever goes wrong in it ends only that run.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::connections::{Connections, LOOK, malformed};
use super::directory::Node;
use super::fragment::Fragment;
use super::merge::Merge;
use super::mesh::{Mailbox, Mesh, Party};
use super::message::{Message, News, Order, Status, Terms};
use super::tap::Tap;
use crate::column::text::printable;
use crate::engine::{Config, RunHandle};
use crate::error::{Error, Result};
use crate::memory::{Account, Pool};
use crate::query::plan::Query;
use crate::query::sql::compile_all;
use crate::streams;

const MAX_RUNS: usize = 16;

/// Serves the runs that call on this agent, until it is stopped. `own` has the agent's inputs and ceiling on memory.
pub fn serve(mesh: &Arc<Mesh>, own: &Config, is_stopped: impl Fn() -> bool) -> Result<()> {
    let mut runs: Vec<JoinHandle<()>> = Vec::new();
    while !is_stopped() {
        let Ok((run, mailbox)) = mesh.calls.recv_timeout(LOOK) else {
            continue;
        };
        runs.retain(|run| !run.is_finished());
        let is_full = runs.len() >= MAX_RUNS;
        let own = (!is_full).then(|| own.clone()).ok_or_else(|| {
            Error::failure(format!(
                "it serves its limit of {MAX_RUNS} runs; try again when one has ended"
            ))
        });
        runs.push(start(mesh.clone(), run, mailbox, own)?);
    }
    Ok(())
}

pub(super) fn start(
    mesh: Arc<Mesh>,
    run: Node,
    mailbox: Mailbox,
    own: Result<Config>,
) -> Result<JoinHandle<()>> {
    let mut post = Connections::new(mesh.clone(), run, Party::Member(mesh.node), mailbox);
    let work = move || {
        // State that decodes but makes no sense breaks an operator's invariant.
        let result = catch_unwind(AssertUnwindSafe(|| Member::run(&own?, &mut post)))
            .unwrap_or_else(|_| Err(malformed()));
        if let Err(error) = result {
            if run != mesh.node {
                tracing::warn!("a run has failed: {}", printable(&error.to_string()));
            }
            post.send(Party::Lead, &Message::News(News::Failed(error.to_string())))
                .ok();
            while post
                .wait_while(Party::Lead, |link| !link.is_idle())
                .is_err()
            {}
        }
    };
    let thread = std::thread::Builder::new()
        .name("member".into())
        .stack_size(8 << 20)
        .spawn(work);
    thread.map_err(|error| Error::failure(format!("can't start a thread: {error}")))
}

struct Member {
    config: Config,
    memory: Arc<Pool>,
    queries: Vec<Query>,
    terms: Terms,
    lost: Vec<usize>,
    tap: Option<Tap>,
    fragments: BTreeMap<usize, Fragment>,
}

impl Member {
    fn run(own: &Config, post: &mut Connections) -> Result<()> {
        let mut member = None;
        while post.is_present(Party::Lead) {
            post.exchange(if post.has_messages() {
                Duration::ZERO
            } else {
                LOOK
            })?;
            while let Some((from, message, _)) = post.next()? {
                match (&mut member, message) {
                    (None, Message::Order(Order::Join(terms))) => {
                        member = Some(Self::join(own, *terms, post)?)
                    }
                    (Some(member), message) => member.hear(from, message, post)?,
                    (None, _) => return Err(malformed()),
                }
            }
            member.iter_mut().try_for_each(|member| member.work(post))?;
        }
        Ok(())
    }

    fn join(own: &Config, terms: Terms, post: &mut Connections) -> Result<Self> {
        let (config, queries) = (
            terms.config(own).checked()?,
            compile_all(&terms.scripts, &streams::over_packets())?,
        );
        let is_tap = terms.taps.contains(&post.mesh.node);
        let tap = is_tap
            .then(|| Tap::start(config.clone(), queries.clone(), post))
            .transpose()?;
        post.send(Party::Lead, &Message::News(News::Joined))?;
        Ok(Self {
            memory: Pool::new(config.memory_bytes()),
            config,
            queries,
            terms,
            lost: Vec::new(),
            tap,
            fragments: BTreeMap::new(),
        })
    }

    fn tap(&self) -> Result<&Tap> {
        self.tap.as_ref().ok_or_else(malformed)
    }

    fn hear(&mut self, from: Party, message: Message, post: &mut Connections) -> Result<()> {
        match message {
            Message::Order(order) if from == Party::Lead => self.obey(order, post),
            Message::Want { query, epoch, next } => self.tap()?.want(query, epoch, next, from),
            Message::Parcel {
                query,
                epoch,
                bytes,
            } => {
                let fragment = self
                    .fragments
                    .get_mut(&query)
                    .filter(|fragment| fragment.epoch == epoch);
                fragment.map_or(Ok(()), |fragment| fragment.receive(from, bytes))
            }
            _ => Err(malformed()),
        }
    }

    fn obey(&mut self, order: Order, post: &mut Connections) -> Result<()> {
        match order {
            Order::Join(_) => return Err(malformed()),
            Order::Host {
                query,
                epoch,
                checkpoint,
                given_to,
            } => {
                let plan = &self.queries.get(query).ok_or_else(malformed)?.plan;
                let merge = Merge::new(
                    plan,
                    self.terms.taps.len(),
                    self.config.lateness_ns(),
                    self.config.ttl_ns(),
                    &Account::for_query(&self.memory),
                );
                self.fragments.insert(
                    query,
                    Fragment::new(query, epoch, merge, &self.terms, checkpoint, given_to)?,
                );
            }
            Order::Unhost { query } => _ = self.fragments.remove(&query),
            Order::Release { query, before } => self.tap()?.release(query, before)?,
            Order::Lost { tap } => self.lost.push(tap),
            Order::SetTarget(target) => self.tap()?.run.set_target(target),
            Order::Stop => self.tap()?.run.stop(),
            Order::Report => {
                let status = Status {
                    network_bytes: post.network_bytes,
                    tap: self.tap.as_ref().map(Tap::status),
                };
                post.send(Party::Lead, &Message::News(News::Status(status.into())))?;
            }
        }
        Ok(())
    }

    fn work(&mut self, post: &mut Connections) -> Result<()> {
        for (&query, fragment) in &mut self.fragments {
            fragment.work(&self.lost, post).map_err(|error| {
                error.within(format_args!("query {}", self.queries[query].name))
            })?;
        }
        self.fragments
            .retain(|_, fragment| !fragment.merge.is_done());
        self.tap.iter().try_for_each(|tap| tap.serve(post))
    }
}
