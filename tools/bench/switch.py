"""What our programs add to a context switch, by BPF's statistics."""
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from agent import running_agent
from node import BUSY_NODE, Node
from program_times import (LOADS, Holders, Times, beside_empty, empty_programs, in_rounds,
                           time_programs, tracepoints_of)
from results import Row, Rows, Target
from sandbox import Build, Sandbox, wait_for
from workloads import fresh_run_tree

TRIPS = 10000
SWITCH = "sched_switch"
OWNER, INTRUDER, SHARED = "exclusive CPU, owner", "exclusive CPU, intruder", "shared CPU"
RULED = "exclusive CPU, owner with thread rules"
EXCESS_NS = {OWNER: 25, RULED: 25, INTRUDER: 100, SHARED: 40}

# The CPU, and the cgroup of each process; an empty one is the host's.
Players = tuple[str, object, object]
Samples = dict[tuple[str, Build], list[Times]]


@contextmanager
def _runqslower() -> Iterator[int]:
    with subprocess.Popen(["/usr/sbin/runqslower"], stdout=subprocess.DEVNULL) as process:
        try:
            wait_for("runqslower", lambda: SWITCH in tracepoints_of(process.pid))
            yield process.pid
        finally:
            process.kill()


def _sample(sandbox: Sandbox, pid: int, empty: Holders, players: Players) -> Times:
    return time_programs(sandbox, pid, empty, 2 * TRIPS,
                         lambda: sandbox.run("pingpong", TRIPS, *players))


def _sample_pods(node: Node, times: Samples, peer: list[Times], control: list[Times]) -> str:
    """Returns the exclusive CPU."""
    sandbox = node.sandbox
    with node.guest("sleep", exclusive=True) as owner:
        with running_agent(sandbox, sandbox.builds[0]) as agent:
            cpu = agent.exclusive_cpu()
        one, other = node.containers[1], node.containers[-1]
        cases: dict[str, Players] = {
            OWNER: (cpu, owner.cgroup, owner.cgroup),
            INTRUDER: (cpu, owner.cgroup, ""),
            SHARED: (re.split("[-,]", one.cpus)[-1], one.cgroup, other.cgroup),
        }
        for load, builds in enumerate(sandbox.rounds(LOADS)):
            with beside_empty(sandbox, [SWITCH], load, _runqslower()) as (pid, empty):
                peer.append(_sample(sandbox, pid, empty, cases[SHARED]))
            with beside_empty(sandbox, [SWITCH], load,
                              empty_programs(sandbox, [SWITCH])) as (other_empty, empty):
                control.append(_sample(sandbox, other_empty[SWITCH], empty, cases[OWNER]))
            for build in builds:
                with beside_empty(sandbox, [SWITCH], load,
                                  running_agent(sandbox, build)) as (agent, empty):
                    for case, players in cases.items():
                        times[case, build].append(_sample(sandbox, agent.pid, empty, players))
    return cpu


def _sample_under_rules(sandbox: Sandbox, build: Build, cpu: str, load: int) -> Times:
    with (fresh_run_tree(sandbox),
          beside_empty(sandbox, [SWITCH], load, running_agent(sandbox, build)) as (agent, empty)):
        command = [str(word) for word in (
            build.binary, "run", "--socket", agent.socket, "--cpuset", cpu, "--thread", "*=rest",
            "--", sandbox.programs / "pingpong", TRIPS, cpu, "", "")]
        return time_programs(sandbox, agent.pid, empty, 2 * TRIPS,
                             lambda: subprocess.check_output(command))


def switch(node: Node) -> Rows:
    sandbox = node.sandbox
    times: Samples = defaultdict(list)
    peer: list[Times] = []
    control: list[Times] = []
    node.resize(BUSY_NODE)
    with empty_programs(sandbox, [SWITCH]):
        cpu = _sample_pods(node, times, peer, control)
        for load, builds in enumerate(sandbox.rounds(LOADS)):
            for build in builds:
                times[RULED, build].append(_sample_under_rules(sandbox, build, cpu, load))

    yield None, Row("Switch in BPF, a second empty program", "ns",
                    in_rounds([each.program for each in control]), "empty program",
                    in_rounds([each.empty for each in control]))
    for build in sandbox.builds:
        ours = {case: in_rounds([each.program for each in times[case, build]])
                for case in EXCESS_NS}
        for case in EXCESS_NS:
            yield build, Row(f"Switch in BPF, {case}", "ns", ours[case], "empty program",
                             in_rounds([each.empty for each in times[case, build]]),
                             Target("excess", "≤", EXCESS_NS[case]))
        yield build, Row(f"Switch in BPF, {SHARED}, beside runqslower", "ns", ours[SHARED],
                         "runqslower", in_rounds([each.program for each in peer]),
                         Target("ratio", "≤", 1))
