"""What our programs add to a context switch, an IPI and a work item, by BPF's statistics."""
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from agent import running_agent
from node import BUSY_NODE, Node
from results import Figure, Row, Rows, Target
from sandbox import BenchError, Build, Sandbox, descriptors, wait_for

ROUNDS = 7
TRIPS = 10000
OWNER, INTRUDER, SHARED = "exclusive CPU, owner", "exclusive CPU, intruder", "shared CPU"
EXCESS_NS = {OWNER: 25, INTRUDER: 100, SHARED: 40}
ITEMS = 10000
# The tracepoints that one of each passes, on the CPU that sends it and on the one that runs it.
IPI = ("csd_queue_cpu", "ipi_send_cpu", "call_function_single_entry", "csd_function_entry",
       "call_function_single_exit")
WORK = ("workqueue_queue_work", "workqueue_execute_start", "workqueue_execute_end")

# The CPU, and the cgroup of each process; an empty one is the host's.
Players = tuple[str, object, object]


def _run_totals(pid: int, tracepoint: str = "sched_switch") -> tuple[int, int]:
    """The nanoseconds and the runs so far of that process's one program on the tracepoint."""
    objects = list(descriptors(pid))
    attached = next((each["prog_id"] for each in objects if each.get("tp_name") == tracepoint), "")
    if not attached:
        return 0, 0
    program = next(each for each in objects if "run_cnt" in each and each["prog_id"] == attached)
    return int(program["run_time_ns"]), int(program["run_cnt"])


def _program_time(sandbox: Sandbox, pid: int, players: Players) -> float:
    time_before, runs_before = _run_totals(pid)
    sandbox.run("pingpong", TRIPS, *players)
    time, runs = _run_totals(pid)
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


def _times(holders: dict[str, int], act: Callable[[], object]) -> dict[str, float]:
    """The mean time of each tracepoint's program, if it has run meanwhile."""
    before = {name: _run_totals(pid, name) for name, pid in holders.items()}
    act()
    after = {name: _run_totals(pid, name) for name, pid in holders.items()}
    return {name: (time - before[name][0]) / (runs - before[name][1])
            for name, (time, runs) in after.items() if runs > before[name][1]}


def _queue_work() -> None:
    """A terminal takes in each write through a work item."""
    master, slave = os.openpty()
    for _ in range(ITEMS):
        os.write(slave, b"x")
        os.read(master, 1)
    os.close(master)
    os.close(slave)


def _errand_times(sandbox: Sandbox, holders: dict[str, int]) -> dict[str, float]:
    """`holders` has the process whose program is on each tracepoint."""
    def arrived() -> int:
        return _run_totals(holders[IPI[-1]], IPI[-1])[1]

    def interrupt() -> None:
        wanted = arrived() + ITEMS
        with sandbox.probe("ipis", sandbox.reserved_cpu, max(os.sched_getaffinity(0))):
            wait_for("the IPIs", lambda: arrived() >= wanted)

    times: dict[str, float] = {}
    with sandbox.probe("statistics"):
        for tracepoints, act in ((IPI, interrupt), (WORK, _queue_work)):
            times |= _times({name: holders[name] for name in tracepoints if name in holders}, act)
    return times


def errands(node: Node) -> Rows:
    sandbox = node.sandbox
    ours, floors = [], []
    node.resize(BUSY_NODE)
    for _ in range(ROUNDS):
        with running_agent(sandbox, sandbox.builds[0]) as agent:
            ours.append(_errand_times(sandbox, dict.fromkeys(IPI + WORK, agent.pid)))
        with ExitStack() as probes:
            floors.append(_errand_times(sandbox, {
                name: probes.enter_context(sandbox.probe("empty", name)).pid for name in ours[-1]}))

    def total(rounds: list[dict[str, float]], tracepoints: tuple[str, ...]) -> Figure:
        return Figure.median([sum(times.get(name, 0) for name in tracepoints) for times in rounds])

    for name, tracepoints in (("An IPI", IPI), ("A work item", WORK)):
        yield None, Row(f"{name} in BPF, for a CPU with no owner", "ns", total(ours, tracepoints),
                        "empty programs", total(floors, tracepoints), Target("excess", "≤", 20))
