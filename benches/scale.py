"""Time and peak memory on a trace ten times as long, as a Markdown table.

Usage: python3 benches/scale.py

Needs a release build, GNU time and 2.5 GB of disk in target/bench.
"""

import statistics

from compare import BINARY, INTERVAL_JOIN, LAG, SESSIONS, call, seconds, trace


def measure(name: str, flags: list[str]) -> tuple[float, int]:
    command = [BINARY, "run", "-r", trace(name), "--format", "null", *flags]
    mib = int(call("/usr/bin/time", "-f", "%M", *command).split()[-1]) // 1024
    return statistics.median(seconds(lambda: call(*command)) for _ in range(3)), mib


def main() -> None:
    cases = [("the eight standard queries", "usual", ["-q", "standard"])]
    for name, (sql, _) in {"sessions": SESSIONS, "interval join": INTERVAL_JOIN, "lag": LAG}.items():
        cases += [(name, "usual", ["-e", sql]), (f"{name}, one hot key", "hot", ["-e", sql])]
    print("| case | time on ten times the trace | peak memory, once and ten times |\n| --- | --- | --- |")
    for name, kind, flags in cases:
        (short_s, short_mib), (long_s, long_mib) = measure(f"{kind}.tcp", flags), measure(f"{kind}-long.tcp", flags)
        print(f"| {name} | {long_s / short_s:.1f}× | {short_mib} and {long_mib} MiB |", flush=True)


if __name__ == "__main__":
    main()
