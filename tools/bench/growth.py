"""The agent's own CPU time for a job, at one size and at ten times that size."""
import ctypes
import os
import secrets
import signal
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from pathlib import Path

from agent import NO_SWEEP, Agent, running_agent
from node import BUSY_NODE, HUGE_NODE, Container, Node, Pod, remove_tree
from results import Figure, Row, Rows, Target
from sandbox import BenchError, Build, make_cgroup, wait_for
from workloads import STARTS_AT_ONCE, fresh_run_tree, run_workload, start_workloads

ROUNDS = 3
REQUESTS_PER_ROUND = 10
MOVES_PER_ROUND = 20
IN_STEP = Target("ratio", "≤", 12)
PR_SET_CHILD_SUBREAPER = 36

# Runs an agent of that build, and returns the CPU seconds that it spent on the job.
Round = Callable[[Build], float]


def _measure(node: Node, measure: str, sizes: Sequence[int],
             scene: Callable[[Node, int], AbstractContextManager[Round]]) -> Rows:
    """All the rounds of one size share its scene, which may be slow to set."""
    times: dict[tuple[Build, int], list[float]] = defaultdict(list)
    for size in sizes:
        with scene(node, size) as one_round:
            for build in chain(*node.sandbox.rounds(ROUNDS)):
                times[build, size].append(1000 * one_round(build))
    small, large = sorted(sizes)
    for build in node.sandbox.builds:
        yield build, Row(measure.format(f"{large:,}"), "ms", Figure.median(times[build, large]),
                         f"with {small:,}", Figure.median(times[build, small]), IN_STEP)


def _listed(agent: Agent) -> int:
    return len(agent.status()["containers"])


def _expect_containers(agent: Agent, count: int) -> None:
    if (listed := _listed(agent)) != count:
        raise BenchError(f"{agent.build.binary} lists {listed} containers, not {count}")


def _processes(cgroup: Path) -> set[int]:
    return set(map(int, (cgroup / "cgroup.procs").read_text().split()))


def _move(pids: Sequence[int], cgroup: Path) -> None:
    with (cgroup / "cgroup.procs").open("wb", buffering=0) as file:
        for pid in pids:
            file.write(b"%d" % pid)


@contextmanager
def _status_scene(node: Node, size: int) -> Iterator[Round]:
    def one_round(build: Build) -> float:
        with running_agent(node.sandbox, build, *NO_SWEEP) as agent:
            # The first is cold, and is left out.
            _expect_containers(agent, size)
            before = agent.settled_cpu_seconds()
            for _ in range(REQUESTS_PER_ROUND):
                _expect_containers(agent, size)
            return (agent.settled_cpu_seconds() - before) / REQUESTS_PER_ROUND

    node.resize(size)
    yield one_round


def status(node: Node) -> Rows:
    """The huge node comes first, since `admit` leaves one."""
    return _measure(node, "CPU for a status of {} containers", (HUGE_NODE, BUSY_NODE),
                    _status_scene)


@contextmanager
def _runs_scene(node: Node, size: int) -> Iterator[Round]:
    def one_round(build: Build) -> float:
        with fresh_run_tree(node.sandbox):
            with running_agent(node.sandbox, build, *NO_SWEEP) as agent:
                before = agent.settled_cpu_seconds()
                workloads = [each for _ in range(size // STARTS_AT_ONCE)
                             for each in start_workloads(agent, STARTS_AT_ONCE)]
                used = agent.settled_cpu_seconds() - before
                _expect_containers(agent, size)
            # After the agent, which would take long to see them all off.
            for workload in workloads:
                workload.kill()
            for workload in workloads:
                assert workload.stdin
                workload.stdin.close()
                workload.wait()
        return used

    node.resize(0)
    yield one_round


def runs(node: Node) -> Rows:
    return _measure(node, "CPU to start {} workloads", (150, 1500), _runs_scene)


def _adopt_orphans(adopt: bool) -> None:
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(adopt), 0, 0, 0) != 0:
        raise BenchError("cannot become the parent of orphans")


@contextmanager
def _orphans_scene(node: Node, size: int) -> Iterator[Round]:
    def one_round(build: Build) -> float:
        with (fresh_run_tree(node.sandbox),
              running_agent(node.sandbox, build, *NO_SWEEP) as agent,
              run_workload(agent, node.sandbox.programs / "orphans", size) as first):
            assert first.stdout
            pids = sorted(map(int, first.stdout.read().split()))
            if first.wait() != 0 or len(pids) != size:
                raise BenchError(f"the workload left {len(pids)} orphans, not {size}")
            agent.settle()
            _expect_containers(agent, 1)
            cgroup = Path(agent.status()["containers"][0]["cgroup"])
            before = agent.settled_cpu_seconds()
            # From both ends, so that an agent gains nothing by watching the oldest or the youngest.
            for pid in chain(*zip(pids[:size // 2], reversed(pids))):
                if not cgroup.exists():
                    raise BenchError("the workload ended before its last process")
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
                # Or a slow agent would take several exits at once, and seem the cheaper for it.
                agent.settle()
            wait_for("the workload to end", lambda: not cgroup.exists())
            used = agent.settled_cpu_seconds() - before
            _expect_containers(agent, 0)
        return used

    node.resize(0)
    # As their parent we can wait for each, and no pid is reused before we have.
    _adopt_orphans(True)
    yield one_round
    _adopt_orphans(False)


def orphans(node: Node) -> Rows:
    return _measure(node, "CPU for {} orphans to exit", (500, 5000), _orphans_scene)


@contextmanager
def _escapes_scene(node: Node, size: int) -> Iterator[Round]:
    def one_round(build: Build) -> float:
        # With the sweep, for an agent that leaves part of a flood to it. It is 10 s away.
        with running_agent(node.sandbox, build) as agent:
            _expect_containers(agent, 1)
            before = agent.settled_cpu_seconds()
            with agent.stopped():
                _move(pids, outside)
                if _processes(home.cgroup):
                    raise BenchError("some processes did not leave their container")
            wait_for(f"{size} processes to be moved back", lambda: not _processes(outside))
            used = agent.settled_cpu_seconds() - before
            if missing := set(pids) - _processes(home.cgroup):
                raise BenchError(f"{len(missing)} of {size} processes are not back")
        return used

    node.resize(0)
    outside = make_cgroup(node.sandbox.cpuset_root / "outside")
    with node.guest("sleep") as home:
        pids = [home.pid, *(node.sandbox.spawn("sleep") for _ in range(size - 1))]
        _move(pids, home.cgroup)
        yield one_round
        for pid in pids[1:]:
            os.kill(pid, signal.SIGKILL)


def escapes(node: Node) -> Rows:
    return _measure(node, "CPU to return {} escapes at once", (300, 3000), _escapes_scene)


@contextmanager
def _moves_scene(node: Node, size: int) -> Iterator[Round]:
    def one_round(build: Build) -> float:
        newcomer = Container(sandbox, empty[-1], "sleep")
        with running_agent(sandbox, build, *NO_SWEEP) as agent:
            _expect_containers(agent, 0)
            before = agent.settled_cpu_seconds()
            for number in range(MOVES_PER_ROUND):
                _move([stranger.pid], stranger.cgroup if number % 2 else outside)
                agent.settle()
            used = agent.settled_cpu_seconds() - before
            # A low figure means something only if the agent does notice a move that matters.
            newcomer.enter()
            wait_for("the agent to see a container start", lambda: _listed(agent))
        newcomer.remove()
        return used / MOVES_PER_ROUND

    sandbox = node.sandbox
    node.resize(0)
    outside = make_cgroup(sandbox.cpuset_root / "outside")
    pods = [sandbox.cpuset_root / Pod(sandbox).path for _ in range(size // 2)]
    empty = [make_cgroup(pod / secrets.token_hex(32)) for pod in pods for _ in range(2)]
    with node.stranger("stranger", "sleep") as stranger:
        yield one_round
    for pod in pods:
        remove_tree(pod)


def moves(node: Node) -> Rows:
    return _measure(node, "CPU for a move beside {} empty containers", (BUSY_NODE, HUGE_NODE),
                    _moves_scene)
