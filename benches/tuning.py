"""Measures the default tuner on real threads: priorities, recovery, the cost of pacing, and start-up.

Usage: python3 benches/tuning.py [TRACE.pcap]    the default is a synthetic trace, made once in target/bench

Needs a release build, Linux and a quiet machine.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from compare import BINARY, ROOT, call, seconds, trace

TARGET_NS = 50e6
STANDARD = ROOT / "queries/standard"
READY_GROUPS = ["traffic", "tcp", "dns", "alerts"]
Report = dict[str, Any]


def report(*flags: object) -> Report:
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        call(BINARY, "run", "--loop", "--format", "null", "--report", file.name, *flags)
        result: Report = json.load(file)
    return result


def throughput(result: Report) -> float:
    return float(sum(query["processed"] for query in result["queries"]) / len(result["queries"]) / result["duration_s"])


def after(result: Report, start_s: float) -> str:
    """How a run fared once something had changed."""
    periods = [period for period in result["periods"][:-1] if period["end_s"] > start_s]
    missed = [period["latency_p99_ns"] > TARGET_NS for period in periods] + [False]
    # Packets that were queued at the change may finish a period or two later.
    first = missed.index(True) if any(missed[:3]) else None
    back = 0 if first is None else missed.index(False, first)
    spans = [period["end_s"] - period["start_s"] for period in periods]
    on_target = sum(span for span, miss in zip(spans, missed, strict=False) if not miss) / sum(spans)
    loss = sum(period["lost"] for period in periods) / sum(period["offered"] for period in periods)
    return f"{back} periods over the target, then on it {on_target:.1%} of the time, with {loss:.1%} lost"


def priorities(pcap: Path, capacity: float) -> None:
    others = [part for path in sorted(STANDARD.glob("*.sql")) if path.stem != "flows" for part in ("-q", path)]
    flows = f"CREATE VIEW flows WITH (priority = 2) AS\n{(STANDARD / 'flows.sql').read_text()}"
    for _ in range(5):
        first, *rest = report("-r", pcap, "-e", flows, *others, "--pps", 1.5 * capacity, "--duration", "8s")["queries"]
        least = min(query["processed"] / query["offered"] for query in rest)
        print(f"flows at priority 2 and 1.5×: {first['lost'] / first['offered']:.3%} lost, "
              f"p99 {first['latency_ns']['p99'] / 1e6:.1f} ms; the worst served other query processed {least:.0%}")


def take_a_core(after_s: float, for_s: float) -> threading.Timer:
    spin = ["taskset", "-c", str(min(os.sched_getaffinity(0))), "timeout", str(for_s), "sh", "-c", "while :; do :; done"]
    timer = threading.Timer(after_s, lambda: subprocess.run(spin, check=False))
    timer.start()
    return timer


def recovery(base: list[object], capacity: float) -> None:
    rivals: dict[str, list[object]] = {name: ["--tuner", name] for name in ("pursuit", "rule")}
    rivals |= {f"buffer of {ms} ms": ["--tuner", "off", "--buffer", int(capacity * ms / 1e3)] for ms in (2, 8, 32)}
    for name, flags in rivals.items():
        jump = report(*base, *flags, "--pps", f"{0.25 * capacity}:2s,{1.5 * capacity}:3s", "--duration", "5s")
        thief = take_a_core(2.1, 3)
        robbed = report(*base, *flags, "--pps", 0.8 * capacity, "--duration", "5s")
        thief.join()
        print(f"{name}: jump from 0.25× to 1.5×: {after(jump, 2)}; a core taken at 0.8×: {after(robbed, 2)}")


def child_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def paced_cost(base: list[object], packets: int) -> str:
    """The processor time of a run at half of capacity, over that of the same packets at top speed."""
    ratios = []
    for _ in range(7):
        start_s = child_cpu_s()
        capacity = throughput(report(*base, "-c", packets))
        middle_s = child_cpu_s()
        report(*base, "-c", packets, "--pps", capacity / 2)
        ratios.append((child_cpu_s() - middle_s) / (middle_s - start_s))
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def idle_share() -> float:
    before_s = child_cpu_s()
    command = [BINARY, "run", "-r", "-", "--live", "-q", STANDARD, "--format", "null", "--quiet"]
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE) as child:
        assert child.stdin is not None
        os.write(child.stdin.fileno(), b"0.5 1 2 3 4 5\n")
        time.sleep(5)
    return (child_cpu_s() - before_s) / 5


def main(pcap: Path) -> None:
    base: list[object] = ["-r", pcap, "-q", STANDARD]
    capacity = throughput(report(*base, "--duration", "3s"))
    print(f"capacity: {capacity / 1e6:.1f}M packets a second")
    priorities(pcap, capacity)
    recovery(base, capacity)

    for name, queries, packets in (("standard", [STANDARD], 20_000_000), ("ready", READY_GROUPS, 4_000_000)):
        ratio = paced_cost(["-r", pcap, "-q", *queries], packets)
        print(f"{name} queries: processor time at half of capacity over that at top speed: {ratio}")
    light = report(*base, "--pps", 0.25 * capacity, "--duration", "5s")["queries"]
    print(f"worst p99 at 0.25×: {max(query['latency_ns']['p99'] for query in light) / 1e6:.2f} ms")
    tiny = [seconds(lambda: call(BINARY, "run", "-r", ROOT / "data/sample.pcap", "-q", STANDARD)) for _ in range(21)]
    print(f"eight queries on 3,000 packets: {statistics.median(tiny) * 1e3:.1f} ms; idle: {idle_share():.2%} of a core")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else trace("usual.pcap"))
