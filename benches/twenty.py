"""Times the twenty questions beside tcpdump only reading the same file, and prints a Markdown table.

Usage: python3 benches/twenty.py [CAPTURE ...]

The synthetic busy link is always measured, and so is its summary. Given Ethernet captures, it also measures them, repeated
to make a large file, and there also times the streams connections, dns, tls and http, written as JSON.

Needs a release build, tcpdump, editcap, mergecap, GNU time and 1.5 GB of disk. Traces are made in target/bench.
"""

import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from compare import BINARY, FOLDER, REPEATS, call, peak_mib, seconds, tcpdump

TWENTY = ["-q", "traffic", "tcp", "dns", "alerts"]
STREAMS = [part for stream in ("connections", "dns", "tls", "http") for part in ("-e", f"SELECT * FROM {stream}")]

# The busy link is this many traces of a minute each, merged. In its dual-stack form, a fifth of them are IPv6.
PARTS, PART_PACKETS, SPAN_S = 20, 400_000, 60

# Real captures are repeated this many times, each this long after the last has ended.
COPIES, PAUSE_S = 60, 3600

FILE_HEADER_BYTES, RECORD_HEADER_BYTES = 24, 16


def busy_link(*, is_dual_stack: bool = False) -> Path:
    path = FOLDER / ("busy-dual.pcap" if is_dual_stack else "busy.pcap")
    if path.exists():
        return path
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        parts = [Path(folder, f"{seed}.pcap") for seed in range(PARTS)]
        for seed, part in enumerate(parts):
            family = ["--ipv6"] if is_dual_stack and seed % 5 == 0 else []
            call(BINARY, "gen", "-c", PART_PACKETS, "--pps", PART_PACKETS // SPAN_S, "--seed", seed, "-o", part, *family)
        call("mergecap", "-F", "pcap", "-w", path, *parts)
    return path


def move_to(records: bytearray, start_s: int) -> int:
    """Shifts the times of a pcap file's records so that the first is in this second. Returns the latest second."""
    shift_s = start_s - int.from_bytes(records[:4], sys.byteorder)
    offset, latest_s = 0, start_s
    while offset < len(records):
        second = int.from_bytes(records[offset : offset + 4], sys.byteorder) + shift_s
        records[offset : offset + 4] = second.to_bytes(4, sys.byteorder)
        latest_s = max(latest_s, second)
        offset += RECORD_HEADER_BYTES + int.from_bytes(records[offset + 8 : offset + 12], sys.byteorder)
    return latest_s


def repeated(captures: Sequence[str]) -> Path:
    path = FOLDER / "repeated.pcap"
    contents = []
    for capture in captures:
        # editcap writes in this machine's byte order.
        call("editcap", "-F", "pcap", capture, path)
        contents.append(path.read_bytes())
    snap_lengths = [int.from_bytes(content[16:20], sys.byteorder) for content in contents]
    with path.open("wb") as out:
        out.write(contents[snap_lengths.index(max(snap_lengths))][:FILE_HEADER_BYTES])
        start_s = 1_700_000_000
        for content in contents * COPIES:
            records = bytearray(content[FILE_HEADER_BYTES:])
            start_s = move_to(records, start_s) + PAUSE_S
            out.write(records)
    return path


def print_rows(cases: dict[str, tuple[Path, Sequence[object]]]) -> None:
    """Each round runs every case and its peer once, so that a slow spell of the machine falls on all alike."""
    commands = {name: [BINARY, *arguments, "-r", path] for name, (path, arguments) in cases.items()}
    pairs: dict[str, list[tuple[float, float]]] = {name: [] for name in cases}
    for _ in range(REPEATS):
        for name, (path, _) in cases.items():
            pairs[name].append((seconds(call, *commands[name]), seconds(tcpdump, path)))
    for name, command in commands.items():
        ours, theirs = (statistics.median(times) for times in zip(*pairs[name], strict=True))
        print(f"| {name} | {ours:.2f} s | {peak_mib(command)} MiB | {theirs:.2f} s | {ours / theirs:.1f}× |")


def main(captures: Sequence[str]) -> None:
    twenty = ["run", "--format", "null", *TWENTY]
    cases: dict[str, tuple[Path, Sequence[object]]] = {
        "twenty questions, busy link": (busy_link(), twenty),
        "twenty questions, a fifth of it IPv6": (busy_link(is_dual_stack=True), twenty),
        "summary, busy link": (busy_link(), ["summary"]),
    }
    if captures:
        real = repeated(captures)
        cases["twenty questions, real packets"] = (real, twenty)
        cases["four streams as JSON, real packets"] = (real, ["run", "--format", "json", "-o", FOLDER / "streams", *STREAMS])
    print("| case | weirq | its peak memory | tcpdump, only reading | weirq over tcpdump |\n| --- | --- | --- | --- | --- |")
    print_rows(cases)


if __name__ == "__main__":
    main(sys.argv[1:])
