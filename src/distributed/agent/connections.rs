//! One party's links to the others of its run.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::directory::Node;
use super::link::{Frame, Link, MAX_MESSAGE_BYTES};
use super::mesh::{Mailbox, Mesh, Party};
use super::message::Message;
use crate::error::{Error, Result};

/// The longest that a party waits before it looks at the directory and the clock.
pub const LOOK: Duration = Duration::from_millis(50);

pub struct Connections {
    pub mesh: Arc<Mesh>,
    pub run: Node,
    own: Party,
    mailbox: Mailbox,
    links: BTreeMap<Party, Link>,
    arrived: VecDeque<(Party, Vec<u8>)>,
    /// What it has sent to other processes.
    pub network_bytes: u64,
}

pub fn malformed() -> Error {
    Error::failure("a peer sent a malformed message")
}

impl Connections {
    pub fn new(mesh: Arc<Mesh>, run: Node, own: Party, mailbox: Mailbox) -> Self {
        Self {
            mesh,
            run,
            own,
            mailbox,
            links: BTreeMap::new(),
            arrived: VecDeque::new(),
            network_bytes: 0,
        }
    }

    pub fn is_present(&self, party: Party) -> bool {
        self.mesh.is_present(self.run, party)
    }

    /// Ends a wait in [`Self::exchange`].
    pub fn waker(&self) -> impl Fn() + Send + Sync + Clone + use<> {
        let mailbox = self.mailbox.0.clone();
        move || _ = mailbox.is_empty().then(|| mailbox.try_send(None))
    }

    /// Queues a message, without waiting.
    pub fn send(&mut self, to: Party, message: &Message) -> Result<()> {
        let bytes = postcard::to_stdvec(message).expect("a vector takes any write");
        if bytes.len() > MAX_MESSAGE_BYTES {
            return Err(Error::failure(
                "a query has more than the limit of 1 GiB to send at once; use shorter windows or fewer keys",
            ));
        }
        self.links.entry(to).or_default().send(&bytes);
        Ok(())
    }

    /// Waits while `is_pending` holds for the link to a party that is still there.
    pub fn wait_while(&mut self, to: Party, is_pending: impl Fn(&Link) -> bool) -> Result<()> {
        while self.links.get(&to).is_some_and(&is_pending) && self.is_present(to) {
            self.exchange(LOOK)?;
        }
        Ok(())
    }

    /// Sends the frames that are due, and takes those that come within `patience`.
    pub fn exchange(&mut self, patience: Duration) -> Result<()> {
        self.flush();
        let first = self.mailbox.1.recv_timeout(patience).ok();
        for bytes in first
            .into_iter()
            .chain(self.mailbox.1.try_iter().take(self.mailbox.1.len()))
            .flatten()
        {
            let (from, frame): (Party, Frame) =
                postcard::from_bytes(&bytes).map_err(|_| malformed())?;
            let messages = self
                .links
                .entry(from)
                .or_default()
                .receive(&frame, Instant::now())
                .ok_or_else(malformed)?;
            self.arrived
                .extend(messages.into_iter().map(|message| (from, message)));
        }
        self.flush();
        Ok(())
    }

    fn flush(&mut self) {
        for (&to, link) in self
            .links
            .iter_mut()
            .filter(|(to, _)| self.mesh.is_present(self.run, **to))
        {
            while let Some(frame) = link.frame(Instant::now()) {
                let bytes =
                    postcard::to_stdvec(&(self.own, frame)).expect("a vector takes any write");
                self.network_bytes += self.mesh.put(self.run, to, bytes) as u64;
            }
        }
    }

    /// The next message that has come, with its sender and its size.
    pub fn next(&mut self) -> Result<Option<(Party, Message, usize)>> {
        let read = |(from, bytes): (_, Vec<u8>)| {
            Ok((
                from,
                postcard::from_bytes(&bytes).map_err(|_| malformed())?,
                bytes.len(),
            ))
        };
        self.arrived.pop_front().map(read).transpose()
    }

    pub fn has_messages(&self) -> bool {
        !self.arrived.is_empty()
    }
}
