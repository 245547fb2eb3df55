"""What our programs add to an IPI and a work item, by BPF's statistics."""
import os
from collections.abc import Callable
from contextlib import ExitStack

from agent import running_agent
from node import BUSY_NODE, Node
from results import Figure, Row, Rows, Target
from sandbox import Sandbox, wait_for
from switch import ROUNDS, run_totals

ITEMS = 10000
# The tracepoints that one of each passes, on the CPU that sends it and on the one that runs it.
IPI = ("csd_queue_cpu", "ipi_send_cpu", "call_function_single_entry", "csd_function_entry",
       "call_function_single_exit")
WORK = ("workqueue_queue_work", "workqueue_execute_start")


def _times(holders: dict[str, int], act: Callable[[], object]) -> dict[str, float]:
    """The mean time of each tracepoint's program, if it has run meanwhile."""
    before = {name: run_totals(pid, name) for name, pid in holders.items()}
    act()
    after = {name: run_totals(pid, name) for name, pid in holders.items()}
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
        return run_totals(holders[IPI[-1]], IPI[-1])[1]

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
