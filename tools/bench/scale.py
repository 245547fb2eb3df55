"""The work that grows with the number of containers: starting, and clearing a CPU."""
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from agent import STRICT, Agent, running_agent
from node import BUSY_NODE, HUGE_NODE, Container, Node
from results import Figure, Row, Target
from sandbox import ONLINE, BenchError, make_cgroup, wait_for

ROUNDS = 3
# On cgroup v1 each write takes time in proportion to the number of cpusets.
ADMISSIONS_PER_ROUND = {BUSY_NODE: 7, HUGE_NODE: 1}
STARTS_PER_PASS = {0: 3, BUSY_NODE: 3, HUGE_NODE: 1}


@dataclass(frozen=True)
class Admission:
    milliseconds: float
    writes: float
    exclusive: str
    shared: str


def _arrive(node: Node, container: Container, cpu: str, *floor: str, stdin: str = "") -> float:
    waiting = make_cgroup(node.sandbox.cpuset_root / "waiting")
    return float(node.sandbox.run("admit", cpu, container.pid, container.cgroup, waiting, *floor,
                                  stdin=stdin))


def _admit_by_agent(node: Node, agent: Agent) -> Admission:
    last_cpu = ONLINE.replace("-", ",").split(",")[-1]
    with node.guest("sleep", exclusive=True, enter=False) as container:
        writes = agent.metric("cpuset_writes_total")
        milliseconds = _arrive(node, container, last_cpu)
        shared, *others = {each.cpus for each in node.containers}
        if others or shared == ONLINE or container.cpus != agent.exclusive_cpu():
            raise BenchError("the container was placed before its CPU was cleared")
        result = Admission(milliseconds, agent.metric("cpuset_writes_total") - writes,
                           container.cpus, shared)
    wait_for("the CPU to be shared again", lambda: not agent.metric('pool_cpus{pool="exclusive"}'))
    return result


def _admit_bare(node: Node, like: Admission) -> float:
    cgroups = "".join(f"{each.cgroup}\n" for each in node.containers)
    with node.guest("sleep", exclusive=True, enter=False) as container:
        milliseconds = _arrive(node, container, node.sandbox.reserved_cpu, like.exclusive,
                               like.shared, stdin=cgroups)
    node.set_cpus(ONLINE)
    return milliseconds


def admit(node: Node) -> Iterator[Row]:
    """Reservation is not strict, so that the shared set shrinks even on two CPUs."""
    for size, count in ADMISSIONS_PER_ROUND.items():
        node.resize(size)
        by_agent, bare = [], []
        for _ in range(ROUNDS):
            with running_agent(node.sandbox) as agent:
                by_agent += [_admit_by_agent(node, agent) for _ in range(count)]
            bare += [_admit_bare(node, by_agent[-1]) for _ in range(count)]
        yield Row(f"Admission beside {size:,} containers", "ms",
                  Figure.median([each.milliseconds for each in by_agent]),
                  "bare writes", Figure.median(bare), Target("ratio", "≤", 1.5))


def writes(node: Node) -> Iterator[Row]:
    """A count, so an emulated guest can give it. Small bundles and no sweeps save it minutes."""
    for size in (BUSY_NODE, HUGE_NODE):
        node.resize(size, bulky=False)
        with running_agent(node.sandbox, "--cpu-manager-reconcile-period", "1h") as agent:
            count = _admit_by_agent(node, agent).writes
        yield Row(f"Writes to admit beside {size:,} containers", "", Figure.median([count]),
                  "containers", Figure.median([size + 1]))


def _time_start(node: Node, writes: int) -> float:
    with running_agent(node.sandbox, *STRICT) as agent:
        if agent.metric("cpuset_writes_total") < writes:
            raise BenchError("the agent was ready before it had written every cpuset")
        return 1000 * agent.start_seconds


def start(node: Node) -> Iterator[Row]:
    """Reservation is strict, so a first start has to write every cpuset, and a restart none.

    A huge node takes long to make, so there are only two passes over the sizes: up and down.
    """
    times: dict[tuple[str, int], list[float]] = defaultdict(list)
    for size in (*STARTS_PER_PASS, *reversed(STARTS_PER_PASS)):
        node.resize(size)
        for _ in range(STARTS_PER_PASS[size]):
            node.set_cpus(ONLINE)
            times["First start", size].append(_time_start(node, size))
            times["Restart", size].append(_time_start(node, 0))

    for kind in ("First start", "Restart"):
        empty, busy, huge = (Figure.median(times[kind, size]) for size in STARTS_PER_PASS)
        yield Row(f"{kind}, {BUSY_NODE:,} containers", "ms", busy, "with none", empty,
                  Target("figure", "<", 500))
        yield Row(f"{kind}, {HUGE_NODE:,} containers", "ms", huge, f"with {BUSY_NODE:,}", busy,
                  Target("ratio", "≤", 10))
