"""How time and memory grow with the trace, with a window's panes, and with disorder. Prints Markdown tables.

Usage: python3 benches/scale.py

Needs a release build, editcap, mergecap, GNU time and 4.5 GB of disk in target/bench.
"""

import statistics
from collections.abc import Sequence
from pathlib import Path

from compare import BINARY, FOLDER, INTERVAL_JOIN, LAG, SESSIONS, call, peak_mib, seconds, trace
from twenty import TWENTY

REPEATS = 3
HOP = """SELECT window_start, dst_port % 100, count(*), sum(payload_len)
    FROM HOP(tcp, ts, INTERVAL '1' SECOND, INTERVAL '{}' SECOND) GROUP BY 1, 2"""


def run(path: Path, flags: Sequence[str]) -> list[object]:
    return [BINARY, "run", "-r", path, "--format", "null", *flags]


def median_times(commands: Sequence[Sequence[object]]) -> list[float]:
    rounds = [[seconds(call, *command) for command in commands] for _ in range(REPEATS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def minutes_of_traffic(minutes: int) -> Path:
    path = FOLDER / f"{minutes}-minutes.pcap"
    if not path.exists():
        call(BINARY, "gen", "-c", f"{2 * minutes}M", "--pps", 2_000_000 // 60, "-o", path)
    return path


def longer_traces() -> None:
    cases = [("the eight standard queries", "usual", ["-q", "standard"])]
    for name, (sql, _) in {"sessions": SESSIONS, "interval join": INTERVAL_JOIN, "lag": LAG}.items():
        cases += [(name, "usual", ["-e", sql]), (f"{name}, one hot key", "hot", ["-e", sql])]
    commands = {name: [run(trace(f"{kind}{end}.tcp"), flags) for end in ("", "-long")] for name, kind, flags in cases}
    twenty = {"the twenty questions": [run(minutes_of_traffic(minutes), TWENTY) for minutes in (1, 10)]}

    print("| case | time on ten times the trace | peak memory, once and ten times |\n| --- | --- | --- |")
    for name, (short, long) in (twenty | commands).items():
        short_s, long_s = median_times([short, long])
        print(f"| {name} | {long_s / short_s:.1f}× | {peak_mib(short)} and {peak_mib(long)} MiB |", flush=True)


def more_panes() -> None:
    panes = (10, 100, 600, 3000)
    times = median_times([run(trace("usual.tcp"), ["-e", HOP.format(count)]) for count in panes])
    print("\n| panes in a window | time |\n| --- | --- |")
    for count, time_s in zip(panes, times, strict=True):
        print(f"| {count:,} | {time_s:.2f} s |")


def clock_step() -> None:
    """The same two halves of a trace, an hour apart, in either order."""
    half, later = minutes_of_traffic(1), FOLDER / "later.pcap"
    call("editcap", "-F", "pcap", "-t", 3600, half, later)
    commands = []
    for name, halves in {"forward": (half, later), "back": (later, half)}.items():
        call("mergecap", "-a", "-F", "pcap", "-w", FOLDER / f"{name}.pcap", *halves)
        commands.append(run(FOLDER / f"{name}.pcap", ["-q", "flow_records", "--lateness", "2h"]))
    forward_s, back_s = median_times(commands)
    print(f"\nflow_records takes {back_s:.2f} s if the clock steps back an hour, and {forward_s:.2f} s if it steps forward.")


if __name__ == "__main__":
    longer_traces()
    more_panes()
    clock_step()
