"""What our programs add to an IPI and a work item, by BPF's statistics."""
import os

from agent import running_agent
from node import BUSY_NODE, Node
from program_times import (LOADS, Times, beside_empty, empty_programs, in_rounds, run_totals,
                           time_programs, tracepoints_of)
from results import Row, Rows, Target
from sandbox import Sandbox, wait_for

ITEMS = 10000
# The tracepoints that one of each passes, on the CPU that sends it and on the one that runs it.
IPI = ("csd_queue_cpu", "ipi_send_cpu", "call_function_single_entry", "csd_function_entry",
       "call_function_single_exit")
WORK = ("workqueue_queue_work", "workqueue_execute_start")


def _queue_work() -> None:
    """A terminal takes in each write through a work item."""
    master, slave = os.openpty()
    for _ in range(ITEMS):
        os.write(slave, b"x")
        os.read(master, 1)
    os.close(master)
    os.close(slave)


def _interrupt(sandbox: Sandbox, pid: int) -> None:
    def arrived() -> int:
        return run_totals(pid, IPI[-1])[1]

    wanted = arrived() + ITEMS + 1
    with sandbox.probe("ipis", sandbox.reserved_cpu, max(os.sched_getaffinity(0))):
        wait_for("the IPIs", lambda: arrived() >= wanted)


def errands(node: Node) -> Rows:
    sandbox = node.sandbox
    node.resize(BUSY_NODE)
    # Older kernels lack some of the tracepoints.
    with running_agent(sandbox, sandbox.builds[0]) as agent:
        ipi = [name for name in IPI if name in tracepoints_of(agent.pid)]
    times: dict[str, list[Times]] = {"An IPI": [], "A work item": []}
    with empty_programs(sandbox, [*ipi, *WORK]):
        for load in range(LOADS):
            with beside_empty(sandbox, [*ipi, *WORK], load,
                              running_agent(sandbox, sandbox.builds[0])) as (agent, empty):
                times["An IPI"].append(
                    time_programs(sandbox, agent.pid, {name: empty[name] for name in ipi}, ITEMS,
                                  lambda: _interrupt(sandbox, agent.pid)))
                times["A work item"].append(
                    time_programs(sandbox, agent.pid, {name: empty[name] for name in WORK}, ITEMS,
                                  _queue_work))

    for name, loads in times.items():
        yield None, Row(f"{name} in BPF, for a CPU with no owner", "ns",
                        in_rounds([each.program for each in loads]), "empty programs",
                        in_rounds([each.empty for each in loads]), Target("excess", "≤", 20))
