"""Checks that --max-memory bounds a run's real memory, and refuses no run that fits well within it.

Usage: python3 benches/memory.py [--binary PATH] [--workers 64] [WORD ...]    only the jobs whose names hold a word

Each job first runs with no ceiling, which gives its peak resident memory P. It must then succeed under a ceiling of
P / 0.7. Under that ceiling, under P / 2 and under 64 MiB, its peak must stay within 1.25 times the ceiling plus 48 MiB,
whether it succeeds or is refused. Prints a Markdown table, and exits with status 1 if any job misses.

Needs a release build, Linux, and 1.5 GB of disk in target/bench, where traces are made once.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "target/bench/memory"

MIN_USABLE_SHARE = 0.7
MAX_OVERSHOOT = 1.25
ALLOWANCE_MIB = 48
SMALL_CEILING_MIB = 64
NO_CEILING_MIB = 1 << 20
MANY_INPUTS = 256

# The options of `weirq gen` for each trace. At its default rate, a trace of four million packets lasts about an hour.
TRACES = {
    "usual.pcap": ["-c", "4M"],
    "dense.pcap": ["-c", "4M", "--pps", "1M", "--hosts", "1M"],
    "full.pcap": ["-c", "400k", "--full"],
    "hot.pcap": ["-c", "20k", "--hosts", "2"],
}


@dataclass
class Job:
    name: str
    trace: str
    flags: Sequence[str]
    output_format: str = "null"


@dataclass
class Outcome:
    ceiling_mib: int
    peak_mib: int
    is_refused: bool

    def is_within_bound(self) -> bool:
        return self.peak_mib <= MAX_OVERSHOOT * self.ceiling_mib + ALLOWANCE_MIB

    def __str__(self) -> str:
        return f"{self.peak_mib} under {self.ceiling_mib}{', refused' if self.is_refused else ''}"


DAY = "TUMBLE(tcp, ts, INTERVAL '1' DAY)"
GROUPS = "SELECT src, dst, tcp_seq, count(*), sum(len) FROM tcp GROUP BY ALL"
SORT = "SELECT ts, src, dst, src_port, dst_port, len FROM packets ORDER BY len, src"
QUERIES = {
    "many groups": ("usual.pcap", GROUPS),
    "text groups": ("usual.pcap", "SELECT CAST(tcp_seq AS TEXT), max(src_mac) FROM tcp WHERE len > 500 GROUP BY 1"),
    "count distinct": ("usual.pcap", "SELECT dst_port, count(DISTINCT ts), count(DISTINCT tcp_seq) FROM tcp GROUP BY 1"),
    "sketches": (
        "usual.pcap",
        "SELECT tcp_seq % 20000, approx_count_distinct(ts), approx_percentile(tcp_ack, 0.5) FROM tcp GROUP BY 1",
    ),
    "tiny panes": (
        "dense.pcap",
        "SELECT window_start, count(*), max(len) FROM TUMBLE(tcp, ts, INTERVAL '1 microsecond') GROUP BY 1",
    ),
    "hop": (
        "usual.pcap",
        "SELECT window_start, tcp_seq, sum(len) FROM HOP(tcp, ts, INTERVAL '10' MINUTE, INTERVAL '30' MINUTE) GROUP BY 1, 2",
    ),
    "hop copies": ("hot.pcap", "SELECT window_start, ts, len FROM HOP(tcp, ts, INTERVAL '1' SECOND, INTERVAL '400' SECOND)"),
    "sort": ("usual.pcap", SORT),
    "sort with payload": ("full.pcap", "SELECT ts, payload FROM packets ORDER BY len"),
    "sort by text": ("usual.pcap", "SELECT CAST(ts AS TEXT) AS t FROM tcp WHERE len > 500 ORDER BY t DESC"),
    "window join": (
        "usual.pcap",
        f"""SELECT a.len FROM {DAY} a JOIN {DAY} b ON a.window_start = b.window_start AND a.tcp_seq = b.tcp_ack
        WHERE a.len > 500 AND b.len < 500""",
    ),
    "interval join": (
        "usual.pcap",
        """SELECT a.len FROM tcp a JOIN tcp b ON a.tcp_seq = b.tcp_seq AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '20' MINUTE""",
    ),
    "exploding join into a sort": (
        "hot.pcap",
        """SELECT a.ts, b.tcp_seq FROM tcp a JOIN tcp b ON a.src = b.src AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND
        ORDER BY b.tcp_seq""",
    ),
    "sessions": (
        "usual.pcap",
        "SELECT tcp_seq, count(*), sum(len) FROM SESSION(tcp, ts, INTERVAL '30' MINUTE) GROUP BY window_start, tcp_seq",
    ),
    "over": ("usual.pcap", f"SELECT src, rank() OVER (PARTITION BY window_start, src ORDER BY len) FROM {DAY}"),
    "lag": ("usual.pcap", "SELECT ts - lag(ts) OVER (PARTITION BY tcp_seq % 1200000 ORDER BY ts) FROM tcp"),
}


def jobs() -> list[Job]:
    return [
        *(Job(name, trace, ["-e", sql]) for name, (trace, sql) in QUERIES.items()),
        Job("the twenty ready questions", "dense.pcap", ["-q", "alerts", "dns", "tcp", "traffic"]),
        Job(f"{MANY_INPUTS} inputs", "many", ["-e", GROUPS]),
        Job(f"{MANY_INPUTS} compressed inputs", "many-gzip", ["-e", GROUPS]),
        Job("Parquet output", "usual.pcap", ["-e", SORT], output_format="parquet"),
    ]


def generate(binary: Path, name: str, options: Sequence[str]) -> Path:
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        subprocess.run([str(binary), "gen", "-o", str(path), *options], check=True, capture_output=True)
    return path


def compress(path: Path) -> Path:
    compressed = path.with_name(path.name + ".gz")
    if not compressed.exists():
        compressed.write_bytes(gzip.compress(path.read_bytes(), compresslevel=1))
    return compressed


def inputs(binary: Path, trace: str) -> list[Path]:
    if trace in TRACES:
        return [generate(binary, trace, TRACES[trace])]
    paths = [generate(binary, f"part-{seed}.pcap", ["-c", "12k", "--seed", str(seed)]) for seed in range(MANY_INPUTS)]
    return [compress(path) for path in paths] if trace == "many-gzip" else paths


def measure(command: Sequence[str], ceiling_mib: int) -> Outcome:
    with tempfile.TemporaryFile("w+") as messages:
        process = subprocess.Popen([*command, "--max-memory", f"{ceiling_mib}MiB"], stdout=subprocess.DEVNULL, stderr=messages)
        _, wait_status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        messages.seek(0)
        message = messages.read()
    is_refused = process.returncode == 1 and "--max-memory" in message
    if process.returncode != 0 and not is_refused:
        sys.exit(f"status {process.returncode} under {ceiling_mib} MiB: {message}")
    return Outcome(ceiling_mib, usage.ru_maxrss // 1024, is_refused)


def check(job: Job, binary: Path, workers: int | None) -> bool:
    """Prints the job's row of the table, and returns whether the job passes."""
    with tempfile.TemporaryDirectory() as output:
        command = [str(binary), "run", "--quiet", "-r", *map(str, inputs(binary, job.trace)), *job.flags]
        command += ["--format", job.output_format]
        if job.output_format != "null":
            command += ["-o", output]
        if workers is not None:
            command += ["--workers", str(workers)]
        peak_mib = measure(command, NO_CEILING_MIB).peak_mib
        roomy = measure(command, round(peak_mib / MIN_USABLE_SHARE))
        outcomes = [roomy, measure(command, peak_mib // 2), measure(command, SMALL_CEILING_MIB)]

    misses = [f"too much under {outcome.ceiling_mib}" for outcome in outcomes if not outcome.is_within_bound()]
    if roomy.is_refused:
        misses.append("refused too soon")
    cells = [job.name, peak_mib, *outcomes, "; ".join(misses) or "ok"]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return not misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/weirq")
    parser.add_argument("--workers", type=int, help="hold the number of workers fixed")
    parser.add_argument("words", nargs="*", metavar="WORD")
    options = parser.parse_args()

    print("| job | P, in MiB | peak under P / 0.7 | under P / 2 | under 64 MiB | verdict |")
    print("| --- | --- | --- | --- | --- | --- |")
    chosen = [job for job in jobs() if not options.words or any(word in job.name for word in options.words)]
    verdicts = [check(job, options.binary, options.workers) for job in chosen]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
