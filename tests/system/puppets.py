"""Starts tests/system/puppet.c, and asks the kernel where its threads and its pages are."""
import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agent import Agent, Workload
from machine import BUILD, CPUWARDEN, allowed, cgroup_of, wait_for

PUPPET = str(BUILD / "tests/system/puppet")
MIB = 1 << 20


class Puppet(Workload):
    def __init__(self, *launcher: str) -> None:
        process = subprocess.Popen([*launcher, PUPPET], stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE, text=True)
        assert process.stdout
        self.first_nodes = process.stdout.readline().strip()
        assert self.first_nodes, f"{launcher} did not start it"
        super().__init__(process, set(), cgroup_of(process.pid))

    def __call__(self, order: str) -> int:
        assert self.process.stdin and self.process.stdout
        print(order, file=self.process.stdin, flush=True)
        answer = int(self.process.stdout.readline())
        assert answer >= 0, f"it cannot {order}"
        return answer


def run(agent: Agent, *flags: str) -> Puppet:
    client = CPUWARDEN.replace("/asan/cpuwarden", "/cpuwarden")
    puppet = Puppet(client, "run", *agent.socket, *flags, "--")
    agent.workloads.append(puppet)
    return puppet


def start_in(agent: Agent, cgroup: Path, *launcher: str) -> Puppet:
    puppet = Puppet("sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "sh", *launcher)
    agent.workloads.append(puppet)
    return puppet


def wait_for_places(places: dict[int, str]) -> None:
    try:
        wait_for("each thread's place", lambda: {tid: allowed(tid) for tid in places} == places)
    except TimeoutError:
        assert (found := {tid: allowed(tid) for tid in places}) == places, f"{found} != {places}"
        raise


def priority(tid: int) -> int:
    return os.sched_getparam(tid).sched_priority


def last_cpu(tid: int) -> int:
    return int(Path(f"/proc/{tid}/task/{tid}/stat").read_text().rpartition(")")[2].split()[36])


def nodes_allowed(pid: int) -> str:
    return Path(f"/proc/{pid}/status").read_text().split("Mems_allowed_list:")[1].split()[0]


def mib_by_node(pid: int, huge: bool = False) -> "Counter[int]":
    """Its anonymous memory, or its huge pages."""
    found: "Counter[int]" = Counter()
    for line in Path(f"/proc/{pid}/numa_maps").read_text().splitlines():
        if " huge" in line if huge else "file=" not in line:
            for node, pages in re.findall(r" N(\d+)=(\d+)", line):
                found[int(node)] += int(pages) * int(line.rpartition("=")[2])
    return Counter({node: kib // 1024 for node, kib in found.items()})


@contextmanager
def huge_pages(*counts: int) -> Iterator[None]:
    """That many pages of 2 MiB on each node."""
    files = [Path(f"/sys/devices/system/node/node{node}/hugepages/hugepages-2048kB/nr_hugepages")
             for node in range(len(counts))]
    for file, count in zip(files, counts):
        file.write_text(str(count))
    try:
        yield
    finally:
        for file in files:
            file.write_text("0")


def condition(workload: Any, name: str) -> Any:
    return next(each for each in workload["conditions"] if each["type"] == name)
