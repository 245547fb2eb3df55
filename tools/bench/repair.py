"""From a fault to its repair, beside a floor that wakes on the event and makes one write."""
from collections.abc import Iterator

from agent import running_agent
from node import BUSY_NODE, Node
from results import Figure, Row, Target
from sandbox import BenchError, make_cgroup

ROUNDS = 1000
WITHIN_TWICE = Target("ratio", "≤", 2)


def _measure(node: Node, kind: str, name: str, *flags: str, load: str = "sleep",
             tail: Target | None = None) -> Iterator[Row]:
    sandbox = node.sandbox
    outside = [make_cgroup(sandbox.cpuset_root / f"outside-{who}") for who in ("agent", "floor")]
    with (node.guest(load, exclusive=True) as victim, node.stranger("twin", load) as twin,
          running_agent(sandbox, *flags) as agent):
        twin.set_cpus(agent.exclusive_cpu())
        output = sandbox.run("repair", kind, ROUNDS, sandbox.reserved_cpu, twin.cpus,
                             victim.pid, victim.cgroup, outside[0],
                             twin.pid, twin.cgroup, outside[1])
        # A sweep may get to a fault or two before their events do.
        repairs = agent.status()["repairs"][kind]
        if not ROUNDS - 2 <= repairs <= ROUNDS:
            raise BenchError(f"the agent counts {repairs} repairs of {kind}, not {ROUNDS}")

    times = [float(word) for word in output.split()]
    for label, percent, target in (("median", 50, WITHIN_TWICE), ("p99", 99, tail)):
        yield Row(f"{name}, {label}", "µs", Figure.percentile(times[0::2], percent),
                  "floor", Figure.percentile(times[1::2], percent), target)


def _measure_busy(node: Node, kind: str, name: str, tail: Target | None = None) -> Iterator[Row]:
    node.resize(BUSY_NODE)
    with node.guest("spin"), node.guest("spin"), node.guest("nap"), node.guest("nap"):
        yield from _measure(node, kind, name, tail=tail)


def drift(node: Node) -> Iterator[Row]:
    return _measure_busy(node, "drift", "Wrong write to right cpuset", Target("figure", "<", 1000))


def escape(node: Node) -> Iterator[Row]:
    return _measure_busy(node, "escape", "Escape to return")


def stray(node: Node) -> Iterator[Row]:
    """With no write watch, only the thread's arrival on the wrong CPU tells of the fault.

    The neighbours sleep, or the time would be mostly the thread's wait for that CPU.
    """
    node.resize(BUSY_NODE)
    return _measure(node, "reserved_cpu", "Thread on a wrong CPU", "--write-watch=false",
                    load="spin")
