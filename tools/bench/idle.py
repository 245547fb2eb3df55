"""What an agent with nothing to do costs: CPU time, memory, and noise on an exclusive CPU."""
import json
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from agent import Agent, running_agent
from node import BUSY_NODE, Container, Node
from results import Figure, Row, Rows, Target
from sandbox import BenchError, Build, descriptors
from workloads import STARTS_AT_ONCE, fresh_run_tree, start_workloads

ROUNDS = 3
# Six default reconcile periods, so that each window has all of the agent's periodic work.
WINDOW_SECONDS, SWEEPS = 60, 6
BASELINE_SECONDS = 3
# The whole program, for scale. It is the one figure that is not measured here.
KUBELET_MIB = 87

NEVER = Target("figure", "≤", 0)
DISTURBANCES = {
    "ran_there": ("Idle agent runs on the exclusive CPU", NEVER),
    "woke_there": ("Idle agent wakes a task there", NEVER),
    "woken_from": ("Idle agent is woken from there", NEVER),
    "interrupted_owner": ("Idle agent interrupts the owner there", NEVER),
    # It does so on purpose, to time one that is never switched out.
    "interrupted_intruder": ("Idle agent interrupts an intruder there", None),
}


def _interrupts(cpu: str) -> int:
    heading, *lines = map(str.split, Path("/proc/interrupts").read_text().splitlines())
    column = 1 + heading.index(f"CPU{cpu}")
    return sum(int(line[column]) for line in lines if len(line) > len(heading) + 1)


def _interrupt_rate(cpu: str, seconds: float) -> float:
    before = _interrupts(cpu)
    time.sleep(seconds)
    return (_interrupts(cpu) - before) / seconds


def _maps_mib(agent: Agent) -> float:
    sizes = {each["map_id"]: int(each["memlock"])
             for each in descriptors(agent.pid) if "map_type" in each}
    return sum(sizes.values()) / 2**20


def _check_probe(node: Node, cpu: str) -> None:
    """A count of nothing means something only if the probe can see a process that does disturb."""
    with node.stranger("napper", "nap") as napper:
        napper.set_cpus(cpu)
        with node.sandbox.probe("disturbance", napper.pid, cpu, napper.pid) as probe:
            time.sleep(0.2)
    counts = json.loads(probe.output)
    if not counts["ran_there"] or not counts["woken_from"]:
        raise BenchError(f"the probe does not see a process that naps on CPU {cpu}: {counts}")


def _watch(node: Node, agent: Agent, owner: Container) -> dict[str, float]:
    # These two also leave in memory what serving them takes.
    cpu, sweeps = agent.exclusive_cpu(), agent.metric("sweeps_total")
    _check_probe(node, cpu)
    with node.sandbox.probe("disturbance", agent.pid, cpu, owner.pid) as probe:
        before = agent.cpu_seconds()
        rate = _interrupt_rate(cpu, WINDOW_SECONDS)
        used = agent.cpu_seconds() - before
    if agent.metric("sweeps_total") != sweeps + SWEEPS:
        raise BenchError(f"the window did not hold exactly {SWEEPS} sweeps")
    return {**json.loads(probe.output), "interrupts": rate, "cpu": 100 * used / WINDOW_SECONDS,
            "resident": agent.resident_mib(), "maps": _maps_mib(agent)}


def idle(node: Node) -> Rows:
    samples: dict[Build, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    without = []
    node.resize(BUSY_NODE)
    with node.guest("spin", exclusive=True) as owner:
        for builds in node.sandbox.rounds(ROUNDS):
            for build in builds:
                with running_agent(node.sandbox, build) as agent:
                    for name, value in _watch(node, agent, owner).items():
                        samples[build][name].append(value)
            without.append(_interrupt_rate(owner.cpus, BASELINE_SECONDS))
    return ((build, row) for build in samples for row in _rows(samples[build], without))


def memory(node: Node) -> Rows:
    """Those of `run` need libcgroup too."""
    node.resize(0)
    sizes: dict[Build, list[float]] = defaultdict(list)
    for build in chain(*node.sandbox.rounds(ROUNDS)):
        with fresh_run_tree(node.sandbox), running_agent(node.sandbox, build) as agent:
            workloads = [each for _ in range(BUSY_NODE // STARTS_AT_ONCE)
                         for each in start_workloads(agent, STARTS_AT_ONCE)]
            agent.status()
            agent.metric("sweeps_total")
            sizes[build].append(agent.resident_mib())
            for workload in workloads:
                assert workload.stdin
                workload.stdin.close()
                workload.wait()
    for build in sizes:
        yield build, Row("Resident memory, with workloads of run", "MiB",
                         Figure.median(sizes[build]), target=Target("figure", "<", 12))


def _rows(samples: dict[str, list[float]], without: list[float]) -> Iterator[Row]:
    for name, (measure, target) in DISTURBANCES.items():
        if name in samples:
            yield Row(measure, f"in {WINDOW_SECONDS} s", Figure.mean(samples[name]), target=target)
    yield Row("All interrupts on the exclusive CPU", "a second",
              Figure.median(samples["interrupts"]), "no agent", Figure.median(without))
    yield Row("CPU when idle", "%", Figure.median(samples["cpu"]),
              target=Target("figure", "<", 0.1))
    yield Row("Resident memory", "MiB", Figure.median(samples["resident"]),
              "kubelet, quoted", Figure.median([KUBELET_MIB]), Target("figure", "<", 12))
    yield Row("BPF map memory", "MiB", Figure.median(samples["maps"]),
              target=Target("figure", "<", 8))
