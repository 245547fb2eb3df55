"""What the user gets: the CPU time that a pinned workload loses to a misplaced neighbour."""
import time
from collections.abc import Iterator
from pathlib import Path

from agent import running_agent
from node import BUSY_NODE, Container, Node
from results import Figure, Row

POLL_SECONDS = 5
# A fault comes at any time between two polls, so the rounds spread it evenly.
SECONDS_TO_NEXT_POLL = [POLL_SECONDS * sixths / 6 for sixths in (1, 3, 5)]


def _milliseconds_waited(container: Container) -> float:
    """For a CPU: the process spins, so it wants one all the time."""
    return int(Path(f"/proc/{container.pid}/schedstat").read_text().split()[1]) / 1e6


def _loss(victim: Container, neighbour: Container, *, sabotage: bool = True,
          poll_after: float | None = None) -> float:
    right, wrong = neighbour.cpus, victim.cpus
    before = _milliseconds_waited(victim)
    if sabotage:
        neighbour.set_cpus(wrong)
    if poll_after:
        time.sleep(poll_after)
        neighbour.set_cpus(right)
    time.sleep(POLL_SECONDS - (poll_after or 0))
    lost = _milliseconds_waited(victim) - before
    neighbour.set_cpus(right)
    return lost


def loss(node: Node) -> Iterator[Row]:
    calm, guarded, polled, unguarded = [], [], [], []
    node.resize(BUSY_NODE)
    with node.guest("spin", exclusive=True) as victim, node.guest("spin") as neighbour:
        for delay in SECONDS_TO_NEXT_POLL:
            with running_agent(node.sandbox) as agent:
                agent.exclusive_cpu()
                guarded.append(_loss(victim, neighbour))
            calm.append(_loss(victim, neighbour, sabotage=False))
            polled.append(_loss(victim, neighbour, poll_after=delay))
            unguarded.append(_loss(victim, neighbour))

    for name, samples in (("no agent", unguarded), (f"{POLL_SECONDS} s polling", polled),
                          ("cpuwarden", guarded)):
        yield Row(f"CPU lost in {POLL_SECONDS} s, {name}", "ms", Figure.mean(samples),
                  "no fault", Figure.mean(calm))
