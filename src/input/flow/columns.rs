//! Makes the columns that a stream has for itself, from its rows. What was not seen is NULL.

use super::connection::{Connection, Details};
use super::opening::Handshake;
use super::rows::{Row, Rows};
use super::sequence::Holes;
use super::streams::{
    ConnectionColumn, DnsColumn, FlowStream, HandshakeColumn, HttpColumn, TlsColumn,
};
use crate::column::time::END;
use crate::column::{Cell, Column};
use crate::input::protocol::{Hello, Lookup, Request, elapsed_ns};

/// The column at `position` of a stream's schema, which is not a common one, for the rows at `indices`.
pub fn own_column(rows: &Rows, stream: FlowStream, position: usize, indices: &[u32]) -> Column {
    fn cells<'a, T>(
        rows: &'a [Row<T>],
        indices: &[u32],
        cell: impl Fn(&'a Row<T>) -> Cell<'a>,
    ) -> Column {
        indices
            .iter()
            .map(|&index| cell(&rows[index as usize]))
            .collect()
    }
    match stream {
        FlowStream::Connections => cells(&rows.connections, indices, |row| {
            of_connection(row, ConnectionColumn::ALL[position])
        }),
        FlowStream::Handshakes => cells(&rows.handshakes, indices, |row| {
            of_handshake(&row.data, HandshakeColumn::ALL[position])
        }),
        FlowStream::Dns => cells(&rows.lookups, indices, |row| {
            of_lookup(row, DnsColumn::ALL[position])
        }),
        FlowStream::Tls => cells(&rows.hellos, indices, |row| {
            of_hello(&row.data, TlsColumn::ALL[position])
        }),
        FlowStream::Http => cells(&rows.requests, indices, |row| {
            of_request(&row.data, HttpColumn::ALL[position])
        }),
    }
}

/// A pattern for the columns that every stream has. With it, a new column that has no arm fails to compile.
macro_rules! common {
    ($columns:ident) => {
        $columns::Position
            | $columns::OnTime
            | $columns::Number
            | $columns::Ts
            | $columns::Weight
            | $columns::Rank
            | $columns::Proto
            | $columns::Client
            | $columns::ClientPort
            | $columns::Server
            | $columns::ServerPort
            | $columns::CommunityId
    };
}

pub fn time(ts: i64) -> Cell<'static> {
    (ts != END).then_some(ts).into()
}

pub fn number(value: Option<impl TryInto<i64>>) -> Cell<'static> {
    value.and_then(|value| value.try_into().ok()).into()
}

fn text(value: Option<&str>) -> Cell<'_> {
    value.map_or(Cell::Null, |text| Cell::Bytes(text.as_bytes()))
}

fn of_connection(row: &Row<Connection>, column: ConnectionColumn) -> Cell<'_> {
    let connection = &row.data;
    let details = connection.details.as_deref();
    let lacks = connection.lacks;
    let client = connection.direction(connection.client);
    let server = connection.direction(connection.client.other());
    let total = |total: u64, is_unknown: bool| number((!is_unknown).then_some(total));
    let tcp_count =
        |count: fn(&Details) -> u32| total(details.map_or(0, count).into(), lacks.tcp_header);
    match column {
        ConnectionColumn::Started => time(connection.started),
        ConnectionColumn::Duration => elapsed_ns(connection.started, row.head.ts).into(),
        ConnectionColumn::State => text(Some(connection.state().name())),
        ConnectionColumn::Service => text(connection.service.map(|service| service.name())),
        ConnectionColumn::ServerName => text(connection.server_name.as_deref().map(Box::as_ref)),
        ConnectionColumn::ClientPackets => Cell::Word(client.packets.into()),
        ConnectionColumn::ServerPackets => Cell::Word(server.packets.into()),
        ConnectionColumn::ClientBytes => total(client.wire_bytes, lacks.wire_len),
        ConnectionColumn::ServerBytes => total(server.wire_bytes, lacks.wire_len),
        ConnectionColumn::ClientPayload => total(client.payload_bytes, lacks.payload_len),
        ConnectionColumn::ServerPayload => total(server.payload_bytes, lacks.payload_len),
        ConnectionColumn::Rtt => connection.opening.rtt_ns().into(),
        ConnectionColumn::Retransmissions => tcp_count(|details| details.retransmissions),
        ConnectionColumn::OutOfOrder => tcp_count(|details| details.out_of_order),
        // A text trace has no window, and no length on the wire.
        ConnectionColumn::ZeroWindows if lacks.wire_len => Cell::Null,
        ConnectionColumn::ZeroWindows => tcp_count(|details| details.zero_windows),
        ConnectionColumn::MissedBytes => {
            let holes = details.iter().flat_map(|details| &details.holes);
            total(
                holes.map(Holes::missed_bytes).sum(),
                lacks.tcp_header || lacks.payload_len,
            )
        }
        common!(ConnectionColumn) => unreachable!("{column:?} is read from a row's head"),
    }
}

fn of_handshake(handshake: &Handshake, column: HandshakeColumn) -> Cell<'static> {
    match column {
        HandshakeColumn::LastSyn => time(handshake.last_syn),
        HandshakeColumn::Syns => Cell::Word(handshake.syns.into()),
        HandshakeColumn::Outcome => text(Some(handshake.outcome.name())),
        HandshakeColumn::Rtt => handshake.rtt_ns.into(),
        common!(HandshakeColumn) => unreachable!("{column:?} is read from a row's head"),
    }
}

fn of_lookup(row: &Row<Lookup>, column: DnsColumn) -> Cell<'_> {
    let lookup = &row.data;
    match column {
        DnsColumn::Id => Cell::Word(lookup.id.into()),
        DnsColumn::Name => text(lookup.name.as_deref()),
        DnsColumn::RecordType => number(lookup.record_type),
        DnsColumn::Rcode => number(lookup.rcode),
        DnsColumn::Answers => text(lookup.answers.as_deref()),
        DnsColumn::Ttl => number(lookup.ttl),
        DnsColumn::Wait => lookup.wait_ns.into(),
        DnsColumn::Expires if row.head.ts == END => Cell::Null,
        // A lookup that waited for missing bytes can come later than its own packets say.
        DnsColumn::Expires => Cell::Word(lookup.expires.max(row.head.cause.watermark).min(END - 1)),
        common!(DnsColumn) => unreachable!("{column:?} is read from a row's head"),
    }
}

fn of_hello(hello: &Hello, column: TlsColumn) -> Cell<'_> {
    match column {
        TlsColumn::ServerName => text(hello.server_name.as_deref()),
        TlsColumn::Alpn => text(hello.alpn.as_deref()),
        TlsColumn::Version => text(hello.version.as_deref()),
        TlsColumn::Cipher => text(hello.cipher.as_deref()),
        TlsColumn::Ja4 => text(hello.ja4.as_deref()),
        common!(TlsColumn) => unreachable!("{column:?} is read from a row's head"),
    }
}

fn of_request(request: &Request, column: HttpColumn) -> Cell<'_> {
    match column {
        HttpColumn::Method => text(Some(&request.method)),
        HttpColumn::Host => text(request.host.as_deref()),
        HttpColumn::Path => text(Some(&request.path)),
        HttpColumn::UserAgent => text(request.user_agent.as_deref()),
        HttpColumn::Status => number(request.status),
        HttpColumn::ContentType => text(request.content_type.as_deref()),
        HttpColumn::RequestBytes => number(request.request_bytes),
        HttpColumn::ResponseBytes => number(request.response_bytes),
        HttpColumn::Wait => request.wait_ns.into(),
        common!(HttpColumn) => unreachable!("{column:?} is read from a row's head"),
    }
}
