"""Rules for threads: how soon they act, and what they cost."""
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agent import NO_SWEEP, Agent, running_agent
from node import BUSY_NODE, Node
from results import Figure, Row, Rows, Target
from sandbox import BenchError, Sandbox, wait_for
from workloads import fresh_run_tree

ROUNDS = 5
NAMINGS = 200
PAUSE_US = 3000
CHURN_ROUNDS = 15
MANY = 10000
NAMING = "From a thread's naming until it is on its CPU"
TUNED_PROFILE = """[scheduler]
group.bench=0:other:0:{mask:#x}:bench/threads
"""


def _other_cpu(sandbox: Sandbox) -> int:
    return max(os.sched_getaffinity(0) - {int(sandbox.reserved_cpu)})


def _under_rules(agent: Agent, rules: str, *arguments: object) -> list[str]:
    return [str(each) for each in (
        agent.build.binary, "run", "--socket", agent.socket, "--cpuset", _other_cpu(agent.sandbox),
        "--cpu-shared", "--thread", rules, "--", agent.sandbox.programs / "threads", *arguments)]


@contextmanager
def _agent(sandbox: Sandbox, mixed_cpu: str) -> Iterator[Agent]:
    with fresh_run_tree(sandbox), running_agent(
            sandbox, sandbox.builds[0], *NO_SWEEP, "--mixed-cpus", mixed_cpu) as agent:
        yield agent


def _wait_for_its_end(agent: Agent) -> None:
    wait_for("the workload's CPU to be free", lambda: not agent.status()["exclusive"])


def _name_threads(sandbox: Sandbox, from_cpu: str, pause_us: int,
                  agent: Agent | None = None) -> list[float]:
    arguments = ("naming", NAMINGS + 1, from_cpu, _other_cpu(sandbox), pause_us)
    if not agent:
        output = sandbox.run("threads", *arguments)
    else:
        output = subprocess.check_output(
            _under_rules(agent, "rx-bench=own; *=mixed", *arguments), text=True)
        _wait_for_its_end(agent)
    # The first is cold.
    return [float(word) for word in output.split()[1:]]


def naming(node: Node) -> Rows:
    sandbox, by_agent, by_floor = node.sandbox, [], []
    node.resize(BUSY_NODE)
    for _ in range(ROUNDS):
        with _agent(sandbox, sandbox.reserved_cpu) as agent:
            by_agent.append(_name_threads(sandbox, sandbox.reserved_cpu, PAUSE_US, agent))
        with sandbox.probe("namings", sandbox.reserved_cpu, _other_cpu(sandbox)):
            by_floor.append(_name_threads(sandbox, sandbox.reserved_cpu, PAUSE_US))
    yield sandbox.builds[0], Row(f"{NAMING}, median", "µs", Figure.percentile(by_agent, 50),
                                 "floor", Figure.percentile(by_floor, 50),
                                 Target("ratio", "≤", 1.5))


def _churn(sandbox: Sandbox) -> float:
    with sandbox.on_reserved_cpu():
        return min(float(sandbox.run("threads", "churn", MANY)) for _ in range(3))


def _cost_of_crowd(agent: Agent, count: int) -> float:
    """From when the workload is placed, until all its threads are."""
    before = agent.settled_cpu_seconds()
    with subprocess.Popen(_under_rules(agent, "*=rest", "crowd", count), text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if not process.stdout or process.stdout.readline() != "ready\n":
            raise BenchError(f"{count} threads did not start")
        cost = agent.settled_cpu_seconds() - before
        placed = {_other_cpu(agent.sandbox)}
        if any(os.sched_getaffinity(int(tid)) != placed
               for tid in os.listdir(f"/proc/{process.pid}/task")):
            raise BenchError("a thread was not placed")
    _wait_for_its_end(agent)
    return 1000 * cost


def threads(node: Node) -> Rows:
    sandbox, beside, alone, few, many = node.sandbox, [], [], [], []
    node.resize(BUSY_NODE)
    for _ in range(CHURN_ROUNDS):
        alone.append(_churn(sandbox))
        with _agent(sandbox, sandbox.reserved_cpu) as agent:
            agent.settle()
            beside.append(_churn(sandbox))
    yield sandbox.builds[0], Row(f"A host process makes {MANY:,} threads", "ms",
                                 Figure.median(beside), "no agent", Figure.median(alone),
                                 Target("ratio", "<", 1.05))
    node.resize(0)
    with _agent(sandbox, sandbox.reserved_cpu) as agent:
        for _ in range(ROUNDS):
            few.append(_cost_of_crowd(agent, MANY // 10))
            many.append(_cost_of_crowd(agent, MANY))
    yield sandbox.builds[0], Row(f"The agent's CPU time to place {MANY:,} threads", "ms",
                                 Figure.median(many), f"{MANY // 10:,} threads",
                                 Figure.median(few), Target("ratio", "≤", 12))


def _cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


@contextmanager
def _tuned(sandbox: Sandbox) -> Iterator[int]:
    """It changes the machine, so this is for a guest."""
    profile, log = Path("/etc/tuned/bench"), sandbox.home / "tuned.log"
    profile.mkdir(exist_ok=True)
    (profile / "tuned.conf").write_text(TUNED_PROFILE.format(mask=1 << _other_cpu(sandbox)))
    log.write_text("")
    with sandbox.on_reserved_cpu(), log.open("w") as file:
        process = subprocess.Popen(["tuned", "--no-dbus", "--profile", "bench"], stderr=file)
    try:
        wait_for("tuned", lambda: "static tuning from profile 'bench' applied" in log.read_text())
        yield process.pid
    finally:
        process.terminate()
        process.wait()


def tuned(node: Node) -> Rows:
    """Threads start on a CPU apart from the daemons', since tuned is no real-time thread."""
    sandbox = node.sandbox
    start = str(min(os.sched_getaffinity(0) - {int(sandbox.reserved_cpu)}))
    times: dict[bool, list[list[float]]] = {True: [], False: []}
    costs: dict[bool, list[float]] = {True: [], False: []}

    def measure(pid: int, agent: Agent | None = None) -> None:
        for _ in range(3):
            times[bool(agent)].append(_name_threads(sandbox, start, 10 * PAUSE_US, agent))
            before = _cpu_seconds(pid)
            _name_threads(sandbox, start, 0, agent)
            costs[bool(agent)].append(1000 * (_cpu_seconds(pid) - before))

    with _agent(sandbox, start) as agent:
        measure(agent.pid, agent)
    with _tuned(sandbox) as pid:
        measure(pid)
    with sandbox.probe("namings", sandbox.reserved_cpu, _other_cpu(sandbox)):
        floor = [_name_threads(sandbox, start, 10 * PAUSE_US) for _ in range(3)]
    yield sandbox.builds[0], Row(f"{NAMING}, in a guest", "µs", Figure.percentile(times[True], 50),
                                 "tuned", Figure.percentile(times[False], 50),
                                 Target("ratio", "≤", 0.1))
    yield sandbox.builds[0], Row("The same, beside the floor", "µs",
                                 Figure.percentile(times[True], 50), "floor",
                                 Figure.percentile(floor, 50), Target("ratio", "≤", 1.5))
    yield sandbox.builds[0], Row(f"CPU time for {NAMINGS} threads that come and go", "ms",
                                 Figure.median(costs[True]), "tuned", Figure.median(costs[False]),
                                 Target("ratio", "<", 1))
