//! Reads a connection's data: it finds the service, and gets the rows of `dns`, `tls` and `http`.
//!
//! A connection has an [`Application`] only while bytes are being put together or parsed. Otherwise its data costs a
//! look at the first bytes of each packet, or nothing once the service is settled.

use super::connection::{Connection, Details, Service};
use super::detect::{Detection, Dispatcher, Inlet, Learned, detect, may_change};
use super::key::End;
use super::needs::dns_end;
use super::opening::Opening;
use super::packet::{Packet, TcpHeader};
use super::reassembly::{Data, Reassembler};
use super::rows::Output;
use super::sequence::Seen;
use super::streams::FlowStream;
use crate::column::time::END;
use crate::input::protocol::{DnsMessage, Lookups, Quic, is_quic_initial, is_tls_record};

pub enum Application {
    Tcp(Box<Conversation>),
    /// Indexed by the [`End`] that asks.
    Dns(Box<[Lookups; 2]>),
    Quic(Box<Quic>),
}

/// The two byte streams of a TCP connection, and what reads them.
pub struct Conversation {
    /// Indexed by [`End`].
    reassemblers: [Reassembler; 2],
    dispatcher: Dispatcher,
}

impl Application {
    pub fn deadline(&self) -> i64 {
        match self {
            Self::Tcp(conversation) => {
                let holes = conversation.reassemblers.iter().map(Reassembler::deadline);
                holes.fold(conversation.dispatcher.deadline(), i64::min)
            }
            Self::Dns(lookups) => lookups[0].deadline().min(lookups[1].deadline()),
            Self::Quic(quic) => quic.deadline(),
        }
    }

    pub fn held_bytes(&self) -> usize {
        match self {
            Self::Tcp(conversation) => {
                let waiting = conversation
                    .reassemblers
                    .iter()
                    .map(Reassembler::held_bytes);
                size_of::<Conversation>()
                    + waiting.sum::<usize>()
                    + conversation.dispatcher.held_bytes()
            }
            Self::Dns(lookups) => lookups[0].held_bytes() + lookups[1].held_bytes(),
            Self::Quic(quic) => quic.held_bytes(),
        }
    }

    /// Whether a connection with this service loses nothing by dropping it.
    fn is_idle(&self, service: Option<Service>) -> bool {
        match self {
            Self::Tcp(conversation) if may_change(service) => {
                conversation.dispatcher.is_idle()
                    && conversation.reassemblers.iter().all(Reassembler::is_empty)
            }
            Self::Tcp(conversation) => !conversation.dispatcher.is_parsing(),
            Self::Dns(lookups) => lookups.iter().all(Lookups::is_idle),
            // It must know a repeat of its handshake from a new one.
            Self::Quic(_) => false,
        }
    }
}

impl Connection {
    /// Takes a TCP segment that has data.
    #[inline]
    pub(super) fn read_segment(
        &mut self,
        packet: &Packet<'_>,
        header: TcpHeader,
        has_new_bytes: bool,
        output: &mut Output,
    ) {
        if self.application().is_none() {
            let is_wanted =
                has_new_bytes && may_change(self.service) && output.reads_data(&self.key);
            if !is_wanted || !self.start_conversation(packet, header, output) {
                return;
            }
        }
        let data = Data {
            seq: header.data_seq(),
            len: packet.payload_len.unwrap_or(0),
            captured: packet.payload,
            moment: packet.moment,
        };
        if header.is_ack() {
            // What this segment follows goes first. Otherwise requests would seem to be pipelined.
            self.with_direction(packet.from.other(), output, |reassembler, inlet| {
                reassembler.skip_acknowledged(header.ack, packet.moment.clock, inlet);
            });
        }
        let first_seq = self.direction(packet.from).first_seq;
        self.with_direction(packet.from, output, |reassembler, inlet| {
            reassembler.start_at(first_seq);
            if reassembler.take(data, inlet) {
                inlet.output.findings.over_limit += 1;
            }
        });
        self.drop_application_if_idle();
    }

    /// Starts to put the bytes in order if this segment starts a message, or has overtaken its direction's first bytes.
    fn start_conversation(
        &mut self,
        packet: &Packet<'_>,
        header: TcpHeader,
        output: &Output,
    ) -> bool {
        let from = packet.from;
        let sender = self.direction(from);
        let is_first = !sender.has(Seen::Examined);
        let has_overtaken =
            is_first && sender.has(Seen::Syn) && header.data_seq() != sender.first_seq;
        let is_wanted = !packet.payload.is_empty()
            && (has_overtaken
                || detect(packet.payload, &self.key, from, self.service, output)
                    != Detection::Nothing);
        if !is_wanted {
            if is_first && !sender.has(Seen::Syn) && is_tls_record(packet.payload) {
                self.service = Some(Service::Tls);
            }
            self.directions[from as usize].set(Seen::Examined, true);
            return false;
        }

        let is_opening_seen = self.directions.iter().any(|each| each.has(Seen::Syn));
        let is_any_examined = self.directions.iter().any(|each| each.has(Seen::Examined));
        let mut conversation = Conversation {
            reassemblers: Default::default(),
            dispatcher: Dispatcher::new(is_opening_seen && !is_any_examined),
        };
        for end in End::BOTH {
            let direction = &mut self.directions[end as usize];
            let reassembler = &mut conversation.reassemblers[end as usize];
            if direction.has(Seen::Syn) && !direction.has(Seen::Examined) {
                reassembler.start_at(direction.first_seq);
            } else if end == from {
                reassembler.start_at(header.data_seq());
            } else if direction.has(Seen::Seq) {
                reassembler.start_at(direction.next_seq);
            }
            direction.set(Seen::Examined, true);
        }
        self.details.get_or_insert_default().application =
            Some(Application::Tcp(conversation.into()));
        true
    }

    /// Calls `act` with one direction's reassembler and the way on from it, if the connection has a conversation.
    fn with_direction(
        &mut self,
        from: End,
        output: &mut Output,
        act: impl FnOnce(&mut Reassembler, &mut Inlet<'_, '_>),
    ) {
        let since = self.since();
        let Some(Details {
            application: Some(Application::Tcp(conversation)),
            ..
        }) = self.details.as_deref_mut()
        else {
            return;
        };
        let mut learned = Learned {
            service: &mut self.service,
            server_name: &mut self.server_name,
            client: None,
        };
        let mut inlet = Inlet {
            dispatcher: &mut conversation.dispatcher,
            key: &self.key,
            since,
            from,
            learned: &mut learned,
            output,
        };
        act(&mut conversation.reassemblers[from as usize], &mut inlet);

        // A SYN is better evidence of who opened the connection.
        if let Some(client) = learned.client
            && matches!(self.opening, Opening::Unseen { .. })
            && !self.directions.iter().any(|each| each.has(Seen::Syn))
        {
            self.client = client;
        }
    }

    /// Takes a UDP packet.
    #[inline]
    pub(super) fn read_datagram(&mut self, packet: &Packet<'_>, output: &mut Output) {
        if output.needs.parses(FlowStream::Tls)
            && self.service != Some(Service::Dns)
            && is_quic_initial(packet.payload)
        {
            self.read_quic(packet, output);
        }
        if dns_end(&self.key).is_some()
            && output.needs.parses(FlowStream::Dns)
            && self.service != Some(Service::Quic)
            && let Some(message) = DnsMessage::parse(packet.payload)
        {
            self.read_dns(message, packet, output);
        }
    }

    fn read_quic(&mut self, packet: &Packet<'_>, output: &mut Output) {
        let details = self.details.get_or_insert_default();
        let application = &mut details.application;
        let Application::Quic(quic) =
            application.get_or_insert_with(|| Application::Quic(Box::default()))
        else {
            return;
        };
        quic.take_datagram(
            packet.from == End::Low,
            packet.payload,
            packet.moment,
            &mut output.findings,
        );
        if let Some(is_low) = quic.client_is_first_end() {
            self.service = Some(Service::Quic);
            self.client = if is_low { End::Low } else { End::High };
        }
        if self.server_name.is_none() {
            self.server_name = quic
                .server_name()
                .map(|name| output.server_names.share(name));
        }
        output.add_findings(self.key, self.client, self.since());
    }

    fn read_dns(&mut self, message: DnsMessage<'_>, packet: &Packet<'_>, output: &mut Output) {
        let asker = if message.is_response() {
            packet.from.other()
        } else {
            packet.from
        };
        // A multicast response goes to no one who asked.
        if self.service.is_none()
            && (asker == packet.from || self.key.port(asker) != self.key.port(packet.from))
        {
            self.client = asker;
        }
        self.service = Some(Service::Dns);
        if !output.needs.reads(FlowStream::Dns) {
            return;
        }
        let application = &mut self.details.get_or_insert_default().application;
        if !matches!(application, Some(Application::Dns(_))) {
            *application = Some(Application::Dns(Box::default()));
        }
        if let Some(Application::Dns(lookups)) = application {
            lookups[asker as usize].take(message, packet.moment, &mut output.findings);
        }
        output.add_findings(self.key, asker, END);
        self.drop_application_if_idle();
    }

    /// Gives up what the application has due by `clock`. With [`END`] that is everything, and the application goes.
    pub(super) fn expire_application(&mut self, clock: i64, output: &mut Output) {
        let Some(details) = &mut self.details else {
            return;
        };
        match &mut details.application {
            None => return,
            Some(Application::Tcp(_)) => {
                let client = self.client;
                for from in [client, client.other()] {
                    self.with_direction(from, output, |reassembler, inlet| {
                        reassembler.expire(clock, inlet)
                    });
                }
                self.with_direction(client, output, |_, inlet| inlet.expire(clock));
            }
            Some(Application::Dns(lookups)) => {
                for asker in End::BOTH {
                    lookups[asker as usize].expire(clock, &mut output.findings);
                    output.add_findings(self.key, asker, END);
                }
            }
            Some(Application::Quic(quic)) => {
                quic.expire(clock, &mut output.findings);
                if self.server_name.is_none() {
                    self.server_name = quic
                        .server_name()
                        .map(|name| output.server_names.share(name));
                }
                output.add_findings(self.key, self.client, self.since());
            }
        }
        if clock == END {
            self.drop_application();
        } else {
            self.drop_application_if_idle();
        }
    }

    fn drop_application_if_idle(&mut self) {
        if self
            .application()
            .is_some_and(|application| application.is_idle(self.service))
        {
            self.drop_application();
        }
    }

    pub(super) fn drop_application(&mut self) {
        if let Some(details) = &mut self.details {
            details.application = None;
        }
        self.details.take_if(|details| details.is_empty());
    }
}
