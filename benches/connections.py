"""Time and peak memory of a million synthetic connections that are all open at once, as a Markdown table.

Usage: python3 benches/connections.py

Needs a release build and GNU time.
"""

import statistics
import struct
from pathlib import Path

from compare import BINARY, FOLDER, REPEATS, call

CONNECTIONS, NAMES = 1_000_000, 1_000
SYN, ACK = 0x02, 0x10

# An IPv4 address and a port.
Endpoint = tuple[int, int]


def record(time_us: int, source: Endpoint, destination: Endpoint, flags: int, data: bytes = b"") -> bytes:
    """One TCP segment as a pcap record. Each end's first sequence number is 0."""
    ip = struct.pack(">BBHIBBHII", 0x45, 0, 40 + len(data), 0, 64, 6, 0, source[0], destination[0])
    seq, ack = int(not flags & SYN), int(bool(flags & ACK))
    tcp = struct.pack(">HHIIBBHI", source[1], destination[1], seq, ack, 0x50, flags, 1000, 0)
    frame = bytes(12) + b"\x08\x00" + ip + tcp + data
    return struct.pack("<IIII", *divmod(time_us, 1_000_000), len(frame), len(frame)) + frame


def open_connections(*, has_names: bool) -> Path:
    """A trace in which the connections open within 50 seconds, and none closes."""
    path = FOLDER / ("named.pcap" if has_names else "open.pcap")
    if path.exists():
        return path
    FOLDER.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as out:
        out.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, 1))
        for number in range(CONNECTIONS):
            client, server, start_us = (0x0A000000 + number, 40000), (0xC0000201, 80), 50 * number
            out.write(record(start_us, client, server, SYN))
            out.write(record(start_us + 10, server, client, SYN | ACK))
            out.write(record(start_us + 20, client, server, ACK))
            if has_names:
                request = f"GET / HTTP/1.1\r\nHost: www.site{number % NAMES}.example\r\n\r\n"
                out.write(record(start_us + 30, client, server, ACK, request.encode()))
    return path


def main() -> None:
    print("| a million open connections | time | peak memory |\n| --- | --- | --- |")
    for name, has_names in (("after their handshakes", False), (f"with {NAMES:,} names among them", True)):
        trace = open_connections(has_names=has_names)
        command = [BINARY, "run", "-r", trace, "--format", "null", "-e", "SELECT * FROM connections"]
        runs = [call("/usr/bin/time", "-f", "%e %M", *command).split()[-2:] for _ in range(REPEATS)]
        time_s = statistics.median(float(elapsed) for elapsed, _ in runs)
        mib = max(int(kib) for _, kib in runs) / 1024
        print(f"| {name} | {time_s:.2f} s | {mib:.0f} MiB |", flush=True)


if __name__ == "__main__":
    main()
