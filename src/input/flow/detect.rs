//! Tells the protocol of a TCP connection from its bytes, and hands them to that protocol's parser.
//!
//! While there is no parser, the start of every segment is tried. So a protocol is also found in midstream, and after
//! STARTTLS or a proxy's CONNECT.

use super::connection::Service;
use super::key::{End, Key};
use super::names::ServerName;
use super::needs::dns_end;
use super::reassembly::Receiver;
use super::rows::Output;
use super::streams::FlowStream;
use crate::column::time::END;
use crate::input::protocol::{
    DnsOverTcp, Http, Moment, Recognition, Role, StreamParser, Tls, recognize_http, recognize_ssh,
    recognize_tls,
};

/// No protocol needs more of its first bytes than this to be told.
const MAX_PREFIX_BYTES: usize = 32;

/// What some bytes are the start of.
#[derive(Clone, Copy, PartialEq)]
pub enum Detection {
    /// A message that this role sends.
    Found(Service, Role),
    TooShort,
    Nothing,
}

/// What has been learned of a connection from its contents.
pub struct Learned<'a> {
    pub service: &'a mut Option<Service>,
    pub server_name: &'a mut Option<ServerName>,
    /// The end that acts as the client, once a service has been found.
    pub client: Option<End>,
}

/// The parser of a connection, or the bytes that are still too few to choose one.
pub struct Dispatcher {
    parsing: Option<Parsing>,
    /// Indexed by [`End`].
    prefixes: [Option<Prefix>; 2],
    /// Whether it has had every byte since the connection opened.
    has_whole_streams: bool,
}

struct Parsing {
    parser: Box<dyn StreamParser>,
    service: Service,
    client: End,
}

struct Prefix {
    bytes: Vec<u8>,
    /// Of its first byte.
    moment: Moment,
}

/// A dispatcher, with what it needs to take the bytes of one direction.
pub struct Inlet<'a, 'b> {
    pub dispatcher: &'a mut Dispatcher,
    pub key: &'a Key,
    /// The connection depends on no packet from before this time.
    pub since: i64,
    pub from: End,
    pub learned: &'a mut Learned<'b>,
    pub output: &'a mut Output,
}

/// What `bytes` start, as sent by `from` on a connection whose service so far is `known`.
#[inline]
pub fn detect(
    bytes: &[u8],
    key: &Key,
    from: End,
    known: Option<Service>,
    output: &Output,
) -> Detection {
    // After its first message, HTTP is parsed only for its own stream.
    let wants_http = known.is_none() || output.needs.reads(FlowStream::Http);
    let recognitions = [
        (Service::Tls, recognize_tls(bytes)),
        (Service::Ssh, recognize_ssh(bytes)),
        (
            Service::Http,
            if wants_http {
                recognize_http(bytes)
            } else {
                Recognition::No
            },
        ),
    ];
    let mut detection = Detection::Nothing;
    for (service, recognition) in recognitions {
        match recognition {
            Recognition::Yes(role) => return Detection::Found(service, role),
            Recognition::TooShort => detection = Detection::TooShort,
            Recognition::No => {}
        }
    }
    match dns_end(key) {
        Some(server) if detection == Detection::Nothing && known.is_none() => {
            Detection::Found(Service::Dns, role_of(from, server.other()))
        }
        _ => detection,
    }
}

fn role_of(from: End, client: End) -> Role {
    if from == client {
        Role::Client
    } else {
        Role::Server
    }
}

/// Whether a connection with this service can still turn to another.
#[inline]
pub fn may_change(service: Option<Service>) -> bool {
    matches!(service, None | Some(Service::Http))
}

impl Dispatcher {
    pub fn new(has_whole_streams: bool) -> Self {
        Self {
            parsing: None,
            prefixes: [None, None],
            has_whole_streams,
        }
    }

    /// Whether it holds nothing.
    pub fn is_idle(&self) -> bool {
        self.parsing.is_none() && self.prefixes.iter().all(Option::is_none)
    }

    pub fn is_parsing(&self) -> bool {
        self.parsing.is_some()
    }

    pub fn deadline(&self) -> i64 {
        let parsing = self.parsing.as_ref();
        parsing.map_or(END, |parsing| parsing.parser.deadline())
    }

    pub fn held_bytes(&self) -> usize {
        let parsing = self.parsing.as_ref();
        parsing.map_or(2 * MAX_PREFIX_BYTES, |parsing| parsing.parser.held_bytes())
    }
}

impl Inlet<'_, '_> {
    /// Gives up what the parser has due by `clock`.
    pub fn expire(&mut self, clock: i64) {
        if let Some(parsing) = &mut self.dispatcher.parsing {
            parsing.parser.expire(clock, &mut self.output.findings);
            self.collect();
        }
    }

    /// Chooses a parser if `bytes`, after any that are held, start a message. Otherwise it keeps or drops them.
    fn look_for_protocol(&mut self, bytes: &[u8], moment: Moment) {
        let known = *self.learned.service;
        let detect = |bytes: &[u8]| detect(bytes, self.key, self.from, known, self.output);
        let prefix = &mut self.dispatcher.prefixes[self.from as usize];
        let mut detection = Detection::Nothing;
        if let Some(prefix) = prefix {
            let more = &bytes[..bytes.len().min(MAX_PREFIX_BYTES)];
            detection = detect(&[&prefix.bytes, more].concat());
        }
        if detection == Detection::Nothing {
            *prefix = None;
            detection = detect(bytes);
        }

        match detection {
            Detection::Found(service, role) => {
                let client = match role {
                    Role::Client => self.from,
                    Role::Server => self.from.other(),
                };
                self.start(service, client);
                self.parse(self.from, bytes, moment);
            }
            Detection::TooShort => {
                let prefix = prefix.get_or_insert(Prefix {
                    bytes: Vec::new(),
                    moment,
                });
                prefix.bytes.extend(bytes);
            }
            Detection::Nothing => self.dispatcher.has_whole_streams = false,
        }
    }

    /// Starts the service's parser, if a stream needs it, and gives it the bytes that are held.
    fn start(&mut self, service: Service, client: End) {
        let needs = self.output.needs;
        let prefixes = std::mem::take(&mut self.dispatcher.prefixes);
        let parser: Box<dyn StreamParser> = match service {
            Service::Tls if needs.parses(FlowStream::Tls) => Box::new(Tls::default()),
            Service::Dns if needs.parses(FlowStream::Dns) => Box::new(DnsOverTcp::default()),
            Service::Http => {
                let mut http = Http::default();
                if self.dispatcher.has_whole_streams {
                    http.note_whole_stream();
                }
                Box::new(http)
            }
            _ => {
                *self.learned.service = Some(service);
                return;
            }
        };
        self.dispatcher.parsing = Some(Parsing {
            parser,
            service,
            client,
        });
        for (from, prefix) in End::BOTH.into_iter().zip(prefixes) {
            if let Some(prefix) = prefix {
                self.parse(from, &prefix.bytes, prefix.moment);
            }
        }
    }

    fn parse(&mut self, from: End, bytes: &[u8], moment: Moment) {
        if let Some(Parsing { parser, client, .. }) = &mut self.dispatcher.parsing {
            parser.take_bytes(
                role_of(from, *client),
                bytes,
                moment,
                &mut self.output.findings,
            );
            self.collect();
        }
    }

    /// Takes what the parser has found, and drops the parser if it has no more to find.
    fn collect(&mut self) {
        let Some(parsing) = &self.dispatcher.parsing else {
            return;
        };
        let parser = &parsing.parser;
        self.output
            .add_findings(*self.key, parsing.client, self.since);
        let mut is_done = parser.is_done();
        if parser.has_seen_message() {
            *self.learned.service = Some(parsing.service);
            self.learned.client = Some(parsing.client);
            if self.learned.server_name.is_none() {
                *self.learned.server_name = parser
                    .server_name()
                    .map(|name| self.output.server_names.share(name));
            }
            is_done |= parsing.service == Service::Http
                && !self.output.needs.reads(FlowStream::Http)
                && self.learned.server_name.is_some();
        }
        if is_done {
            self.dispatcher.parsing = None;
            self.dispatcher.has_whole_streams = false;
        }
    }
}

impl Receiver for Inlet<'_, '_> {
    fn take_bytes(&mut self, bytes: &[u8], moment: Moment) {
        if self.dispatcher.is_parsing() {
            self.parse(self.from, bytes, moment);
        } else if may_change(*self.learned.service) {
            self.look_for_protocol(bytes, moment);
        }
    }

    fn take_gap(&mut self, len: u32) {
        self.dispatcher.prefixes[self.from as usize] = None;
        if let Some(Parsing { parser, client, .. }) = &mut self.dispatcher.parsing {
            parser.take_gap(
                role_of(self.from, *client),
                len.into(),
                &mut self.output.findings,
            );
            self.collect();
        } else {
            self.dispatcher.has_whole_streams = false;
        }
    }

    fn skippable_bytes(&self) -> u64 {
        match &self.dispatcher.parsing {
            Some(Parsing { parser, client, .. }) => {
                parser.skippable_bytes(role_of(self.from, *client))
            }
            None if may_change(*self.learned.service) => 0,
            None => u64::MAX,
        }
    }
}
