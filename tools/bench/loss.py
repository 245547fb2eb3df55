"""What the user gets: the CPU time that a pinned workload loses to a misplaced neighbour."""
import json
import time
from collections import defaultdict

from agent import running_agent
from node import BUSY_NODE, Container, Node
from results import Figure, Row, Rows
from sandbox import BenchError, Build

POLL_SECONDS = 5
# A fault comes at any time between two polls, so the rounds spread it evenly.
SECONDS_TO_NEXT_POLL = [POLL_SECONDS * sixths / 6 for sixths in (1, 3, 5)]


def _loss(node: Node, victim: Container, neighbour: Container, poll_after: float = 0) -> float:
    """The victim always wants its CPU, so it loses every moment that the neighbour runs there."""
    right, wrong = neighbour.cpus, victim.cpus
    with node.sandbox.probe("disturbance", neighbour.pid, wrong, victim.pid) as probe:
        neighbour.set_cpus(wrong)
        time.sleep(poll_after or POLL_SECONDS)
        neighbour.set_cpus(right)
    return float(json.loads(probe.output)["ran_ns"]) / 1e6


def loss(node: Node) -> Rows:
    guarded: dict[Build, list[float]] = defaultdict(list)
    polled, unguarded = [], []
    delays = SECONDS_TO_NEXT_POLL.copy()
    node.resize(BUSY_NODE)
    with node.guest("spin", exclusive=True) as victim, node.guest("spin") as neighbour:
        for builds in node.sandbox.rounds(len(delays)):
            for build in builds:
                with running_agent(node.sandbox, build) as agent:
                    agent.exclusive_cpu()
                    guarded[build].append(_loss(node, victim, neighbour))
                    if not agent.status()["repairs"]["drift"]:
                        raise BenchError("the agent did not repair the neighbour's cpuset")
            # A comparison's further rounds need no further baselines.
            if delays:
                polled.append(_loss(node, victim, neighbour, poll_after=delays.pop(0)))
                unguarded.append(_loss(node, victim, neighbour))

    measure, polling = f"CPU lost in {POLL_SECONDS} s", f"{POLL_SECONDS} s polling"
    yield None, Row(f"{measure}, no agent", "ms", Figure.mean(unguarded))
    yield None, Row(f"{measure}, {polling}", "ms", Figure.mean(polled),
                    "no agent", Figure.mean(unguarded))
    for build, losses in guarded.items():
        yield build, Row(f"{measure}, cpuwarden", "ms", Figure.mean(losses),
                         polling, Figure.mean(polled))
