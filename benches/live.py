"""Finds the highest rate at which a capture on a veth loses nothing, for weirq and for tcpdump. Prints a Markdown table.

Usage: python3 benches/live.py

Needs a release build, tcpdump, what veth.py does, and a quiet machine. The traffic is synthetic, with whole frames. The
senders run on the same cores, and the kernel copies each packet to the capture in their time.
"""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compare import BINARY, FOLDER, call
from twenty import STREAMS, TWENTY
from veth import RECEIVER, Veth, reached_pps, veth_pair

SECONDS, REPEATS, SENDERS = 4, 3, 2

# From the highest down. None is as fast as the senders can go.
RATES = (None, 600_000, 500_000, 400_000, 300_000, 200_000, 100_000, 50_000, 25_000)

# The last of tcpdump's ring is handed over after a second.
SETTLE_S = 1.2


@dataclass
class Trial:
    pps: float
    is_lossless: bool


@dataclass
class Capturer:
    name: str
    words: Sequence[object]

    def trial(self, veth: Veth, trace: Path, pps: int | None) -> Trial:
        with tempfile.TemporaryDirectory() as folder:
            is_weirq = self.words[0] == BINARY
            report = Path(folder, "report.json")
            command = veth.command(*self.words, "-i", RECEIVER, *(["--report", report] if is_weirq else []))
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as capture:
                assert capture.stderr
                capture.stderr.readline()
                before = veth.sent_packets()
                senders = [veth.send(trace, SECONDS, pps and pps // SENDERS) for _ in range(SENDERS)]
                reached = sum(map(reached_pps, senders))
                time.sleep(SETTLE_S)
                capture.terminate()
                told = capture.stderr.read()
            sent = veth.sent_packets() - before
            if is_weirq:
                whole = min(query["processed"] for query in json.loads(report.read_text())["queries"])
            else:
                whole = int(re.findall(r"(\d+) packets? captured", told)[0])
        return Trial(reached, whole == sent)


CAPTURERS = [
    Capturer("tcpdump, writing to /dev/null", ["tcpdump", "-w", "/dev/null"]),
    Capturer("the same, with a ring of 32 MiB", ["tcpdump", "-B", 32 << 10, "-w", "/dev/null"]),
    Capturer("weirq, `top_talkers`", [BINARY, "run", "--format", "null", "-q", "top_talkers"]),
    Capturer("weirq, twenty questions and four streams", [BINARY, "run", "--format", "null", *TWENTY, *STREAMS]),
]


def full_frames() -> Path:
    path = FOLDER / "live.pcap"
    FOLDER.mkdir(parents=True, exist_ok=True)
    call(BINARY, "gen", "-c", 200_000, "--full", "-o", path)
    return path


def highest_lossless_rate(capturer: Capturer, veth: Veth, trace: Path) -> str:
    """The first rate at which every trial is lossless, as the least that the senders reached in them."""
    for pps in RATES:
        trials: list[Trial] = []
        while len(trials) < REPEATS and all(trial.is_lossless for trial in trials):
            trials.append(capturer.trial(veth, trace, pps))
        if all(trial.is_lossless for trial in trials):
            limit = ", which is all that the senders give" if pps is None else ""
            return f"{min(trial.pps for trial in trials):,.0f}{limit}"
    return "none"


def main() -> None:
    trace = full_frames()
    print("| capture | packets a second |\n| --- | --- |")
    with veth_pair() as veth:
        for capturer in CAPTURERS:
            print(f"| {capturer.name} | {highest_lossless_rate(capturer, veth, trace)} |", flush=True)


if __name__ == "__main__":
    main()
