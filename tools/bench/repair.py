"""From a fault to its repair, beside a floor that wakes on the event and makes one write."""
from collections import Counter, defaultdict
from itertools import chain

from agent import running_agent
from node import BUSY_NODE, Node
from results import Figure, Row, Rows, Target
from sandbox import BenchError, Build, make_cgroup

ROUNDS = 5
FAULTS_PER_ROUND = 200
OVER_THE_FLOOR = {"drift": 1.15, "escape": 1.15, "reserved_cpu": 1.25}


def _measure(node: Node, kind: str, name: str, *flags: str, load: str = "sleep",
             tail: Target | None = None) -> Rows:
    sandbox = node.sandbox
    outside = [make_cgroup(sandbox.cpuset_root / f"outside-{who}") for who in ("agent", "floor")]
    by_agent: dict[Build, list[list[float]]] = defaultdict(list)
    by_floor: dict[Build, list[list[float]]] = defaultdict(list)
    uncounted: Counter[Build] = Counter()
    # One more, since an agent's first repair is cold and is left out.
    faults = FAULTS_PER_ROUND + 1
    with node.guest(load, exclusive=True) as victim, node.stranger("twin", load) as twin:
        for build in chain(*sandbox.rounds(ROUNDS)):
            with running_agent(sandbox, build, *flags) as agent:
                twin.set_cpus(agent.exclusive_cpu())
                output = sandbox.run("repair", kind, faults, sandbox.reserved_cpu, twin.cpus,
                                     victim.pid, victim.cgroup, outside[0],
                                     twin.pid, twin.cgroup, outside[1])
                repairs = agent.status()["repairs"][kind]
            # A sweep may get to a fault or two before their events do.
            uncounted[build] += faults - repairs
            if repairs > faults or uncounted[build] > 2:
                raise BenchError(f"{build.binary} counts {repairs} repairs of {kind}, not {faults}")
            times = [float(word) for word in output.split()]
            by_agent[build].append(times[2::2])
            by_floor[build].append(times[3::2])

    rows = [("median", 50, Target("ratio", "≤", OVER_THE_FLOOR[kind]))]
    for label, percent, target in rows + ([("p99", 99, tail)] if tail else []):
        for build in sandbox.builds:
            yield build, Row(f"{name}, {label}", "µs", Figure.percentile(by_agent[build], percent),
                             "floor", Figure.percentile(by_floor[build], percent), target)


def _measure_busy(node: Node, kind: str, name: str, tail: Target | None = None) -> Rows:
    node.resize(BUSY_NODE)
    with node.guest("spin"), node.guest("spin"), node.guest("nap"), node.guest("nap"):
        yield from _measure(node, kind, name, tail=tail)


def drift(node: Node) -> Rows:
    return _measure_busy(node, "drift", "Wrong write to right cpuset", Target("figure", "<", 1000))


def escape(node: Node) -> Rows:
    return _measure_busy(node, "escape", "Escape to return")


def stray(node: Node) -> Rows:
    """With no write watch, only the thread's arrival on the wrong CPU tells of the fault.

    The neighbours sleep, or the time would be mostly the thread's wait for that CPU.
    """
    node.resize(BUSY_NODE)
    return _measure(node, "reserved_cpu", "Thread on a wrong CPU", "--write-watch=false",
                    load="spin")
