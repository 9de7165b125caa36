"""Times weirq beside DuckDB and tcpdump on synthetic traces, and prints a Markdown table.

Usage: python3 benches/compare.py [WORD ...]    only the cases whose names hold one of the words

Needs a release build, the duckdb package, tcpdump, editcap, gzip and GNU time. Traces are made once, in target/bench.
weirq and tcpdump are timed as whole processes. DuckDB is timed without its start-up, and does not sort its results.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

ROOT = Path(__file__).resolve().parent.parent
BINARY, FOLDER = ROOT / "target/release/weirq", ROOT / "target/bench"
PACKETS, REPEATS = 4_000_000, 5
COLUMNS = "{ts: 'DOUBLE', src: 'INTEGER', dst: 'INTEGER', src_port: 'INTEGER', dst_port: 'INTEGER', payload_len: 'INTEGER'}"

# Each question in weirq's SQL, and in DuckDB's.
Question = tuple[str, str]
COUNT: Question = ("SELECT count(*) FROM tcp",) * 2
EVERY_ROW: Question = ("SELECT ts, src, dst, src_port, dst_port, payload_len FROM tcp", "FROM tcp")
SESSIONS: Question = (
    "SELECT window_start, src, dst, count(*) FROM SESSION(tcp, ts, INTERVAL '5' SECOND) GROUP BY window_start, src, dst",
    """SELECT min(ts), src, dst, count(*) FROM (
        SELECT *, sum(fresh) OVER (PARTITION BY src, dst ORDER BY ts) AS session FROM (
            SELECT ts, src, dst, (ts - lag(ts, 1, 0) OVER (PARTITION BY src, dst ORDER BY ts) >= 5)::INT AS fresh FROM tcp))
    GROUP BY src, dst, session""",
)
JOIN = """SELECT a.ts, b.ts AS answered, a.src FROM tcp a JOIN tcp b ON a.src = b.dst AND a.dst = b.src
    AND a.src_port = b.dst_port AND a.dst_port = b.src_port AND b.ts BETWEEN a.ts AND a.ts + {}
    WHERE a.payload_len = 0 AND b.payload_len > 1000"""
INTERVAL_JOIN: Question = (JOIN.format("INTERVAL '0.1' SECOND"), JOIN.format("0.1"))
LAG: Question = ("SELECT src, ts - lag(ts) OVER (PARTITION BY src ORDER BY ts) AS gap FROM tcp",) * 2


@dataclass
class Case:
    name: str
    trace: str
    questions: Sequence[Question]
    to_file: bool = False


def grouped(keys: str, seconds: float, where: str = "true") -> Question:
    rest = f"{keys}, count(*), sum(payload_len) FROM {{}} WHERE {where} GROUP BY ALL"
    ours = "SELECT window_start, " + rest.format(f"TUMBLE(tcp, ts, INTERVAL '{seconds}' SECOND)")
    return ours, f"SELECT floor(ts / {seconds}), " + rest.format("tcp")


def many(count: int) -> list[Question]:
    keys = ("src", "dst", "dst_port", "src, dst")
    return [grouped(keys[n % 4], 10 + 10 * (n // 4 % 4), f"payload_len >= {n // 16 * 100}") for n in range(count)]


def cases() -> Iterator[Case]:
    yield Case("read text", "usual.tcp", [COUNT])
    yield Case("read pcap", "usual.pcap", [COUNT])
    for count in (1, 8, 64):
        yield Case(f"{count} grouping {'query' if count == 1 else 'queries'}", "usual.tcp", many(count))
    yield Case("gzip text", "usual.tcp.gz", many(1))
    yield Case("a million groups in a window", "usual.tcp", [grouped("src, src_port, payload_len", 86400)])
    yield Case("one hot key", "hot.tcp", many(1))
    yield Case("millisecond windows", "usual.tcp", [grouped("dst_port", 0.001)])
    for name, question in {"sessions": SESSIONS, "interval join": INTERVAL_JOIN, "lag": LAG}.items():
        yield Case(name, "usual.tcp", [question])
        yield Case(f"{name}, one hot key", "hot.tcp", [question])
    yield Case("CSV to a file", "usual.tcp", [EVERY_ROW], to_file=True)
    for name, trace in {"pcap": "usual.pcap", "pcapng": "usual.pcapng", "IPv6": "six.pcap", "full-size": "full.pcap"}.items():
        yield Case(f"grouping, {name}", trace, many(1))


def call(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stderr


def trace(name: str) -> Path:
    path = FOLDER / name
    if path.exists():
        return path
    FOLDER.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".gz":
        call("gzip", "-k1", trace(path.stem))
    elif path.suffix == ".pcapng":
        call("editcap", "-F", "pcapng", trace(path.stem + ".pcap"), path)
    else:
        kind = path.stem.removesuffix("-long")
        options = {"hot": ["--hosts", "2"], "six": ["--ipv6"], "full": ["--full"]}.get(kind, [])
        count = PACKETS // 4 if kind == "full" else PACKETS if kind == path.stem else 10 * PACKETS
        call(BINARY, "gen", "-c", count, "-o", path, *options)
    return path


def duck(case: Case) -> None:
    db, kind = duckdb.connect(), "TABLE" if len(case.questions) > 1 else "VIEW"
    db.execute(f"""SET preserve_insertion_order = false; SET enable_progress_bar = false; CREATE {kind} tcp AS
        FROM read_csv('{trace(case.trace)}', delim = ' ', header = false, auto_detect = false, columns = {COLUMNS})""")
    for _, sql in case.questions:
        # Every column is summed, so that none is optimised away.
        db.execute(f"COPY ({sql}) TO '{FOLDER}/duck.csv'" if case.to_file else f"SELECT sum(COLUMNS(*)) FROM ({sql})").fetchall()


def tcpdump(path: Path) -> None:
    """Only reads the file, since the filter matches nothing."""
    call("tcpdump", "-nr", path, "ip host 10.255.255.254")


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def peak_mib(command: Sequence[object]) -> int:
    return int(call("/usr/bin/time", "-f", "%M", *command).split()[-1]) // 1024


def row(case: Case) -> str:
    path = trace(case.trace)
    output = ["-o", str(FOLDER)] if case.to_file else ["--format", "null"]
    command = [BINARY, "run", "-r", path, *output, *(part for sql, _ in case.questions for part in ("-e", sql))]
    is_capture = ".pcap" in path.suffix

    def peer() -> None:
        if is_capture:
            tcpdump(path)
        else:
            duck(case)

    mib = peak_mib(command)
    pairs = [(seconds(call, *command), seconds(peer)) for _ in range(REPEATS)]
    ours, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
    name = "tcpdump, only reading" if is_capture else "DuckDB"
    return f"| {case.name} | {ours:.3f} s | {mib} MiB | {name} | {theirs:.3f} s | {theirs / ours:.1f}× |"


def main(words: Sequence[str]) -> None:
    print("| case | weirq | its peak memory | peer | peer's time | ratio |\n| --- | --- | --- | --- | --- | --- |")
    for case in cases():
        if not words or any(word in case.name for word in words):
            print(row(case), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
