"""A veth pair in a network namespace of its own, with tcpreplay to send on it. It needs root, ip and tcpreplay."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SENDER, RECEIVER = "near", "far"


class Veth:
    def __init__(self, namespace: str) -> None:
        self.namespace = namespace

    def command(self, *words: object) -> list[str]:
        """The command that runs these words in the namespace. Its process is that of the program itself."""
        return ["ip", "netns", "exec", self.namespace, *map(str, words)]

    def ip(self, words: str) -> str:
        return subprocess.check_output(["ip", "-n", self.namespace, *words.split()], text=True)

    def sent_packets(self) -> int:
        """All that the kernel has carried to the receiver so far."""
        return int(json.loads(self.ip(f"-json -stats link show {RECEIVER}"))[0]["stats64"]["rx"]["packets"])

    def send(self, trace: Path, seconds: int, pps: int | None) -> subprocess.Popen[bytes]:
        """Starts to repeat a trace, with new addresses each time. With no rate, it goes as fast as it can."""
        rate = ["--topspeed"] if pps is None else [f"--pps={pps}", f"--pps-multi={max(1, pps // 2000)}", "--timer=nano"]
        words = ["tcpreplay", "-q", "-K", "--unique-ip", "--no-flow-stats", "--loop=0", f"--duration={seconds}", *rate]
        return subprocess.Popen(self.command(*words, "-i", SENDER, trace), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def reached_pps(sender: subprocess.Popen[bytes]) -> float:
    """Waits for a sender, and gives the rate that it reports. It may run past its time to finish the trace."""
    return float(re.findall(rb"([\d.]+) pps", sender.communicate()[0])[-1])


@contextmanager
def veth_pair() -> Iterator[Veth]:
    """The kernel sends nothing on it by itself, and its MTU takes captures that were made with offload."""
    veth = Veth(f"weirq-bench-{os.getpid()}")
    subprocess.run(["ip", "netns", "add", veth.namespace], check=True)
    try:
        veth.ip(f"link add name {SENDER} mtu 65535 type veth peer name {RECEIVER} mtu 65535")
        for name in (SENDER, RECEIVER):
            veth.ip(f"link set {name} addrgenmode none")
        for name in (SENDER, RECEIVER, "lo"):
            veth.ip(f"link set {name} up")
        yield veth
    finally:
        subprocess.run(["ip", "netns", "delete", veth.namespace], check=True)
