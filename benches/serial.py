"""Measures how much of the twenty questions' work stays on one thread, and projects the speed-up that this allows.

Usage: python3 benches/serial.py [TRACE.pcap]    the default is the synthetic busy link of twenty.py

perf samples the call stacks of a run with sixteen workers, and each sample is put down to the first part whose function is
on its stack. Each query has an ordered stage of its own, and those run at the same time as each other. So each query is
also run alone, to find the longest.

Needs a release build, Linux and perf, with leave to sample the kernel.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from compare import BINARY, FOLDER, ROOT, call
from twenty import TWENTY, busy_link

CORES, SAMPLES_PER_SECOND = 16, 400

READING, LOCKS, ORDERED, OUTSIDE, PARALLEL = "reading", "locks", "ordered stages", "start and end", "parallel"

# Parts of the names of functions.
FUNCTIONS = {
    PARALLEL: ["Partition::advance", "rayon"],
    ORDERED: ["RunningQuery>::run_ordered"],
    LOCKS: ["intake::offer_batch", "queues::Queues::", "counters::Counters::", "JobRunner::record", "Admission::"],
    READING: ["feed::Feed::", "worker::read"],
    OUTSIDE: ["cli::", "do_exit"],
}

# A thread that waits for work holds no lock.
WAITING = "Condvar::"


def part_of(stack: str) -> str:
    if WAITING in stack:
        return PARALLEL
    return next((part for part, names in FUNCTIONS.items() if any(name in stack for name in names)), PARALLEL)


def sample(trace: Path, queries: Sequence[object]) -> Counter[str]:
    """How many samples fall in each part."""
    with tempfile.NamedTemporaryFile(dir=FOLDER) as data:
        perf = ["perf", "record", "-F", SAMPLES_PER_SECOND, "--call-graph", "dwarf,32768", "-o", data.name]
        call(*perf, BINARY, "run", "-r", trace, "--format", "null", "--workers", CORES, *queries)
        script = ["perf", "script", "-i", data.name, "-F", "ip,sym", "--no-inline"]
        stacks = subprocess.run(script, capture_output=True, text=True, check=True).stdout.split("\n\n")
        Path(data.name + ".old").unlink(missing_ok=True)
    return Counter(part_of(stack) for stack in stacks if stack.strip())


def speed_up(serial_share: float) -> float:
    """Amdahl's law."""
    return 1 / (serial_share + (1 - serial_share) / CORES)


def main(trace: Path) -> None:
    counts = sample(trace, TWENTY)
    if not (counts[READING] and counts[ORDERED]):
        sys.exit("perf found no call stacks, or the functions' names have changed")
    queries = [path for group in TWENTY[1:] for path in (ROOT / "queries" / group).glob("*.sql")]
    longest, name = max((sample(trace, ["-q", query])[ORDERED], query.stem) for query in queries)

    total = counts.total()
    print("| work | share of the processor time |\n| --- | --- |")
    for part in (READING, LOCKS, OUTSIDE, ORDERED):
        print(f"| {part} | {counts[part] / total:.1%} |")
    print(f"| the longest ordered stage, of {name} | {longest / total:.1%} |\n")
    shared = counts[READING] + counts[LOCKS] + counts[OUTSIDE]
    for label, serial in (("the longest ordered stage", shared + longest), ("all ordered stages", shared + counts[ORDERED])):
        print(f"With {label}: {serial / total:.1%} serial, projected {speed_up(serial / total):.1f}× on {CORES} cores.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else busy_link())
