"""What our programs add to a context switch, by BPF's statistics."""
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from agent import running_agent
from node import BUSY_NODE, Node
from results import Figure, Row, Rows, Target
from sandbox import BenchError, Build, Sandbox, descriptors, wait_for

ROUNDS = 7
TRIPS = 10000
OWNER, INTRUDER, SHARED = "exclusive CPU, owner", "exclusive CPU, intruder", "shared CPU"
EXCESS_NS = {OWNER: 25, INTRUDER: 100, SHARED: 40}

# The CPU, and the cgroup of each process; an empty one is the host's.
Players = tuple[str, object, object]


def run_totals(pid: int, tracepoint: str = "sched_switch") -> tuple[int, int]:
    """The nanoseconds and the runs so far of that process's one program on the tracepoint."""
    objects = list(descriptors(pid))
    attached = next((each["prog_id"] for each in objects if each.get("tp_name") == tracepoint), "")
    if not attached:
        return 0, 0
    program = next(each for each in objects if "run_cnt" in each and each["prog_id"] == attached)
    return int(program["run_time_ns"]), int(program["run_cnt"])


def _program_time(sandbox: Sandbox, pid: int, players: Players) -> float:
    time_before, runs_before = run_totals(pid)
    sandbox.run("pingpong", TRIPS, *players)
    time, runs = run_totals(pid)
    if runs - runs_before < 2 * TRIPS:
        raise BenchError(f"the program ran {runs - runs_before} times in {2 * TRIPS} switches")
    return (time - time_before) / (runs - runs_before)


@contextmanager
def _runqslower() -> Iterator[int]:
    with subprocess.Popen(["/usr/sbin/runqslower"], stdout=subprocess.DEVNULL) as process:
        try:
            wait_for("runqslower", lambda: any(each.get("tp_name") == "sched_switch"
                                               for each in descriptors(process.pid)))
            yield process.pid
        finally:
            process.kill()


def switch(node: Node) -> Rows:
    sandbox = node.sandbox
    # With no build, the empty program's.
    inside: dict[tuple[str, Build | None], list[float]] = defaultdict(list)
    peer: list[float] = []

    def sample(build: Build | None, pid: int) -> None:
        with sandbox.probe("statistics"):
            for case, players in cases.items():
                inside[case, build].append(_program_time(sandbox, pid, players))

    node.resize(BUSY_NODE)
    with node.guest("sleep", exclusive=True) as owner:
        with running_agent(sandbox, sandbox.builds[0]) as agent:
            cpu = agent.exclusive_cpu()
        one, other = node.containers[1], node.containers[-1]
        cases: dict[str, Players] = {
            OWNER: (cpu, owner.cgroup, owner.cgroup),
            INTRUDER: (cpu, owner.cgroup, ""),
            SHARED: (re.split("[-,]", one.cpus)[-1], one.cgroup, other.cgroup),
        }
        for builds in sandbox.rounds(ROUNDS):
            with sandbox.probe("empty", "sched_switch") as empty:
                sample(None, empty.pid)
            with _runqslower() as pid, sandbox.probe("statistics"):
                peer.append(_program_time(sandbox, pid, cases[SHARED]))
            for build in builds:
                with running_agent(sandbox, build) as agent:
                    sample(build, agent.pid)

    for build in sandbox.builds:
        for case in cases:
            yield build, Row(f"Switch in BPF, {case}", "ns", Figure.median(inside[case, build]),
                             "empty program", Figure.median(inside[case, None]),
                             Target("excess", "≤", EXCESS_NS[case]))
        yield build, Row(f"Switch in BPF, {SHARED}, beside runqslower", "ns",
                         Figure.median(inside[SHARED, build]), "runqslower", Figure.median(peer),
                         Target("ratio", "≤", 1))
