"""The work that grows with the number of containers: starting, and clearing a CPU."""
import secrets
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, product

from agent import NO_SWEEP, STRICT, Agent, running_agent
from node import BUSY_NODE, HUGE_NODE, Container, Node, Pod
from nri import Runtime
from results import Figure, Row, Rows, Target
from sandbox import ONLINE, BenchError, Build, make_cgroup, wait_for

ROUNDS = 3
# On cgroup v1 each write takes time in proportion to the number of cpusets.
ADMISSIONS_PER_ROUND = {BUSY_NODE: 7, HUGE_NODE: 1}
NEAR_BARE = Target("ratio", "≤", 1.3)
STARTS = {0: 6, BUSY_NODE: 6, HUGE_NODE: 2}


@dataclass(frozen=True)
class Admission:
    milliseconds: float
    writes: float
    exclusive: str
    shared: str
    cpu_milliseconds: float
    release_cpu_milliseconds: float


def _arrive(node: Node, container: Container, cpu: str, *floor: str, stdin: str = "") -> float:
    waiting = make_cgroup(node.sandbox.cpuset_root / "waiting")
    return float(node.sandbox.run("admit", cpu, container.pid, container.cgroup, waiting, *floor,
                                  stdin=stdin))


def _admit_by_agent(node: Node, agent: Agent) -> Admission:
    last_cpu = ONLINE.replace("-", ",").split(",")[-1]
    with node.guest("sleep", exclusive=True, enter=False) as container:
        writes = agent.metric("cpuset_writes_total")
        before = agent.settled_cpu_seconds()
        milliseconds = _arrive(node, container, last_cpu)
        admitting = agent.settled_cpu_seconds() - before
        shared, *others = {each.cpus for each in node.containers}
        if others or shared == ONLINE or container.cpus != agent.exclusive_cpu():
            raise BenchError("the container was placed before its CPU was cleared")
        writes, exclusive = agent.metric("cpuset_writes_total") - writes, container.cpus
        before = agent.settled_cpu_seconds()
    # The cpusets are asked and not the agent, whose answers would count as its time.
    for each in node.containers:
        wait_for("the CPU to be given back", lambda: each.cpus == ONLINE)
    releasing = agent.settled_cpu_seconds() - before
    wait_for("the CPU to be shared again", lambda: not agent.metric('pool_cpus{pool="exclusive"}'))
    return Admission(milliseconds, writes, exclusive, shared, 1000 * admitting, 1000 * releasing)


def _admit_bare(node: Node, exclusive: str, shared: str) -> float:
    cgroups = "".join(f"{each.cgroup}\n" for each in node.containers)
    with node.guest("sleep", exclusive=True, enter=False) as container:
        milliseconds = _arrive(node, container, node.sandbox.reserved_cpu, exclusive, shared,
                               stdin=cgroups)
    node.set_cpus(ONLINE)
    return milliseconds


def _release_row(size: int, admissions: list[Admission]) -> Row:
    return Row(f"CPU for a release beside {size:,} containers", "ms",
               Figure.median([each.release_cpu_milliseconds for each in admissions]), "admission",
               Figure.median([each.cpu_milliseconds for each in admissions]),
               Target("ratio", "≤", 1.2))


def admit(node: Node) -> Rows:
    """Reservation is not strict, so that the shared set shrinks even on two CPUs."""
    for size, count in ADMISSIONS_PER_ROUND.items():
        node.resize(size)
        by_agent: dict[Build, list[list[Admission]]] = defaultdict(list)
        bare = []
        for builds in node.sandbox.rounds(ROUNDS):
            for build in builds:
                with running_agent(node.sandbox, build) as agent:
                    admissions = [_admit_by_agent(node, agent) for _ in range(count)]
                by_agent[build].append(admissions)
            last = admissions[-1]
            bare.append([_admit_bare(node, last.exclusive, last.shared) for _ in range(count)])
        for build, rounds in by_agent.items():
            times = [[each.milliseconds for each in admissions] for admissions in rounds]
            yield build, Row(f"Admission beside {size:,} containers", "ms",
                             Figure.percentile(times, 50), "bare writes",
                             Figure.percentile(bare, 50), NEAR_BARE)
            if size == HUGE_NODE:
                yield build, _release_row(size, list(chain(*rounds)))


def _ask(node: Node, agent: Agent, runtime: Runtime, exclusive: bool) -> tuple[float, str, str]:
    """The seconds until the answer, and the exclusive and the shared CPUs by then."""
    pod = Pod(node.sandbox, exclusive)
    cgroup = f"/{node.sandbox.cpuset_root.name}/{pod.path}/{secrets.token_hex(32)}"
    make_cgroup(node.sandbox.cpuset_root / pod.path)
    agent.settle()
    runtime.ask("CreateContainer", pod, cgroup, milli=1000 if exclusive else 100)
    seconds, shared = runtime.seconds, node.containers[-1].cpus
    cpus = agent.status()["exclusive"]
    if (shared != ONLINE) != exclusive or bool(cpus) != exclusive:
        raise BenchError(f"after NRI's answer the sharers have CPUs {shared}")
    pod.remove()
    wait_for("the CPU to be shared again", lambda: not agent.metric('pool_cpus{pool="exclusive"}'))
    return seconds, cpus, shared


def answer(node: Node) -> Rows:
    """The runtime waits for this answer before it creates a container."""
    sandbox, count = node.sandbox, ADMISSIONS_PER_ROUND[BUSY_NODE]
    path = sandbox.home / "nri.sock"
    times: dict[tuple[Build, bool], list[list[float]]] = defaultdict(list)
    bare = []
    node.resize(BUSY_NODE)
    for builds in sandbox.rounds(ROUNDS):
        for build in builds:
            path.unlink(missing_ok=True)
            runtime = Runtime(path)
            with running_agent(sandbox, build, "--nri-socket", str(path)) as agent:
                runtime.accept()
                for exclusive in (False, True):
                    answers = [_ask(node, agent, runtime, exclusive) for _ in range(count)]
                    times[build, exclusive].append([1000 * each[0] for each in answers])
            runtime.close()
        bare.append([_admit_bare(node, *answers[-1][1:]) for _ in range(count)])
    for build in sandbox.builds:
        yield build, Row(f"NRI's answer for an owner, beside {BUSY_NODE}", "ms",
                         Figure.percentile(times[build, True], 50), "bare writes",
                         Figure.percentile(bare, 50), NEAR_BARE)
        microseconds = [[1000 * ms for ms in each] for each in times[build, False]]
        yield build, Row(f"NRI's answer for a sharer, beside {BUSY_NODE}", "µs",
                         Figure.percentile(microseconds, 50), target=Target("figure", "<", 200))


def writes(node: Node) -> Rows:
    """A count, so an emulated guest can give it. Small bundles and no sweeps save it minutes."""
    for size in (BUSY_NODE, HUGE_NODE):
        node.resize(size, bulky=False)
        counts: dict[Build, list[float]] = defaultdict(list)
        for build in chain(*node.sandbox.rounds(1)):
            with running_agent(node.sandbox, build, *NO_SWEEP) as agent:
                counts[build].append(_admit_by_agent(node, agent).writes)
        for build in counts:
            yield build, Row(f"Writes to admit beside {size:,} containers", "",
                             Figure.median(counts[build]), "containers", Figure.median([size + 1]))


def _time_start(node: Node, build: Build, writes: int) -> float:
    with running_agent(node.sandbox, build, *STRICT) as agent:
        if agent.metric("cpuset_writes_total") < writes:
            raise BenchError("the agent was ready before it had written every cpuset")
        return 1000 * agent.start_seconds


def start(node: Node) -> Rows:
    """Reservation is strict, so a first start has to write every cpuset, and a restart none.

    A huge node takes long to make, so there are only two passes over the sizes: up and down.
    """
    times: dict[tuple[Build, str, int], list[float]] = defaultdict(list)
    left = {size: node.sandbox.rounds(count) for size, count in STARTS.items()}
    per_pass = {size: len(rounds) // 2 for size, rounds in left.items()}
    for size in (*STARTS, *reversed(STARTS)):
        node.resize(size)
        for _ in range(per_pass[size]):
            for build in left[size].pop(0):
                node.forget_agents()
                times[build, "First start", size].append(_time_start(node, build, size))
                times[build, "Restart", size].append(_time_start(node, build, 0))

    for build, kind in product(node.sandbox.builds, ("First start", "Restart")):
        empty, busy, huge = (Figure.median(times[build, kind, size]) for size in STARTS)
        yield build, Row(f"{kind}, {BUSY_NODE:,} containers", "ms", busy, "with none", empty,
                         Target("figure", "<", 500))
        yield build, Row(f"{kind}, {HUGE_NODE:,} containers", "ms", huge, f"with {BUSY_NODE:,}",
                         busy, Target("ratio", "≤", 10))
