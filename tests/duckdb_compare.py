#!/usr/bin/env python3
"""Compares weirq with DuckDB on seeded random queries over random traces.

    pip install duckdb
    python3 tests/duckdb_compare.py --weirq target/debug/weirq --queries 10000

Each query is written once, with `{ours|theirs}` wherever the dialects differ.
Every relation has the same columns, so that any operator can read any other:
times t and e, integers a and b, a flag f, text s, an address h and a float x.
Times are integers in DuckDB, and TIMESTAMPTZ only within a call. Each trace has one of several zones.
Rows are compared as multisets; tests/random checks their order.
"""

import argparse
import ipaddress
import json
import math
import random
import re
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

MS = 1_000_000
LATENESS_MS = 300
PACKETS = 120
QUERIES_PER_TRACE = 200
COLUMNS = "teabfshx"
# Each trace starts just before the clocks change in Berlin or in New York, or before a month ends in Kolkata.
ZONES = [("UTC", 1_700_000_000), ("Europe/Berlin", 1_711_846_790), ("America/New_York", 1_730_613_590),
         ("Asia/Kolkata", 1_709_231_390)]  # fmt: skip
# Their text sorts as they do.
HOSTS = ["10.0.0.1", "10.0.0.2", "10.0.1.3", "2001:db8::1", "2001:db8::2"]
TABLE = """
CREATE OR REPLACE TABLE packets (n BIGINT, late BOOLEAN, ts BIGINT, len BIGINT,
    proto BIGINT, ttl BIGINT, src TEXT, dst TEXT, src_port BIGINT, dst_port BIGINT,
    tcp_flags BIGINT, syn BOOLEAN, ack BOOLEAN);
CREATE OR REPLACE VIEW tcp AS FROM packets WHERE proto = 6;
CREATE OR REPLACE VIEW udp AS FROM packets WHERE proto = 17;
SET order_by_non_integer_literal = true;
CREATE MACRO instant(ns) AS make_timestamptz(ns // 1000);
CREATE MACRO nanoseconds(time) AS epoch_us(time) * 1000;
"""


def packet(rng):
    """An Ethernet frame, and its columns from len on."""
    hosts = rng.choice([HOSTS[:3], HOSTS[3:]])
    src, dst = rng.choice(hosts), rng.choice(hosts)
    proto, ttl = rng.choice([6, 6, 17, 253]), rng.randint(1, 6)
    ports, flags, body = [None] * 2, [None] * 3, bytes(rng.randrange(20))
    if proto != 253:
        ports = [rng.randint(1, 4), rng.choice([1, 2, 80])]
    if proto == 6:
        bits = rng.choice([2, 16, 18, 17, 4])
        flags = [bits, bool(bits & 2), bool(bits & 16)]
        body = struct.pack(">HH8xBB6x", *ports, 0x50, bits) + body
    elif proto == 17:
        body = struct.pack(">HHH2x", *ports, 8 + len(body)) + body
    if ":" in src:
        header = struct.pack(">HB3xHBB", 0x86DD, 0x60, len(body), proto, ttl)
    else:
        header = struct.pack(">HBxH4xBB2x", 0x800, 0x45, 20 + len(body), ttl, proto)
    addresses = b"".join(ipaddress.ip_address(host).packed for host in (src, dst))
    frame = bytes(12) + header + addresses + body
    return frame, [len(frame), proto, ttl, src, dst, *ports, *flags]


def trace(rng, start_s):
    """A pcap file with ties, gaps and late packets, and the rows that it holds."""
    clock, times = 1000 * start_s, []
    for _ in range(PACKETS):
        clock += rng.choice([0, 0, 50, 50, 100, 150] * 6 + [3000])
        times.append((clock - rng.choice([0] * 20 + [50, 100, 300, 350, 2000])) * MS)
    file = struct.pack("<6I", 0xA1B23C4D, 0x40002, 0, 0, 1 << 18, 1)
    rows, position = [], 0
    for n, ts in enumerate(times):
        position = max(position, min(times[n : n + 16]))
        frame, columns = packet(rng)
        file += struct.pack("<4I", *divmod(ts, 10**9), len(frame), len(frame)) + frame
        rows.append([n, ts < position - LATENESS_MS * MS, ts, *columns])
    return file, rows


def dialect(sql, side):
    """Keeps one side of each {ours|theirs}, from the inside out."""
    count = 1
    while count:
        sql, count = re.subn(r"\{([^{}|]*)\|([^{}|]*)\}", rf"\{side + 1}", sql)
    return sql.replace(" BITOR ", " | ").replace(" CONCAT ", " || ")


def either(ours, theirs):
    return "{" + ours + "|" + theirs + "}"


def span(ms):
    return either(f"INTERVAL '{ms} milliseconds'", f"({ms * MS})::BIGINT")


def listed(items):
    return ", ".join(f"{item} AS {name}" for item, name in zip(items, COLUMNS))


@dataclass
class Relation:
    sql: str
    # The columns that a window may follow.
    clocks: str = "t"
    # The slide and size of the windows whose edges are t and e.
    window: tuple | None = None
    # Rows are still packets, and DuckDB's have the columns n and late.
    is_packets: bool = False

    def on_time(self):
        if not self.is_packets:
            return f"({self.sql})"
        return "(" + either("", "FROM (") + self.sql + either("", ") WHERE NOT late") + ")"


class Generator:
    def __init__(self, rng, zone):
        self.rng = rng
        self.zone = zone

    def pick(self, *choices):
        choice = self.rng.choice(choices)
        return choice() if callable(choice) else choice

    def maybe(self, text):
        return self.pick("", text)

    def expr(self, kind, depth=2, tables=("",)):
        """An expression of the type of column a, f, s or h."""
        if depth == 0 or self.rng.random() < 0.25:
            if self.rng.random() < 0.8 or kind == "h":
                return self.pick(*tables) + (self.pick("a", "b") if kind == "a" else kind)
            return {
                "a": f"CAST({self.pick(-3, 0, 1, 2, 5, 'NULL')} AS BIGINT)",
                "f": self.pick("TRUE", "FALSE", "CAST(NULL AS BOOLEAN)"),
                "s": self.pick("'1'", "'Ab'", "'10.0.0.1'", "CAST(NULL AS TEXT)"),
            }[kind]
        form = self.pick(*FORMS[kind], *SHARED_FORMS).replace("$_", "$" + kind)
        form = form.replace("$?", "$" + self.pick(*"aaash"))
        form = form.replace("$=", self.pick("=", "<>", "<", "<=", ">", ">="))
        form = form.replace("$!", self.maybe("NOT "))
        form = re.sub(r"\$t", lambda _: self.instant(tables), form)
        form = re.sub(r"\$\[(.*?)\]", lambda match: self.pick(*match[1].split(";")), form)
        form = form.replace("$z", f"'{self.zone}'")
        parts = {}

        def part(match):
            if match[0] not in parts or not match[2]:
                parts[match[0]] = self.expr(match[1], depth - 1, tables)
            return parts[match[0]]

        return "(" + re.sub(r"\$([afsh])(\d?)", part, form) + ")"

    def instant(self, tables):
        """A row's time, moved by some days."""
        time, ms = self.pick(*tables) + "t", self.pick(0, 0, 0, 1, 200, -45) * 86_400_000
        return either(f"({time} + {span(ms)})", f"instant({time} + {span(ms)})")

    def where(self, clause="WHERE", tables=("",)):
        if self.rng.random() < 0.65:
            return ""
        return f" {clause} {self.expr('f', 2, tables)}"

    def values(self, tables=("",)):
        a, b, *rest = (self.expr(kind, self.pick(0, 1, 2), tables) for kind in "aafsh")
        return [f"{a} % 1000", f"{b} % 7", *rest]

    def scan(self):
        items = [
            "ts",
            "ts",
            self.pick("len", "dst_port", "tcp_flags", "ttl - 3"),
            self.pick("src_port", "ttl"),
            self.pick("syn", "ack", "ttl > 3"),
            self.pick("CAST(dst AS TEXT)", "CAST(dst_port AS TEXT)"),
            self.pick("src", "dst"),
            "CAST(len AS DOUBLE) / 4",
        ]
        stream = self.pick("packets", "packets", "tcp", "udp")
        sql = f"SELECT {listed(items)}{either('', ', n, late')} FROM {stream}"
        return Relation(sql, is_packets=True)

    def project(self, source):
        items = listed(["t", "e", *self.values(), "x"])
        items += either("", ", n, late") if source.is_packets else ""
        sql = self.pick(
            f"SELECT {items} FROM ({source.sql}) q",
            f"WITH q AS ({source.sql}) SELECT {items} FROM q",
        )
        return replace(source, sql=sql + self.where())

    def packets(self):
        return self.pick(self.scan, lambda: self.project(self.scan()))

    def shape(self):
        slide, size = self.pick(
            (500, 500), (1000, 1000), (2000, 2000), (700, 700),
            (500, 1000), (400, 1000), (1000, 300),
        )  # fmt: skip
        return slide, size, self.pick(0, 0, 0, 250, -1100)

    def windows(self, source, shape):
        (slide, size, offset), time = shape, self.pick(*source.clocks)
        last = f", {span(offset)}" if offset else ""
        ours = f"HOP(({source.sql}), {time}, {span(slide)}, {span(size)}{last})"
        if slide == size:
            ours = f"TUMBLE(({source.sql}), {time}, {span(size)}{last})"
        theirs = (
            f"(SELECT *, (({time} - {span(offset)}) // {span(slide)} - k) * {span(slide)} + {span(offset)} AS window_start,"
            f" window_start + {span(size)} AS window_end"
            f" FROM {source.on_time()}, range(3) r(k) WHERE {time} < window_end)"
        )
        return either(ours, theirs)

    def sessions(self, source, keys, where):
        gap, time = span(self.pick(50, 100, 300, 1000)), self.pick(*source.clocks)
        by = ", ".join(["0 + 0", *keys])
        theirs = f"""(SELECT *, min({time}) OVER w AS window_start,
            max({time}) OVER w + {gap} AS window_end
            FROM (SELECT *, sum(is_new::INT) OVER (PARTITION BY {by} ORDER BY {time}) AS id
                FROM (SELECT *, coalesce({time} - lag({time})
                    OVER (PARTITION BY {by} ORDER BY {time}) >= {gap}, TRUE) AS is_new
                    FROM {source.on_time()} {where}))
            WINDOW w AS (PARTITION BY {by}, id))"""
        return either(f"SESSION(({source.sql}), {time}, {gap})", theirs)

    def aggregate(self, kind, is_packets=False, over=""):
        value = "a" if kind == "x" else self.expr(kind, 1)
        distinct = self.pick("", "", "DISTINCT ")
        names = {"a": ["sum", "count", "bit_or", "min", "max"], "x": ["avg", "stddev", "median"]}
        names["f"] = ["min", "max", "bool_and", "bool_or"]
        name = self.pick(*names.get(kind, ["min", "max"]))
        if " PRECEDING AND" in over:
            distinct = ""
        calls = [f"{name}({distinct}{value})"] * 4
        if kind == "x":
            share = self.pick(0, 0.1, 0.5, 0.99, 1)
            calls.append(f"quantile_cont({distinct}a, {share})")
            if not over:
                calls.append(f"percentile_cont({share}) WITHIN GROUP (ORDER BY a{self.maybe(' DESC')})")
        if kind == "s" and not over:
            separator = self.pick("','", "''", "' - '")
            calls.append(f"left(string_agg(DISTINCT s, {separator} ORDER BY s{self.maybe(' DESC')})#, 40)")
            keys = self.order(self.rng.sample("abfh", 2)).replace("q.", "")
            calls.append(f"left(string_agg({value}, {separator} ORDER BY {keys}, {value})#, 40)")
        if is_packets and kind != "x" and not over:
            order = either("", " ORDER BY t, n")
            calls.append(f"any_value({value}{order})")
            calls.append(f"arg_{self.pick('min', 'max')}({value}, {self.pick(*'absh')}{order})")
        if kind == "a" and " PRECEDING AND" not in over:
            pair = either("b, s", "CASE WHEN b IS NOT NULL AND s IS NOT NULL THEN (b, s) END")
            calls += ["count(*)", f"count(DISTINCT {pair})"]
        if is_packets and kind != "x":
            order = either("", " ORDER BY t, n")
            calls += [f"first({value}{order})", f"last({value}{order})"]
        test = self.where()
        clauses, call = (f" FILTER ({test})" if test else "") + over, self.pick(*calls)
        # A call within another marks the place of its clauses.
        call = call.replace(")#,", f"){clauses},") if ")#," in call else call + clauses
        return either(call, f"({call})::BIGINT") if kind == "a" else call

    def grouped(self, source, shape):
        """Groups by a shape's windows, by "session", or with None over the whole input."""
        keys = self.rng.sample("bfsh", self.pick(0, 1, 1, 2))
        items = [
            name if name in keys else self.aggregate(kind, source.is_packets)
            for name, kind in zip("abfshx", "aafshx")
        ]
        where, edges = self.where(), ["window_start", "window_end"]
        if shape is None:
            rows, edges, result = f"({source.sql})", ["min(t)", "max(e)"], Relation("", "")
        elif shape == "session":
            rows, result = self.sessions(source, keys, where), Relation("", "e")
        else:
            rows, result = self.windows(source, shape), Relation("", "te", shape)
        by = ", ".join("q." + key for key in (edges if shape else []) + keys)
        sql = f"SELECT {listed(edges + items)} FROM {rows} q{where}"
        sql += f" GROUP BY {by}" if by else ""
        return replace(result, sql=sql + self.pick("", "", " HAVING count(*) > 1"))

    def bucketed(self, source):
        """Groups by a bucket of time, which as a window leaves late packets out."""
        time = self.pick(*source.clocks)
        unit = self.pick("second", "minute", "day", "week", "month")
        width = self.pick("700 milliseconds", "7 minutes", "6 hours", "2 days", "5 months")
        ours, theirs = self.pick(
            (f"date_trunc('{unit}', q.{time})", f"date_trunc('{unit}', instant(q.{time}))"),
            (f"time_bucket(INTERVAL '{width}', q.{time})", f"time_bucket(INTERVAL '{width}', instant(q.{time}), '{self.zone}')"),
        )
        bucket, keys = either(ours, f"nanoseconds({theirs})"), self.rng.sample("bfsh", self.pick(0, 1))
        items = [
            name if name in keys else self.aggregate(kind, source.is_packets)
            for name, kind in zip("abfshx", "aafshx")
        ]
        by = ", ".join([bucket, *("q." + key for key in keys)])
        sql = f"SELECT {listed([bucket, 'max(q.e)', *items])} FROM {source.on_time()} q{self.where()} GROUP BY {by}"
        return Relation(sql, "")

    def with_subquery(self, source):
        inner = f"FROM ({self.timed(self.pick(0, 0, 1)).sql}) r"
        column = self.pick(*"absh")
        test = self.pick(
            f"{column} {self.maybe('NOT ')}IN (SELECT {column} {inner}{self.where()})",
            f"{column} {self.pick('=', '<', '>=')} (SELECT {self.pick('min', 'max')}({column}) {inner}{self.where()})",
            f"{self.maybe('NOT ')}EXISTS (SELECT a {inner}{self.where()})",
        )
        sql = self.pick(
            f"SELECT * FROM ({source.sql}) q WHERE {test}",
            f"SELECT * EXCLUDE (f), {test} AS f FROM ({source.sql}) q",
        )
        return replace(source, sql=sql)

    def leading(self, source):
        """Orders by every column, so that ties can't matter."""
        by = self.maybe("PARTITION BY b") + " ORDER BY " + self.order(self.rng.sample("teabfsh", 7))
        lead = f"lead({self.expr('a', 1)}{self.pick('', ', 2', ', 3, -1')}) OVER ({by})"
        items = listed(["t", "e", lead, "b", "f", f"first_value(s) OVER ({by})", "h", "CAST(b AS DOUBLE)"])
        return Relation(f"SELECT {items} FROM ({source.sql}) q{self.where()}", "")

    def windowed(self, depth, shape):
        """A relation whose t and e are the edges of this shape's windows."""

        def inner():
            return self.windowed(depth - 1, shape)

        def assigned():
            items = listed(["window_start", "window_end", *"abfshx"])
            rows = self.windows(self.timed(depth - 1), shape)
            return Relation(f"SELECT {items} FROM {rows} q{self.where()}", "te", shape)

        def grouped():
            return self.grouped(self.timed(depth - 1), shape)

        if depth <= 0:
            return self.pick(grouped, grouped, assigned)
        return self.pick(
            grouped,
            assigned,
            lambda: self.window_join(inner(), self.windowed(0, shape)),
            lambda: self.window_join(self.windowed(0, shape), inner()),
            lambda: self.union(inner(), inner()),
            lambda: self.pick_of(self.project, self.distinct, self.top)(inner()),
            lambda: self.pick_of(self.over, self.over, self.running)(inner()),
        )

    def pick_of(self, *steps):
        return self.rng.choice(steps)

    def timed(self, depth):
        """A relation that has a clock."""
        if depth <= 0:
            return self.packets()

        def inner():
            return self.timed(depth - 1)

        for _ in range(100):
            relation = self.pick(
                lambda: self.windowed(depth - 1, self.shape()),
                lambda: self.grouped(inner(), "session"),
                lambda: self.interval_join(inner(), inner()),
                lambda: self.running(inner()),
                lambda: self.project(inner()),
                lambda: self.with_subquery(inner()),
            )
            if relation.clocks:
                break
        return relation

    def joined(self, left, right, kind, edges, on):
        both = ("l.", "r.")
        keys = self.rng.sample("bfsh", self.pick(1, 1, 2))
        on += "".join(f" AND l.{key} = r.{key}" for key in keys) + self.where("AND", both)
        items = listed([*edges, *self.values(both), self.pick("l.x", "r.x")])
        sides = f"{left.on_time()} l {kind} JOIN {right.on_time()} r"
        return f"SELECT {items} FROM {sides} ON {on}{self.where('WHERE', both)}"

    def window_join(self, left, right):
        kind, edges = self.pick("INNER", "LEFT", "RIGHT", "FULL"), ["l.t", "l.e"]
        on = self.pick("l.t = r.t", "r.e = l.e")
        if kind in ("RIGHT", "FULL"):
            edges = ["coalesce(l.t, r.t)", "coalesce(l.e, r.e)"]
        elif self.rng.random() < 0.3:
            on = f"l.t = r.t {self.pick('+', '-')} {span(left.window[0])}"
        return replace(left, sql=self.joined(left, right, kind, edges, on))

    def interval_join(self, left, right):
        ours, theirs = "l." + self.pick(*left.clocks), "r." + self.pick(*right.clocks)
        low = self.pick(-500, -100, 0, 0, 50)
        low, high = (f"{ours} + {span(ms)}" for ms in (low, low + self.pick(50, 200, 600)))
        on = self.pick(
            f"{theirs} BETWEEN {low} AND {high}", f"{theirs} > {low} AND {high} > {theirs}"
        )
        kind = self.pick("INNER", "LEFT")
        return Relation(self.joined(left, right, kind, [ours, theirs], on))

    def union(self, *branches):
        columns = ", ".join(COLUMNS)
        operator = self.pick(" UNION ALL ", " UNION ALL ", " UNION ")
        if operator == " UNION ":
            # Floats that differ in their last digits would be one row in one engine and two in the other.
            columns = columns.replace("x", "CAST(a AS DOUBLE) AS x")
        sql = operator.join(f"SELECT {columns} FROM ({b.sql}) q" for b in branches)
        if operator == " UNION " and not branches[0].window:
            return Relation(sql, "")
        return replace(branches[0], sql=sql, is_packets=False)

    def distinct(self, source):
        items = listed(["t", "e", "a % 2", "b % 2", "f", "s", "h", "CAST(b % 2 AS DOUBLE)"])
        sql = f"SELECT DISTINCT {items} FROM ({source.sql}) q"
        return replace(source, sql=sql, is_packets=False)

    def order(self, names):
        """PostgreSQL puts NULLs first when descending, and DuckDB must be told."""
        ways = ["", " NULLS FIRST", " DESC NULLS LAST", " DESC" + either("", " NULLS FIRST")]
        return ", ".join("q." + name + self.pick(*ways) for name in names)

    def top(self, source):
        """Sorts by every column, so that ties can't matter."""
        order, limit, skip = self.order(self.rng.sample("teabfsh", 7)), 3, self.pick(0, 0, 1)
        items = listed([*"teabfsh", "CAST(a AS DOUBLE)"])
        ours = theirs = f"ORDER BY {order} LIMIT {limit} OFFSET {skip}"
        if source.window:
            place = f"row_number() OVER (PARTITION BY t ORDER BY {order})"
            theirs = f"QUALIFY {place} BETWEEN {skip + 1} AND {skip + limit}"
        sql = f"SELECT {items} FROM ({source.sql}) q {either(ours, theirs)}"
        return replace(source, sql=sql, is_packets=False)

    def over(self, source):
        by = "PARTITION BY " + ", ".join(["q.t", *self.rng.sample("bfh", self.pick(0, 1))])
        order = "ORDER BY " + self.order(self.rng.sample("abs", self.pick(1, 2)))
        every = "ORDER BY " + self.order(self.rng.sample("eabfsh", 6))

        def call():
            return self.pick(
                f"{self.pick('rank', 'dense_rank')}() OVER ({by} {order})",
                self.aggregate("a", over=f" OVER ({by} {self.maybe(order)})"),
            )

        place = f"row_number() OVER ({by} {every})"
        first, qualify = self.pick(
            (place, ""), (call(), ""), (call(), f" QUALIFY {self.pick(place, call)} <= 2")
        )
        items = listed(["t", "e", first, *"bfsh", "CAST(b AS DOUBLE)"])
        sql = f"SELECT {items} FROM ({source.sql}) q{self.where()}{qualify}"
        return replace(source, sql=sql, is_packets=False)

    def running(self, source):
        time, keys = self.pick(*source.clocks), self.rng.sample("bfsh", self.pick(0, 1, 2))
        by = ("PARTITION BY " + ", ".join(keys) if keys else "") + f" ORDER BY {time}"

        def call(kind):
            calls = [self.aggregate(kind, over=f" OVER ({by})")]
            if source.is_packets:
                exact = by + either("", ", n")
                calls.append(self.aggregate(kind, over=f" OVER ({exact} ROWS UNBOUNDED PRECEDING)"))
                moving = f" OVER ({exact} ROWS BETWEEN {self.pick(0, 1, 2, 7)} PRECEDING AND CURRENT ROW)"
                calls += [self.aggregate(kind, over=moving)] * 2
                if kind == "a":
                    calls.append(f"first_value({self.expr('a', 1)}){self.pick(moving, f' OVER ({exact})')}")
                    rest = self.pick("", ", 2", ", 3, -1")
                    calls.append(f"lag({self.expr('a', 1)}{rest}) OVER ({exact})")
            return self.pick(*calls)

        items = listed(["t", "e", call("a"), *"bfsh", self.pick("x", lambda: call("x"))])
        sql = f"SELECT {items} FROM {source.on_time()} q{self.where()}"
        return Relation(sql, source.clocks if source.window else time, source.window)

    def query(self):
        depth = self.pick(0, 1, 1, 2, 2, 3)
        relation = self.pick(
            lambda: self.timed(depth),
            lambda: self.timed(depth),
            lambda: self.windowed(min(depth, 2), self.shape()),
            lambda: self.windowed(min(depth, 2), self.shape()),
            lambda: self.grouped(self.timed(depth), None),
            lambda: self.union(self.timed(depth), self.timed(1)),
            lambda: self.pick_of(self.bucketed, self.bucketed, self.leading)(self.timed(depth)),
            lambda: self.pick_of(self.distinct, self.top, self.over)(self.timed(depth)),
        )
        times = [either(f"epoch_ns({name})", name) for name in "te"]
        return f"SELECT {listed([*times, *'abfshx'])} FROM ({relation.sql}) q"


# $a stands for any integer expression, and each $a1 for the same one. $_ has the
# form's own type, $? any one type, $= is a comparison and $! an optional NOT. $t is a time, $z the
# zone, and $[x;y] one of x and y.
SHARED_FORMS = [
    "CASE WHEN $f THEN $_ ELSE $_ END",
    "CASE $a WHEN 1 THEN $_ WHEN $a THEN $_ END",
    "if($f, $_, $_)",
    "coalesce($_, $_)",
    "nullif($_, $_)",
    "least($_, $_)",
    "greatest($_, $_, $_)",
]
FORMS = {
    "a": [
        "$a + $a", "$a - $a", "$a * ($a % 10)", "- $a", "abs($a)",
        "{$a1 / $a2|$a1 // nullif($a2, 0)}", "{$a1 % $a2|$a1 % nullif($a2, 0)}",
        "$a & $a", "$a BITOR $a", "{$a1 ^ $a2|xor($a1, $a2)}", "{$a1 # $a2|xor($a1, $a2)}",
        "$a >> 1", "length($s)", "CAST($f AS BIGINT)", "CAST(CAST($a AS TEXT) AS BIGINT)",
        "CAST(round(CAST($a AS DOUBLE) / 4) AS BIGINT)", "CAST(floor(CAST($a AS DOUBLE) / 2) AS BIGINT)",
        "position($s IN $s)", "position('0' IN $s)",
        "{get_byte(CAST($s1 AS BYTEA), 1)|CASE WHEN strlen($s1) > 1 THEN CAST('0x' CONCAT substring(hex($s1), 3, 2) AS BIGINT) END}",
        "CAST(floor(power($a % 5, $[0;2;3])) AS BIGINT)", "CAST(floor(10 * exp($a % 5)) AS BIGINT)",
        "CAST(floor(100 * $[log2;log10](abs($a % 900) + 1.5)) AS BIGINT)",
        "extract($[year;quarter;month;week;day;dow;isodow;doy;hour;minute;second;millisecond] FROM $t)",
        "extract($[day;hour;minute] FROM $t AT TIME ZONE '$[Asia/Kathmandu;America/St_Johns]')",
        "CAST(floor(epoch($t)) AS BIGINT) % 100000",
        "CAST(epoch(date_trunc('$[minute;day;week;month;quarter;year]', $t)) AS BIGINT) % 99991",
        "CAST(epoch(time_bucket(INTERVAL '$[7 minutes;5 hours;3 days;2 months]', $t{|, $z})) AS BIGINT) % 99991",
        "CAST(epoch(time_bucket(INTERVAL '7 minutes', $t, $[TIMESTAMPTZ '2001-02-03 04:05:06Z';TIMESTAMPTZ '2030-01-01 00:00:01Z'])) AS BIGINT) % 99991",
    ],
    "f": [
        "$? $= $?", "$? $= $?", "$a $= 2", "$f AND $f", "$f OR $f", "NOT $f",
        "$? IS $!NULL", "$f IS $!TRUE", "$? IS $!DISTINCT FROM $?",
        "$a $!IN (1, 2, 80)", "$a $!IN (3, NULL)", "$? $!IN ($?, $?)", "$? $!BETWEEN $? AND $?",
        "$s $!LIKE '1%'", "$s $!LIKE '%0._'", "$s $!LIKE '%:%1'", "$s $!LIKE '_'", "$s ILIKE 'a%'",
        "contains($s, $s)", "CAST($a AS BOOLEAN)", "{$h1 <<= '10.0.0.0/24'|$h1 LIKE '10.0.0.%'}",
        "{$h1 <> '10.0.0.0/24'|$h1 NOT LIKE '10.0.0.%'}", "starts_with($s, $s)", "ends_with($s, '1')",
        "{$h1 IN ('10.0.0.0/24', '2001:db8::2')|$h1 IN ('10.0.0.1', '10.0.0.2', '2001:db8::2')}",
        "{$s1 ~ '0\\.[01]'|regexp_matches($s1, '0\\.[01]')}", "regexp_matches($s, '$[^a;\\d+$;B$]', '$[i;c]')",
        "$t > TIMESTAMPTZ '2024-03-31 03:00:02'",
    ],
    "s": [
        "lower($s)", "upper($s)", "substring($s, 2, 3)",
        "CAST($a AS TEXT)", "CAST($h AS TEXT)", "CAST($f AS TEXT)",
        "split_part($s, '$[.;:;;0.]', $a % 4)", "left(concat($s, $a, $f), 30)", "left(replace($s, '$[0;.;;10]', $s), 30)",
        "$[left;right]($s, $a % 6)", "$[trim;ltrim;rtrim]($s, '$[1;10.;é]')", "trim(concat(' é', $s, ' '))",
        "hex($a)", "left(hex($s), 30)", "regexp_extract($s, '(\\d+)\\.(\\d)?', $[0;1;2])",
        "left(regexp_replace($s, '$[(0);(\\d*);(b)]', '<\\1>', '$[g;i;gi]'), 30)",
        "strftime($t, '$[%Y-%m-%d %H:%M:%S.%g;%a %b %-d %I %p;%j %U %V %G %y %%;%c %f %z]')",
        "strftime(to_timestamp($a % 1000 * $[86400;0.25]), '%x %X.%g')",
        "strftime(($t AT TIME ZONE 'Asia/Tokyo') AT TIME ZONE 'Europe/Lisbon', '%d %H:%M')",
    ],
    "h": [],
}  # fmt: skip


def difference(ours, theirs):
    """The first pair of rows that differ, once both are sorted."""

    def key(row):
        return repr(row[:-1]), -math.inf if row[-1] is None else row[-1]

    for a, b in zip(sorted(ours, key=key), sorted(theirs, key=key)):
        is_close = None not in (a[-1], b[-1]) and math.isclose(a[-1], b[-1], abs_tol=1e-7)
        if a[:-1] != b[:-1] or not (is_close or a[-1] == b[-1]):
            return f"weirq has {a} where DuckDB has {b}"
    return None if len(ours) == len(theirs) else f"{len(ours)} rows, not {len(theirs)}"


def run_weirq(command, folder, queries):
    """Each query's rows, or its error. A run that fails is split to find the culprit."""
    views = Path(tempfile.mkdtemp(dir=folder))
    for n, sql in enumerate(queries):
        (views / f"v{n}.sql").write_text(f"CREATE VIEW v{n} AS {dialect(sql, 0)}")
    ran = subprocess.run([*command, "-q", views], cwd=folder, capture_output=True, text=True, check=False)
    if ran.returncode == 0:
        files = ((folder / "out").glob(f"v{n}.*") for n in range(len(queries)))
        texts = (next(file).read_text().splitlines() for file in files)
        return [[tuple(json.loads(line).values()) for line in text] for text in texts]
    if len(queries) == 1:
        return [ran.stderr or f"exit status {ran.returncode}"]
    halves = queries[: len(queries) // 2], queries[len(queries) // 2 :]
    return [rows for half in halves for rows in run_weirq(command, folder, half)]


def compare(weirq, seed, count):
    """Yields each query over one trace, its number of rows, and what went wrong."""
    rng = random.Random(seed)
    zone, start_s = ZONES[seed % len(ZONES)]
    file, rows = trace(rng, start_s)
    database = duckdb.connect(config={"threads": 1})
    database.execute(TABLE)
    database.execute(f"SET timezone = '{zone}'")
    values = ", ".join(str(tuple(row)).replace("None", "NULL") for row in rows)
    database.execute(f"INSERT INTO packets VALUES {values}")
    # Planning would take most of the time, and the plain plan is the better witness.
    database.execute("PRAGMA disable_optimizer")
    queries = [Generator(rng, zone).query() for _ in range(count)]
    command = [weirq, "run", "-r", "trace.pcap", "-o", "out", "--timezone", zone]
    command += ["--format", "json", "--lateness", f"{LATENESS_MS}ms"]
    command += ["--buffer", str(rng.choice([3, 17, 1000]))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trace.pcap").write_bytes(file)
        answers = run_weirq(command, Path(folder), queries)
    for sql, ours in zip(queries, answers):
        try:
            theirs = database.execute(dialect(sql, 1)).fetchall()
        except duckdb.Error as error:
            yield sql, 0, f"DuckDB failed: {error}"
        else:
            yield sql, len(theirs), ours if isinstance(ours, str) else difference(ours, theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--weirq", type=Path, default="target/debug/weirq")
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first trace")
    options = parser.parse_args()
    done = rows = faults = 0
    for seed, first in enumerate(range(0, options.queries, QUERIES_PER_TRACE), options.seed):
        count = min(QUERIES_PER_TRACE, options.queries - first)
        for sql, found, fault in compare(options.weirq.resolve(), seed, count):
            done, rows, faults = done + 1, rows + found, faults + bool(fault)
            if fault:
                print(f"seed {seed}: {fault}\n  weirq: {dialect(sql, 0)}\n")
        print(f"{done} queries, {rows} rows, {faults} disagreements", flush=True)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
