//! The rows that the table gives, before any column is made of them.

use super::connection::{Connection, State};
use super::key::{End, Key};
use super::names::ServerNames;
use super::needs::{Needs, dns_end};
use super::opening::{self, Handshake};
use super::streams::FlowStream;
use crate::column::KeyHash;
use crate::column::time::{END, START};
use crate::input::packet::TCP;
use crate::input::protocol::{Findings, Hello, Lookup, Moment, Request};

/// What the rows of every stream have.
#[derive(Clone, Copy)]
pub struct RowHead {
    pub key: Key,
    pub client: End,
    /// [`END`] if its packet had no time.
    pub ts: i64,
    pub cause: Cause,
    /// It depends on no packet from before this time.
    pub since: i64,
    /// Whether the loss of one packet could make it untrue, as it could a row that says that no answer came.
    pub needs_every_packet: bool,
}

/// Why a row was given when it was. Rows are ordered by this.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cause {
    /// The packet of the batch that completed it. `None` if a timer or the end of the input did.
    pub packet: Option<u32>,
    /// The watermark at that moment.
    pub watermark: i64,
}

pub struct Row<T> {
    pub head: RowHead,
    pub data: T,
}

#[derive(Clone, Copy)]
pub struct Retransmission {
    /// The packet's place in the batch.
    pub index: u32,
    /// Of its connection's key.
    pub hash: KeyHash,
    /// When its connection started.
    pub since: i64,
}

/// The rows of each stream.
#[derive(Default)]
pub struct Rows {
    pub connections: Vec<Row<Connection>>,
    pub handshakes: Vec<Row<Handshake>>,
    pub lookups: Vec<Row<Lookup>>,
    pub hellos: Vec<Row<Hello>>,
    pub requests: Vec<Row<Request>>,
    /// The packets of the batch that are retransmissions.
    pub retransmitted: Vec<Retransmission>,
}

/// Where a shard's connections put what they find.
#[derive(Default)]
pub struct Output {
    /// Rows of the other streams are dropped.
    pub needs: Needs,
    /// Of the next rows.
    pub cause: Cause,
    /// What a parser has just found. [`Self::add_findings`] makes rows of it.
    pub findings: Findings,
    pub rows: Rows,
    pub server_names: ServerNames,
    /// Whether the snap length has cut data that a stream needs, since the user was last told.
    pub has_cut_data: bool,
}

impl Rows {
    /// The heads of one stream's rows.
    pub fn heads(&self, stream: FlowStream) -> Vec<&RowHead> {
        fn heads<T>(rows: &[Row<T>]) -> Vec<&RowHead> {
            rows.iter().map(|row| &row.head).collect()
        }
        match stream {
            FlowStream::Connections => heads(&self.connections),
            FlowStream::Handshakes => heads(&self.handshakes),
            FlowStream::Dns => heads(&self.lookups),
            FlowStream::Tls => heads(&self.hellos),
            FlowStream::Http => heads(&self.requests),
        }
    }

    /// The rows of all the parts, in their order.
    pub fn concat<const N: usize>(parts: [Self; N]) -> Self {
        let mut all = Self::default();
        // A jump in time can end every connection at once, and growing would copy them again and again.
        let connections = parts.iter().map(|part| part.connections.len());
        all.connections.reserve_exact(connections.sum());
        for mut part in parts {
            all.connections.append(&mut part.connections);
            all.handshakes.append(&mut part.handshakes);
            all.lookups.append(&mut part.lookups);
            all.hellos.append(&mut part.hellos);
            all.requests.append(&mut part.requests);
            all.retransmitted.append(&mut part.retransmitted);
        }
        all
    }

    /// Orders each stream's rows by `key`. Those with equal keys stay in their order.
    pub fn sort_by<K: Ord>(&mut self, key: impl Fn(&RowHead) -> K) {
        self.connections.sort_by_cached_key(|row| key(&row.head));
        self.handshakes.sort_by_cached_key(|row| key(&row.head));
        self.lookups.sort_by_cached_key(|row| key(&row.head));
        self.hellos.sort_by_cached_key(|row| key(&row.head));
        self.requests.sort_by_cached_key(|row| key(&row.head));
    }

    pub fn held_bytes(&self) -> usize {
        let text = |texts: &[&Option<String>]| -> usize {
            texts.iter().copied().flatten().map(String::len).sum()
        };
        let mut bytes = size_of_val(&self.connections[..])
            + size_of_val(&self.handshakes[..])
            + size_of_val(&self.lookups[..])
            + size_of_val(&self.hellos[..])
            + size_of_val(&self.requests[..])
            + size_of_val(&self.retransmitted[..]);
        for Row { data, .. } in &self.connections {
            bytes += data.held_bytes().details;
        }
        for Row { data, .. } in &self.lookups {
            bytes += text(&[&data.name, &data.answers]);
        }
        for Row { data, .. } in &self.hellos {
            bytes += text(&[&data.server_name, &data.alpn, &data.cipher, &data.ja4]);
        }
        for Row { data, .. } in &self.requests {
            bytes += data.path.len() + text(&[&data.host, &data.user_agent, &data.content_type]);
        }
        bytes
    }
}

impl Output {
    /// Whether any stream needs the data of this connection.
    #[inline]
    pub fn reads_data(&self, key: &Key) -> bool {
        self.needs.parses(FlowStream::Tls)
            || (self.needs.reads(FlowStream::Http) && key.proto == TCP)
            || (self.needs.reads(FlowStream::Dns) && dns_end(key).is_some())
    }

    pub fn add_connection(&mut self, connection: Connection) {
        if !self.needs.reads(FlowStream::Connections) {
            return;
        }
        let head = RowHead {
            key: connection.key,
            client: connection.client,
            ts: if connection.last == START {
                END
            } else {
                connection.last
            },
            cause: self.cause,
            since: connection.since(),
            needs_every_packet: matches!(connection.state(), State::Failed(_)),
        };
        self.rows.connections.push(Row {
            head,
            data: connection,
        });
    }

    pub fn add_handshake(&mut self, connection: &Connection, handshake: Handshake) {
        if !self.needs.reads(FlowStream::Handshakes) {
            return;
        }
        let own_since = handshake.first_syn.saturating_sub(opening::QUIET_NS);
        let head = RowHead {
            key: connection.key,
            client: connection.client,
            ts: handshake.first_syn,
            cause: self.cause,
            since: own_since.min(connection.earlier_since()),
            // Even a finished one would have the wrong time if its last SYN were lost.
            needs_every_packet: true,
        };
        self.rows.handshakes.push(Row {
            head,
            data: handshake,
        });
    }

    /// Makes rows of the findings, which are of the connection with this key. They depend on its packets from `since`.
    /// That is [`END`] for lookups in datagrams, where each lookup's own `since` says it all.
    #[inline]
    pub fn add_findings(&mut self, key: Key, client: End, since: i64) {
        let Findings {
            lookups,
            hellos,
            requests,
            ..
        } = &mut self.findings;
        if lookups.is_empty() && hellos.is_empty() && requests.is_empty() {
            return;
        }
        let cause = self.cause;
        let head = |first: Moment, since: i64, is_answered: bool| RowHead {
            key,
            client,
            ts: first.ts,
            cause,
            since,
            needs_every_packet: !is_answered,
        };
        let needs = self.needs;
        for data in lookups.drain(..).filter(|_| needs.reads(FlowStream::Dns)) {
            let head = head(data.asked, since.min(data.since), data.rcode.is_some());
            self.rows.lookups.push(Row { head, data });
        }
        for data in hellos.drain(..).filter(|_| needs.reads(FlowStream::Tls)) {
            let head = head(data.sent, since, data.version.is_some());
            self.rows.hellos.push(Row { head, data });
        }
        for data in requests.drain(..).filter(|_| needs.reads(FlowStream::Http)) {
            let head = head(data.sent, since, data.status.is_some());
            self.rows.requests.push(Row { head, data });
        }
    }
}
