"""Replays a load that swings between 0.25 and 2 times capacity, with reloads, and checks that the engine stays well.

Usage: python3 benches/soak.py [MINUTES]    the default is 15

Needs a release build, Linux and a quiet machine. Exits with 1 if memory grows, a packet is unaccounted for, or p99 is
on target for under 95% of the time.
"""

import json
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import BINARY, trace
from tuning import STANDARD, TARGET_NS, Report, report, throughput

RELOAD_S = 7
EXTRA = "SELECT window_start, dst, count(*) FROM TUMBLE(packets, ts, INTERVAL '{}' SECOND) GROUP BY 1, 2"


def resident_mib(pid: int) -> float:
    line = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmRSS"))
    return int(line.split()[1]) / 1024


def soak(folder: Path, seconds: int) -> tuple[Report, list[float]]:
    pcap, queries, memory = trace("usual.pcap"), shutil.copytree(STANDARD, folder / "queries"), list[float]()
    capacity = throughput(report("-r", pcap, "-q", STANDARD, "--duration", "3s"))
    schedule = ",".join(f"{load * capacity:.0f}:5s" for load in (0.25, 2, 0.7, 1.2))
    command = [BINARY, "run", "-r", pcap, "-q", queries, "--loop", "--pps", schedule, "--format", "null", "--quiet"]
    with subprocess.Popen([*map(str, command), "--report", str(folder / "report.json")]) as child:
        for second in range(1, seconds + 1):
            time.sleep(1)
            memory.append(resident_mib(child.pid))
            if second % RELOAD_S == 0:
                # In turn a query is added, changed and removed.
                if turn := second // RELOAD_S % 3:
                    (queries / "extra.sql").write_text(EXTRA.format(10 * turn))
                else:
                    (queries / "extra.sql").unlink()
                child.send_signal(signal.SIGHUP)
        child.terminate()
    if child.returncode != 0:
        sys.exit(f"weirq exited with {child.returncode}")
    return json.loads((folder / "report.json").read_text()), memory


def main(minutes: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        result, memory = soak(Path(folder), round(60 * minutes))
    third = len(memory) // 3
    early, late = statistics.median(memory[:third]), statistics.median(memory[-third:])
    balanced = all(query["offered"] == query["processed"] + query["lost"] for query in result["queries"])
    missed_s = sum(period["end_s"] - period["start_s"] for period in result["periods"] if period["latency_p99_ns"] > TARGET_NS)
    on_target = 1 - missed_s / result["duration_s"]
    print(f"{result['packets']['read']:,} packets; median memory {early:.0f} MiB in the first third and {late:.0f} MiB in "
          f"the last, peak {max(memory):.0f} MiB; every packet accounted for: {balanced}; on target {on_target:.1%} of the time")
    sys.exit(late > 1.2 * early or not balanced or on_target < 0.95)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 15)
