"""What the user gets: the CPU time that a pinned workload loses to a misplaced neighbour."""
import json
import time
from collections.abc import Iterator

from agent import running_agent
from node import BUSY_NODE, Container, Node
from results import Figure, Row
from sandbox import BenchError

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


def loss(node: Node) -> Iterator[Row]:
    guarded, polled, unguarded = [], [], []
    node.resize(BUSY_NODE)
    with node.guest("spin", exclusive=True) as victim, node.guest("spin") as neighbour:
        for delay in SECONDS_TO_NEXT_POLL:
            with running_agent(node.sandbox) as agent:
                agent.exclusive_cpu()
                guarded.append(_loss(node, victim, neighbour))
                if not agent.status()["repairs"]["drift"]:
                    raise BenchError("the agent did not repair the neighbour's cpuset")
            polled.append(_loss(node, victim, neighbour, poll_after=delay))
            unguarded.append(_loss(node, victim, neighbour))

    measure, polling = f"CPU lost in {POLL_SECONDS} s", f"{POLL_SECONDS} s polling"
    yield Row(f"{measure}, no agent", "ms", Figure.mean(unguarded))
    yield Row(f"{measure}, {polling}", "ms", Figure.mean(polled),
              "no agent", Figure.mean(unguarded))
    yield Row(f"{measure}, cpuwarden", "ms", Figure.mean(guarded), polling, Figure.mean(polled))
