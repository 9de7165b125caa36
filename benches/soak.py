"""Runs a monitor on a veth through floods, reloads, stalls and kills, and checks that it stays well.

Usage: python3 benches/soak.py [MINUTES [CAPTURE ...]]    the default is 30

The queries are the twenty questions, four protocol streams and the example views, in rotated Parquet files. The steady
traffic is the Ethernet captures, or else a synthetic trace. It needs a release build, mergecap and what veth.py does.

Exits with 1 if a packet is unaccounted for, a finished file can't be read or has changed, or memory grows.
"""

import hashlib
import json
import random
import shutil
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import duckdb
from compare import BINARY, FOLDER, ROOT, call
from connections import SYN, record
from live import full_frames
from twenty import STREAMS, TWENTY
from veth import RECEIVER, Veth, veth_pair

# Each round has steady traffic, a reload, and in turn a flood or a stall.
ROUND_S, STEADY_PPS = 30, 20_000
TROUBLE_AT_S, FLOOD_S, STALL_S = 10, 3, 6
FLOOD_SOURCES = 500_000

# The kills end these rounds, which leaves a long last run in which to watch memory.
KILLED_ROUNDS = (1, 3, 5)
MAX_GROWTH = 1.1

METRICS_PORT = 9464
SCRAPE = f"import urllib.request as u; print(u.build_opener(u.ProxyHandler({{}})).open('http://127.0.0.1:{METRICS_PORT}/metrics').read().decode())"
EXTRA = "SELECT window_start, dst, count(*) FROM TUMBLE(packets, ts, INTERVAL '{}' SECOND) GROUP BY 1, 2"


def syn_flood() -> Path:
    path = FOLDER / "flood.pcap"
    FOLDER.mkdir(parents=True, exist_ok=True)
    sources = random.Random(1).sample(range(1 << 24, 1 << 31), FLOOD_SOURCES)
    records = (record(number, (source, 40000), (0xC0000201, 80), SYN) for number, source in enumerate(sources))
    path.write_bytes(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, 1) + b"".join(records))
    return path


def steady_traffic(captures: Sequence[str]) -> Path:
    if not captures:
        return full_frames()
    path = FOLDER / "steady.pcap"
    FOLDER.mkdir(parents=True, exist_ok=True)
    call("mergecap", "-a", "-F", "pcap", "-w", path, *captures)
    return path


class Monitor:
    """One run of weirq."""

    def __init__(self, veth: Veth, folder: Path) -> None:
        self.veth = veth
        output: list[object] = ["-o", folder / "out", "--format", "parquet", "--rotate", "1m", "--report", folder / "report.json"]
        words = [BINARY, "run", "-i", RECEIVER, *TWENTY, folder / "queries", *STREAMS, *output, "--metrics", METRICS_PORT]
        with (folder / "log").open("a") as log:
            self.process = subprocess.Popen(veth.command(*words, "--max-memory", "1GiB", "--state-ttl", "10m"), stderr=log)
        while not self.page():
            if self.process.poll() is not None:
                sys.exit((folder / "log").read_text())
        self.sent_before = veth.sent_packets()
        self.memory_mib: list[float] = []

    def page(self) -> str:
        return subprocess.run(self.veth.command(sys.executable, "-c", SCRAPE), capture_output=True, text=True, check=False).stdout

    def watch(self, seconds: int) -> None:
        for _ in range(seconds):
            time.sleep(1)
            resident_pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
            self.memory_mib.append(resident_pages / 256)

    def account(self) -> Counter[str]:
        """The totals of its metrics, with what has been sent to it. Call it while nothing is being sent."""
        time.sleep(2)
        totals = Counter({"sent": self.veth.sent_packets() - self.sent_before})
        for line in self.page().splitlines():
            name = line.split("{")[0].split(" ")[0]
            if name.endswith("_total") or name == "weirq_query_failed":
                totals[name.removeprefix("weirq_").removesuffix("_total")] += int(line.split()[-1])
        return totals


def run_round(number: int, monitor: Monitor, queries: Path, steady: Path, flood: Path) -> None:
    # In turn a query is added, changed and removed.
    if turn := (number + 1) % 3:
        (queries / "extra.sql").write_text(EXTRA.format(10 * turn))
    else:
        (queries / "extra.sql").unlink()
    with monitor.veth.send(steady, ROUND_S, STEADY_PPS):
        monitor.watch(TROUBLE_AT_S)
        monitor.process.send_signal(signal.SIGHUP)
        if number % 2 == 0:
            with monitor.veth.send(flood, FLOOD_S, None):
                monitor.watch(STALL_S)
        else:
            monitor.process.send_signal(signal.SIGSTOP)
            monitor.watch(STALL_S)
            monitor.process.send_signal(signal.SIGCONT)
        monitor.watch(ROUND_S - TROUBLE_AT_S - STALL_S)


def finished_files(folder: Path) -> dict[Path, bytes]:
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.glob("out/*/*.parquet")}


def is_balanced(totals: Counter[str]) -> bool:
    is_input_counted = totals["sent"] == totals["packets_read"] + totals["packets_kernel_dropped"]
    return is_input_counted and totals["query_offered"] == totals["query_processed"] + totals["query_lost"]


def soak(folder: Path, veth: Veth, rounds: int, captures: Sequence[str]) -> list[str]:
    """Prints the figures, and returns the faults."""
    steady, flood = steady_traffic(captures), syn_flood()
    queries = shutil.copytree(ROOT / "examples/monitor", folder / "queries")
    accounts: list[Counter[str]] = []
    before_kills: dict[Path, bytes] = {}
    monitor = Monitor(veth, folder)
    try:
        for number in range(rounds):
            run_round(number, monitor, queries, steady, flood)
            if number in KILLED_ROUNDS:
                accounts.append(monitor.account())
                # The kill comes in the middle of more traffic, of which nothing can tell afterwards.
                with veth.send(steady, 2, STEADY_PPS):
                    time.sleep(1)
                    monitor.process.kill()
                    monitor.process.wait()
                before_kills |= finished_files(folder)
                monitor = Monitor(veth, folder)
        accounts.append(monitor.account())
    finally:
        monitor.process.terminate()
    status = monitor.process.wait()

    files = finished_files(folder)
    rows = sum(duckdb.execute("SELECT count(*), max(hash(t)) FROM read_parquet(?) t", [str(path)]).fetchall()[0][0] for path in files)
    totals = sum(accounts, Counter[str]())
    print(f"{totals['sent']:,} packets sent, {totals['packets_read']:,} read, {totals['packets_kernel_dropped']:,} dropped "
          f"by the kernel and {totals['packets_late']:,} late; the queries lost {totals['query_lost'] / totals['query_offered']:.2%}")
    print(f"{len(files)} finished files with {rows:,} rows; {totals['query_lost_windows']:,} windows wholly lost")
    report = json.loads((folder / "report.json").read_text())
    missed_s = sum(period["end_s"] - period["start_s"] for period in report["periods"] if period["latency_p99_ns"] > 50_000_000)
    print(f"in the last run p99 was on target for {1 - missed_s / report['duration_s']:.1%} of the time, stalls included")
    quarter = len(monitor.memory_mib) // 4
    medians = [statistics.median(monitor.memory_mib[part * quarter :][:quarter]) for part in range(4)]
    print(f"its median memory by quarters: {', '.join(f'{mib:.0f}' for mib in medians)} MiB; peak {max(monitor.memory_mib):.0f} MiB")

    checks = {
        "a packet is unaccounted for": all(map(is_balanced, accounts)),
        "a query or the run failed": status == 0 and totals["query_failed"] == 0,
        "a finished file has changed": before_kills.items() <= files.items(),
        # The first quarter is left for state to fill.
        "memory has grown": medians[3] <= MAX_GROWTH * medians[1],
    }
    return [fault for fault, holds in checks.items() if not holds]


def main(minutes: float, captures: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, veth_pair() as veth:
        faults = soak(Path(folder), veth, round(60 * minutes / ROUND_S), captures)
    sys.exit("; ".join(faults) or None)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 30, sys.argv[2:])
