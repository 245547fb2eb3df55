"""What the scheduler program adds to a context switch: by BPF's statistics, and end to end."""
import re
from collections import defaultdict
from collections.abc import Iterator

from agent import running_agent
from node import BUSY_NODE, Node
from results import Figure, Row, Target
from sandbox import BenchError, Sandbox, descriptors

ROUNDS = 7
TRIPS = 10000

# The CPU, and the cgroup of each process; an empty one is the host's.
Players = tuple[str, object, object]


def _run_totals(pid: int) -> tuple[int, int]:
    """The nanoseconds and the runs so far of that process's one sched_switch program."""
    objects = list(descriptors(pid))
    [attached] = [each["prog_id"] for each in objects if each.get("tp_name") == "sched_switch"]
    program = next(each for each in objects if "run_cnt" in each and each["prog_id"] == attached)
    return int(program["run_time_ns"]), int(program["run_cnt"])


def _program_time(sandbox: Sandbox, pid: int, players: Players) -> float:
    time_before, runs_before = _run_totals(pid)
    sandbox.run("pingpong", TRIPS, *players)
    time, runs = _run_totals(pid)
    if runs - runs_before < 2 * TRIPS:
        raise BenchError(f"the program ran {runs - runs_before} times in {2 * TRIPS} switches")
    return (time - time_before) / (runs - runs_before)


def switch(node: Node) -> Iterator[Row]:
    sandbox = node.sandbox
    whole: dict[tuple[str, str], list[float]] = defaultdict(list)
    inside: dict[tuple[str, str], list[float]] = defaultdict(list)

    def sample(program: str, pid: int | None = None) -> None:
        for case, players in cases.items():
            whole[case, program].append(float(sandbox.run("pingpong", TRIPS, *players)))
        if pid:
            with sandbox.probe("statistics"):
                for case, players in cases.items():
                    inside[case, program].append(_program_time(sandbox, pid, players))

    node.resize(BUSY_NODE)
    with node.guest("sleep", exclusive=True) as owner:
        with running_agent(sandbox) as agent:
            cpu = agent.exclusive_cpu()
        one, other = node.containers[1], node.containers[-1]
        cases: dict[str, Players] = {
            "exclusive CPU, owner": (cpu, owner.cgroup, owner.cgroup),
            "exclusive CPU, intruder": (cpu, owner.cgroup, ""),
            "shared CPU": (re.split("[-,]", one.cpus)[-1], one.cgroup, other.cgroup),
        }
        for _ in range(ROUNDS):
            sample("no program")
            with sandbox.probe("empty") as empty:
                sample("empty program", empty.pid)
            with running_agent(sandbox) as agent:
                sample("agent", agent.pid)

    for case in cases:
        yield Row(f"Switch in BPF, {case}", "ns", Figure.median(inside[case, "agent"]),
                  "empty program", Figure.median(inside[case, "empty program"]),
                  Target("excess", "≤", 100))
    for case in cases:
        for baseline in ("empty program", "no program"):
            yield Row(f"Whole switch, {case}", "ns", Figure.median(whole[case, "agent"]),
                      baseline, Figure.median(whole[case, baseline]))
