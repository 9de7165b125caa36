//! One participant's links to the others of its run.
//!
//! Nothing is sent or received in the background: frames move only while the owner's thread is in
//! [`Connections::exchange`].

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::directory::NodeId;
use super::link::{Frame, Link, MAX_MESSAGE_BYTES};
use super::mailbox::{MailSender, Mailbox};
use super::mesh::{Mesh, Participant};
use super::message::{Message, malformed};
use crate::error::{Error, Result};

/// The longest that a participant waits for frames before it looks at the directory and the clock. A shorter wait
/// notices a stop or a lost peer sooner, and wakes an idle thread more often.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A frame as it crosses the mesh.
#[derive(Serialize, Deserialize)]
struct AddressedFrame {
    from: Participant,
    frame: Frame,
}

/// A whole message that is not yet decoded.
struct EncodedMessage {
    from: Participant,
    bytes: Vec<u8>,
}

/// A message that has arrived.
pub struct Received {
    pub from: Participant,
    pub message: Message,
    /// Its size when encoded.
    pub bytes: usize,
}

/// The links of one lead or member.
pub struct Connections {
    mesh: Arc<Mesh>,
    run: NodeId,
    owner: Participant,
    mailbox: Mailbox,
    /// A link is made when it is first used, in either direction.
    links: BTreeMap<Participant, Link>,
    /// The messages that the owner has yet to take, oldest first.
    arrived: VecDeque<EncodedMessage>,
    /// Set for good by a frame that makes no sense. [`Self::next_message`] reports it.
    has_malformed_frame: bool,
    /// All that was sent to other processes, repeated frames included.
    network_bytes: u64,
}

impl Connections {
    pub fn new(mesh: Arc<Mesh>, run: NodeId, owner: Participant, mailbox: Mailbox) -> Self {
        Self {
            mesh,
            run,
            owner,
            mailbox,
            links: BTreeMap::new(),
            arrived: VecDeque::new(),
            has_malformed_frame: false,
            network_bytes: 0,
        }
    }

    pub fn mesh(&self) -> &Mesh {
        &self.mesh
    }

    /// Whether the run's lead is in this process.
    pub fn is_lead_local(&self) -> bool {
        self.run == self.mesh.node
    }

    /// Whether a participant of this run is still alive.
    pub fn is_present(&self, participant: Participant) -> bool {
        self.mesh.is_present(self.run, participant)
    }

    pub fn network_bytes(&self) -> u64 {
        self.network_bytes
    }

    /// Lets another thread end a wait in [`Self::exchange`].
    pub fn waker(&self) -> MailSender {
        self.mailbox.sender()
    }

    /// Queues a message, without waiting. It fails only if the message is too large.
    pub fn send(&mut self, to: Participant, message: &Message) -> Result<()> {
        let bytes = postcard::to_stdvec(message).expect("a vector takes any write");
        if bytes.len() > MAX_MESSAGE_BYTES {
            return Err(Error::failure(
                "a query has more than the limit of 1 GiB to send at once; \
                 use shorter windows or fewer keys",
            ));
        }
        self.links.entry(to).or_default().send(&bytes);
        Ok(())
    }

    /// Exchanges frames for as long as `condition` holds for the link to a participant, and that one is alive.
    pub fn wait_while(&mut self, to: Participant, condition: impl Fn(&Link) -> bool) {
        while self.links.get(&to).is_some_and(&condition) && self.is_present(to) {
            self.exchange(POLL_INTERVAL);
        }
    }

    /// Sends the frames that are due, and takes those that come within `timeout`.
    pub fn exchange(&mut self, timeout: Duration) {
        self.send_due_frames();
        for bytes in self.mailbox.receive(timeout) {
            if self.receive_frame(&bytes).is_none() {
                self.has_malformed_frame = true;
            }
        }
        // The acknowledgements go now, since the owner may be busy for a while.
        self.send_due_frames();
    }

    /// `None` if the frame is malformed.
    fn receive_frame(&mut self, bytes: &[u8]) -> Option<()> {
        let AddressedFrame { from, frame } = postcard::from_bytes(bytes).ok()?;
        let link = self.links.entry(from).or_default();
        for bytes in link.receive(&frame, Instant::now())? {
            self.arrived.push_back(EncodedMessage { from, bytes });
        }
        Some(())
    }

    fn send_due_frames(&mut self) {
        for (&to, link) in &mut self.links {
            if !self.mesh.is_present(self.run, to) {
                continue;
            }
            while let Some(frame) = link.next_frame(Instant::now()) {
                let addressed = AddressedFrame {
                    from: self.owner,
                    frame,
                };
                let bytes = postcard::to_stdvec(&addressed).expect("a vector takes any write");
                self.network_bytes += self.mesh.send_frame(self.run, to, bytes) as u64;
            }
        }
    }

    /// Takes the oldest message that has arrived. An error ends the run: a peer sent something malformed, or one of
    /// the mesh's threads has panicked.
    pub fn next_message(&mut self) -> Result<Option<Received>> {
        self.mesh.first_panic().check()?;
        if self.has_malformed_frame {
            return Err(malformed());
        }
        let Some(EncodedMessage { from, bytes }) = self.arrived.pop_front() else {
            return Ok(None);
        };
        Ok(Some(Received {
            from,
            message: postcard::from_bytes(&bytes).map_err(|_| malformed())?,
            bytes: bytes.len(),
        }))
    }

    pub fn has_messages(&self) -> bool {
        !self.arrived.is_empty()
    }
}
